"""One work tree's store: its private git directory, its timeline and the lock over both."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from shadow.errors import GitError, UserError
from shadow.forgotten import forgotten_paths
from shadow.git import PrivateGit, join, split
from shadow.listing import UNTRACKED
from shadow.loose import write_commit
from shadow.position import Movement
from shadow.project import Project, is_too_broad
from shadow.scan import Scan, ScanMemory
from shadow.secret_files import RULES_VERSION
from shadow.settings import RecorderSettings
from shadow.small_edits import SmallEdit
from shadow.staging import Staging
from shadow.timeline import Snapshot, Timeline
from shadow.walks import HeadStart, Walks

REFS = "refs/culprit/edits/"
_ChangedPaths = tuple[list[str], list[str], list[str]]  # Edited, revealed and hidden.
QUICKLY_SCANNED = 32 << 10  # Bytes of listing, or about a thousand files. Git walks those in a few milliseconds.
_MAX_REF_NAME = 100  # Well within the length that a file's name may have.


class Store:
    """The snapshots of one work tree. Creating this object creates the store's folder."""

    def __init__(self, project: Project) -> None:
        if is_too_broad(project.root):
            raise UserError(f"{project.root} is a home or root directory, too broad to record; work in a project.")
        self.project = project
        self.folder = project.state_dir
        self.git = PrivateGit(f"{self.folder}/git", project.root)
        self.timeline_path = f"{self.folder}/timeline.db"
        # Each exists only while that work is under way, or was interrupted.
        self.journal_folder = f"{self.folder}/revert"
        self.forgetting_path = f"{self.folder}/forgetting"
        self.head_start: HeadStart | None = None  # For the next scan.
        self._timeline: Timeline | None = None
        os.makedirs(self.folder, mode=0o700, exist_ok=True)

    @property
    def timeline(self) -> Timeline:
        if self._timeline is None:
            self._timeline = Timeline(self.timeline_path)
        return self._timeline

    @property
    def _staging(self) -> Staging:
        return Staging(self.git, self.timeline, self.project.object_format)

    def close(self) -> None:
        if self._timeline:
            self._timeline.database.close()
        self._timeline = None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Exclusive use of the store. The holder may take it again."""
        if self.git.held_locks:
            yield
            return
        with open(f"{self.folder}/lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.git.held_locks = (lock.fileno(),)
            try:
                yield
            finally:
                self.git.held_locks = ()

    @contextmanager
    def objects_in_use(self, *, exclusively: bool = False) -> Iterator[None]:
        """Searches share this lock. Pruning needs it alone, and raises BlockingIOError rather than wait."""
        with open(f"{self.folder}/objects.lock", "w") as lock:
            if exclusively:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            else:
                fcntl.flock(lock, fcntl.LOCK_SH)
            yield

    def memory(self) -> ScanMemory:
        """What the latest scan left for the next."""
        passed_over, ignored, recent = self.timeline.get("scan", [{}, [], {}])
        return ScanMemory(
            {os.fsencode(path): why for path, why in passed_over.items()},
            [os.fsencode(path) for path in ignored],
            {os.fsencode(path): changed for path, changed in recent.items()},
        )

    def _save_memory(self, memory: ScanMemory) -> None:
        passed_over = {os.fsdecode(path): why for path, why in memory.passed_over.items()}
        ignored = [os.fsdecode(path) for path in memory.ignored]
        recent = {os.fsdecode(path): changed for path, changed in memory.recent.items()}
        self.timeline.set("scan", [passed_over, ignored, recent])

    def left_out(self) -> dict[str, str]:
        """The paths that the latest snapshot omits although they are not ignored, with the reason."""
        return {os.fsdecode(path): why for path, why in self.memory().omitted.items()}

    @contextmanager
    def scanning(self, settings: RecorderSettings) -> Iterator[Scan]:
        """Compare the disk with the index. The body stages and commits what the scan found.

        The saved listing is moved aside meanwhile. If it is missing, the last writer died
        or failed, so its locks are stale and the index may be ahead of the timeline.
        """
        listing = f"{self.folder}/listing"
        memory = self.memory()
        walks = self.head_start.take(memory.generated) if self.head_start else None
        entries = None
        with suppress(FileNotFoundError), open(listing, "rb") as file:
            entries = file.read()
            os.replace(listing, listing + ".open")
        if entries is None:
            self.clear_debris()
        has_new_rules = self.timeline.get("secret_rules") != RULES_VERSION
        if has_new_rules:
            entries = None
        if not self.git.is_created():
            self.git.create(self.project.object_format)
        walks = walks or Walks(self.git, memory.generated)
        scan = Scan(walks, settings, memory, entries, forgotten_paths(self.folder), self._staging.ahead())
        with self.timeline.database:
            yield scan
            learned = scan.remember()
            if learned != memory:
                self._save_memory(learned)
            if has_new_rules:
                self.timeline.set("secret_rules", RULES_VERSION)
        if scan.entries != entries:
            with open(listing + ".open", "wb") as file:
                file.write(scan.entries)
        os.replace(listing + ".open", listing)

    def commit(self, scan: Scan, paths: set[bytes], session: str, movement: Movement) -> Snapshot | None:
        """Add what changed in `paths` to the timeline as an outside edit, unless that is nothing."""
        last = self.timeline.latest()
        tree = self._staging.tree_with(scan, paths, last)
        if last and last.tree == tree:
            return None
        changed = self._changed_paths(scan, paths, last.tree, tree) if last else ([], [], [])
        return self._append(tree, last, changed, session, movement)

    def read_unscanned(self, paths: list[str], settings: RecorderSettings) -> SmallEdit | None:
        """These files as they are now. None if it takes a scan to record them, or one would cost no more."""
        last, root, listing = self.timeline.latest(), self.project.root, f"{self.folder}/listing"
        if not last or not os.path.exists(listing) or os.path.getsize(listing) < QUICKLY_SCANNED:
            return None
        edit = self._staging.small_edit(set(map(os.fsencode, paths)), last)
        if not edit or edit.size > settings.max_file_size:
            return None
        return edit if edit.needs_no_scan(root, self.memory(), forgotten_paths(self.folder)) else None

    def commit_unscanned(self, edit: SmallEdit, session: str, movement: Movement) -> list[Snapshot]:
        """Add it to the timeline as an outside edit, unless it changes nothing."""
        listing, last = f"{self.folder}/listing", self.timeline.latest()
        assert last
        os.replace(listing, listing + ".open")
        with open(listing + ".open", "ab") as file:  # So that a scan notices if a new file comes to be ignored.
            file.write(join([UNTRACKED + path for path in edit.new_files]))
        added = []
        with self.timeline.database:
            tree = self._staging.write_ahead(edit)
            if tree != last.tree:
                changed = sorted(map(os.fsdecode, edit.draft.changed))
                added.append(self._append(tree, last, (changed, [], []), session, movement))
                self.count_unpacked(edit.size)
        os.replace(listing + ".open", listing)
        return added

    def count_unpacked(self, size: int) -> None:
        self.timeline.set("unpacked_bytes", self.timeline.get("unpacked_bytes", 0) + size)

    def adopt(self, tree: str, files: list[str], session: str) -> Snapshot:
        """Add `tree`, which we wrote to the disk ourselves. What others changed meanwhile is left to the next scan."""
        last = self.timeline.latest()
        memory = self.memory()
        written = set(map(os.fsencode, files))
        self.git("read-tree", "--reset", tree)
        passed_over = {path: why for path, why in memory.passed_over.items() if path not in written}
        self._save_memory(memory._replace(passed_over=passed_over))
        return self._append(tree, last, (files, [], []), session, Movement(last.head if last else None))

    def _append(
        self, tree: str, last: Snapshot | None, changed: _ChangedPaths, session: str, movement: Movement
    ) -> Snapshot:
        ref = REFS + _ref_name(session)
        before = self._on_chain(ref, last) if last else None
        number = last.number + 1 if last else self.timeline.get("next_number", 0)
        snapshot = Snapshot(number, "", tree, before, session, time.time(), *changed)
        snapshot = snapshot._replace(during=self.project.operation_under_way(), **movement._asdict())
        # The message is enough to rebuild a lost timeline, except for the prompts and tools.
        message = f"Snapshot {number}\n\n{json.dumps(snapshot._asdict())}"
        commit = write_commit(self.git.git_dir, tree, before, message, self.project.object_format)
        self._move_ref(ref, commit)
        snapshot = snapshot._replace(commit=commit)
        self.timeline.add(snapshot, ref)
        self.timeline.set(ref, commit)
        return snapshot

    def _move_ref(self, ref: str, commit: str) -> None:
        """What `update-ref` does. Under our lock it needs no process of its own."""
        path = f"{self.git.git_dir}/{ref}"
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(f"{path}.lock", "w") as file:
            file.write(f"{commit}\n")
        os.replace(file.name, path)

    def _on_chain(self, ref: str, last: Snapshot) -> str:
        """A commit of `last`'s tree on this ref's own chain, so that dropping another session takes nothing from it."""
        tip: str | None = self.timeline.get(ref)
        if tip == last.commit:
            return last.commit
        parents = ("-p", tip) if tip else ()
        return self.git.line("commit-tree", last.tree, *parents, "-m", f"The tree after edit {last.number}")

    def _changed_paths(self, scan: Scan, paths: set[bytes], old: str, new: str) -> _ChangedPaths:
        is_one_written_file = len(paths) == 1 and len(scan.to_store) == 1 and not scan.to_drop
        if scan.follows_last and is_one_written_file:
            # The usual edit needs no process. Calling a changed file added is safe, since it cannot have been hidden.
            fields = [b"A", *paths]
        else:
            fields = split(self.git("diff-tree", "-r", "-z", "--name-status", old, new))
        files: list[str] = []
        revealed: list[str] = []
        hidden: list[str] = []
        for status, path in zip(fields[::2], fields[1::2], strict=True):
            if status == b"A" and scan.was_hidden(path):
                revealed.append(os.fsdecode(path))
            elif status == b"D" and path in scan.still_on_disk:
                hidden.append(os.fsdecode(path))
            else:
                files.append(os.fsdecode(path))
        return files, revealed, hidden

    def clear_debris(self) -> None:
        """Delete the locks and half-written objects that a killed git left."""
        for folder, _, names in os.walk(self.git.git_dir):
            for name in names:
                if name.endswith(".lock") or name.startswith(("tmp_pack_", "tmp_obj_", "tmp_idx_")):
                    with suppress(FileNotFoundError):
                        os.unlink(f"{folder}/{name}")

    def is_intact(self) -> bool:
        """Whether git can read every object that the timeline needs. This reads the whole store."""
        last = self.timeline.latest()
        commits = [last.commit] if last else []
        try:
            self.git("fsck", "--no-dangling", "--no-progress", *commits)
            self.git("rev-list", "--quiet", "--objects", "--all")
        except GitError:
            return False
        return True


def _ref_name(session: str) -> str:
    """Session ids come from hosts, and may hold anything."""
    is_plain = session.isascii() and session.replace("-", "").replace("_", "").isalnum()
    if is_plain and len(session) <= _MAX_REF_NAME:
        return session
    import hashlib

    return hashlib.sha256(session.encode()).hexdigest()[:32]
