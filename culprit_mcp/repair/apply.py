"""Prepares an undo so that writing it to the user's files takes only renames, and hands it to the journal."""

import os
import secrets
import stat
from functools import cache

from culprit_mcp.repair.drafts import OwnerNotKept, flush, owner_within, write_draft
from culprit_mcp.repair.obstacles import entry_of, respelled_files
from culprit_mcp.trees.objects import Entry, Objects, is_within
from culprit_mcp.trees.raw_objects import store_pack
from culprit_mcp.trees.undo import Undone
from shadow.forgotten import forgotten_paths
from shadow.journal import (
    CHANGED_MEANWHILE,
    READY,
    STAGING,
    FileRevert,
    Journal,
    NewFolder,
    RevertPlan,
    Settlement,
    discard_journal,
)
from shadow.listing import folders_of
from shadow.spelling import Spelling
from shadow.store import Store
from shadow.swapping import for_each, share_a_mount, version_of
from shadow.timeline import Snapshot


class Transaction:
    """One undo on its way to the disk. The caller must hold the store's lock, and have found no obstacles."""

    def __init__(
        self, store: Store, objects: Objects, today: Snapshot, undone: Undone, recorded: dict[str, Entry]
    ) -> None:
        """`recorded` are the files that it replaces or deletes, as `today` has them."""
        self._store = store
        self._objects = objects
        self._today = today
        self._recorded = recorded
        self._root = store.project.root
        self._format = store.project.object_format
        self._overlay = undone.overlay
        # Deletions come first, since they may make room for a new file or folder.
        self._paths = sorted(self._overlay, key=lambda path: (self._overlay[path] is not None, path))
        self._spelling = Spelling(self._root)
        self._respelled = respelled_files(self._root, self._overlay)
        self._renamed_from = undone.renamed_from | self._respelled
        self._stage_name = f".culprit-revert-{secrets.token_hex(4)}"
        self._is_folder = cache(self._is_real_folder)
        self._stage_for = cache(self._find_stage)

    def write(self, by: str) -> Settlement:
        """A whole revert leaves its journal behind, from which the next snapshot records it."""
        plan = self._plan(by)
        journal = Journal(self._store, plan, STAGING)
        try:
            blocked = self._stage(journal)
        finally:
            settlement = journal.settle()
            if not settlement.is_whole:
                discard_journal(self._store)
        return settlement._replace(blocked=blocked or settlement.blocked)

    def _plan(self, by: str) -> RevertPlan:
        forgotten = set(forgotten_paths(self._store.folder))
        to_record = {
            path: entry
            for path, entry in self._overlay.items()
            if entry != self._recorded.get(path) and not is_within(path, forgotten)
        }
        tree = self._objects.overlay(self._today.tree, to_record)
        stages = {self._stage_for(self._nearest_folder(path)) for path in self._paths}
        deleted = [path for path in self._paths if not self._overlay[path]]
        in_use = os.path.relpath(os.getcwd(), self._root)  # The user's shell would be left in a deleted folder.
        emptied = {folder for path in deleted for folder in folders_of(path)} - {in_use}
        return RevertPlan(
            after=self._today.number,
            tree=tree,
            by=by,
            files=sorted(to_record),
            stages=sorted(stages - {""}),
            steps=[],
            made=self._folders_to_make(),
            emptied=sorted(emptied),
            respelled=self._folders_to_respell(tree),
        )

    def _stage(self, journal: Journal) -> tuple[str, str | OSError] | None:
        """Write all that needs disk space. Returns the path that stopped it, and why."""
        plan = journal.plan
        steps = []
        drafts = []
        contents = self._objects.read_many(entry.oid for entry in self._overlay.values() if entry)
        journal.write(plan, STAGING)
        for stage in plan.stages:
            os.mkdir(f"{self._root}/{stage}", 0o700)
            with open(f"{self._root}/{stage}/.gitignore", "w") as rules:
                rules.write("*\n")
        for index, path in enumerate(self._paths):
            folder = self._nearest_folder(path)
            stage = self._stage_for(folder)
            source = self._source_of(path)
            old = new = None
            try:
                if source:
                    old = version_of(f"{self._root}/{path}", self._format)
                    if entry_of(old) != self._recorded[source]:
                        return path, CHANGED_MEANWHILE
                if entry := self._overlay[path]:
                    draft = journal.slot(stage, index, "new")
                    drafts.append(draft)
                    model = self._renamed_from.get(path, source)
                    like = f"{self._root}/{model}" if model else None
                    write_draft(draft, entry.mode, contents[entry.oid], like, f"{self._root}/{folder}")
                    new = version_of(draft, self._format)
            except OwnerNotKept:
                return path, "it belongs to another user or group, and only they could keep it so"
            except OSError as error:
                return path, error
            steps.append(FileRevert(path, stage, old, new))
        for_each(flush, drafts)
        self._copy_to_store(plan.tree)
        journal.write(plan._replace(steps=steps), READY)
        return None

    def _source_of(self, path: str) -> str | None:
        """The recorded file that will still be at `path` when its turn comes."""
        if path in self._recorded:
            return path
        is_a_second_link = path in self._respelled and self._spelling.of_text(path) == path
        return self._respelled[path] if is_a_second_link else None

    def _copy_to_store(self, tree: str) -> None:
        git = self._objects.git
        missing = git("rev-list", "--objects", "--no-object-names", tree, f"^{self._today.tree}")
        store_pack(self._store.git, git("pack-objects", "--stdout", "-q", "--window=0", stdin=missing))

    def _is_real_folder(self, folder: str) -> bool:
        full = f"{self._root}/{folder}"
        return os.path.isdir(full) and os.path.realpath(full) == full

    def _nearest_folder(self, path: str) -> str:
        return next(filter(self._is_folder, reversed(folders_of(path))), "")

    def _find_stage(self, folder: str) -> str:
        """Where drafts for `folder` wait, since a rename cannot leave its mount. "" is the store, out of sight."""
        full = f"{self._root}/{folder}"
        if share_a_mount(self._store.folder, full):
            return ""
        top = next(top for top in ("", *folders_of(f"{folder}/")) if share_a_mount(f"{self._root}/{top}", full))
        return os.path.join(top, self._stage_name)

    def _folders_to_make(self) -> dict[str, NewFolder]:
        made: dict[str, NewFolder] = {}
        for path in filter(self._overlay.get, self._paths):
            folders = folders_of(path)
            former = folders_of(self._renamed_from.get(path, ""))
            for height, folder in enumerate(reversed(folders), 1):
                if folder in made or self._is_folder(folder):
                    break
                if height <= len(former) and former[-height] not in folders:  # The folder itself was renamed.
                    status = os.stat(f"{self._root}/{former[-height]}")
                    made[folder] = NewFolder(stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid)
                else:
                    made[folder] = NewFolder(None, *owner_within(f"{self._root}/{self._nearest_folder(path)}"))
        return made

    def _folders_to_respell(self, tree: str) -> dict[str, str]:
        wanted = {folder for path in filter(self._overlay.get, self._paths) for folder in folders_of(path)}
        differing = {present: folder for folder in wanted if (present := self._spelling.of_text(folder)) != folder}
        staying = {folder for path in self._objects.entries(tree, differing) for folder in folders_of(path)}
        return {present: folder for present, folder in differing.items() if present not in staying}
