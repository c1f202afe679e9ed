"""Removes a file's content from the whole store.

Every step can be taken again, and leaves a store that works. A note of the work stays until the last is done,
and the next command that finds it starts over.
"""

import json
import os
import shutil
import stat
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pydantic import BaseModel

from culprit_mcp.forgetting.quotations import Quotations
from culprit_mcp.forgetting.searches import drop_searches, follow_new_ids, is_about, texts_of
from culprit_mcp.results import Forgotten
from culprit_mcp.text import counted, listed, with_values
from culprit_mcp.trees.erasing import Erasure, FileVersion, Lineage, with_new_ids
from culprit_mcp.trees.objects import is_within
from culprit_mcp.trees.raw_objects import read_objects
from culprit_mcp.workspace.scratch import sweep
from culprit_mcp.workspace.shelf import Shelf
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError
from shadow.forgotten import add_forgotten, forgotten_paths
from shadow.git import split
from shadow.json_files import write_whole
from shadow.loose import object_id
from shadow.recovery import mend, with_recovery
from shadow.settings import recorder_settings
from shadow.timeline import Snapshot, parse_snapshot

_FORMAT = 1
_READ_FROM_DISK = 1000  # Files of a folder, to find them quoted or under earlier names.
_QUOTING_COLUMNS = (("turns", "prompt"), ("sightings", "output"), ("open_calls", "id"))


class _Note(BaseModel):
    """The work that is under way, with what a second try could not work out for itself."""

    format: int = _FORMAT
    paths: list[str] = []
    renamed: dict[str, str] = {}


def finish_forgetting(workspace: Workspace) -> None:
    store = workspace.store
    with suppress(BlockingIOError), store.locked(), store.objects_in_use(exclusively=True):
        if os.path.exists(store.forgetting_path):  # Else it was only under way, and we have waited for it.
            Forgetting(workspace, None).run()


class Forgetting:
    """One pass over the store. The caller must hold its lock, and keep searches out."""

    def __init__(self, workspace: Workspace, path: str | None) -> None:
        """With no path, it only finishes what an earlier pass began."""
        self._workspace = workspace
        self._store = workspace.store
        self._ledger = workspace.ledger
        self._git = workspace.store.git
        self._format = workspace.project.object_format
        self._note = _Note()
        with suppress(FileNotFoundError):
            self._note = _Note(**json.loads(Path(self._store.forgetting_path).read_text()))
        if self._note.format > _FORMAT:
            raise UserError("A newer release left `forget` unfinished; upgrade culprit-mcp to finish it.")
        if path:
            self._note.paths.append(path)
        self._roots = set(self._note.paths)

    def run(self) -> Forgotten:
        path = self._note.paths[-1]
        self._make_the_store_sound()
        tips = {commit for snapshot in self._snapshots() for commit in (snapshot.commit, snapshot.before) if commit}
        erasure = Erasure(self._git, self._format, tips)
        on_disk = self._on_disk()
        lineage = erasure.lineage(
            self._roots, self._today(), [object_id("blob", text, self._format) for text in on_disk]
        )
        names = {version.path for version in lineage.versions}
        blobs = read_objects(self._git, (version.oid for version in lineage.versions))
        quotations = Quotations([*blobs.values(), *on_disk])
        searches = self._searches_that_hold(names | self._roots, quotations)
        if not names and not searches:
            self._refuse_a_misspelling(path)
        self._save_note()
        add_forgotten(self._store.folder, self._roots)
        drop_searches(self._ledger, searches)
        self._rewrite(erasure, lineage, quotations)
        self._delete_leftovers(names)
        if tips:  # Runs are supplied with what the last snapshot left out.
            with suppress(UserError):
                self._workspace.snapshot()
        os.unlink(self._store.forgetting_path)
        result = Forgotten(
            path=path,
            files=sorted(names),
            versions=len(lineage.versions),
            dropped_searches=searches,
            copies=sorted(lineage.copies),
        )
        return with_values(result, message=_message(result))

    def _make_the_store_sound(self) -> None:
        store = self._store
        with_recovery(store, store.clear_debris)
        if not store.git.is_created():
            store.git.create(self._format)
        if not store.is_intact():
            mend(store)

    def _refuse_a_misspelling(self, path: str) -> None:
        """For a path of which the snapshots and the searches hold nothing."""
        folder = self._store.folder
        may_be_elsewhere = any(Path(folder, name).exists() for name in ("damaged", "rescued", "forgetting"))
        is_on_disk = os.path.lexists(f"{self._workspace.root}/{path}")
        if not (is_on_disk or may_be_elsewhere or path in forgotten_paths(folder)):
            raise UserError(f"{path} is neither on disk nor in any snapshot; check its spelling.")

    def _save_note(self) -> None:
        write_whole(self._store.forgetting_path, self._note.model_dump())

    def _snapshots(self) -> list[Snapshot]:
        rows = self._store.timeline.database.execute("SELECT fields FROM snapshots ORDER BY number")
        return [parse_snapshot(json.loads(fields)) for (fields,) in rows]

    def _today(self) -> set[FileVersion]:
        last = self._store.timeline.latest()
        if not last:
            return set()
        records = (record.split(b"\t", 1) for record in split(self._git("ls-tree", "-rz", last.tree)))
        recorded = (FileVersion(os.fsdecode(path), header.split()[2].decode()) for header, path in records)
        return {version for version in recorded if os.path.lexists(f"{self._workspace.root}/{version.path}")}

    def _on_disk(self) -> list[bytes]:
        limit = recorder_settings(self._workspace.root).max_file_size
        paths = [Path(self._workspace.root, path) for path in self._roots]
        contents = []
        for path in islice(paths, _READ_FROM_DISK):  # The list grows meanwhile.
            with suppress(OSError):
                status = path.lstat()
                if stat.S_ISDIR(status.st_mode):
                    paths += path.iterdir()
                elif stat.S_ISREG(status.st_mode) and status.st_size <= limit:
                    contents.append(path.read_bytes())
        return contents

    def _searches_that_hold(self, names: set[str], quotations: Quotations) -> list[str]:
        """First it takes out of `quotations` what the files that stay recorded say too, such as a common import."""
        searches = self._ledger.latest_searches(-1)
        quoted = {search: quotations.found_in("\n".join(texts_of(self._ledger, search))) for search in searches}
        pieces = quotations.found_in("\n".join(self._timeline_texts())).union(*quoted.values())
        public = self._said_elsewhere(pieces)
        quotations.allow(public)
        return [search for search in searches if quoted[search] - public or is_about(self._ledger, search, names)]

    def _timeline_texts(self) -> set[str]:
        database = self._store.timeline.database
        texts = {text for snapshot in self._snapshots() for text in (snapshot.prompt, snapshot.command)}
        for table, column in (*_QUOTING_COLUMNS, ("sightings", "typed"), ("sightings", "bare")):
            texts |= {text for (text,) in database.execute(f"SELECT {column} FROM {table}")}
        return {text for text in texts if text}

    def _said_elsewhere(self, pieces: set[str]) -> set[str]:
        if not (pieces and (last := self._store.timeline.latest())):
            return set()
        others = [f":(exclude,literal){path}" for path in self._roots]
        search = ("grep", "-h", "-I", "-F", "-f", "-", last.tree, "--", *others)
        grep = self._git.start(*search, variables={"GIT_LITERAL_PATHSPECS": "0"})
        lines = grep.communicate("\n".join(pieces).encode())[0].decode(errors="ignore")
        return {piece for piece in pieces if piece in lines}

    def _rewrite(self, erasure: Erasure, lineage: Lineage, quotations: Quotations) -> None:
        renamed = erasure.rewrite(self._roots, lineage.versions)
        self._note.renamed |= renamed
        self._save_note()
        for stale in (f"{self._store.folder}/listing", f"{self._git.git_dir}/index"):  # The next snapshot makes both.
            Path(stale).unlink(missing_ok=True)
        timeline = self._store.timeline
        with timeline.database as database:
            for snapshot in self._snapshots():
                erased = lineage.changed_in.get(snapshot.commit, set())
                timeline.amend(_without(snapshot, erased, renamed, quotations))
            database.create_function("renamed", 1, lambda text: with_new_ids(text, renamed))
            database.create_function("cleaned", 1, lambda text: text and quotations.removed_from(text))
            database.execute("UPDATE state SET value = renamed(value) WHERE name LIKE 'refs/%'")
            database.execute("DELETE FROM sightings WHERE cleaned(typed) != typed OR cleaned(bare) != bare")
            for table, column in _QUOTING_COLUMNS:
                database.execute(f"UPDATE OR REPLACE {table} SET {column} = cleaned({column})")
        follow_new_ids(self._ledger, self._note.renamed)

    def _delete_leftovers(self, names: set[str]) -> None:
        store = self._store
        folder = Path(store.folder)
        self._move_refs()
        for place in (folder / "damaged", Path(self._git.git_dir, "logs")):
            shutil.rmtree(place, ignore_errors=True)
        for shelter in folder.glob("rescued/*"):
            for file in list(shelter.rglob("*")):
                if not file.is_dir() and is_within(str(file.relative_to(shelter)), names | self._roots):
                    file.unlink()
        sweep(store.folder)
        Shelf(store.folder).clear()
        self._git("repack", "-adq")
        self._git("prune", "--expire=now")
        for database in (store.timeline.database, self._ledger.database):
            database.execute("VACUUM")  # Deleted rows stay in the file until then.

    def _move_refs(self) -> None:
        """To where the timeline says. A writer that was killed may have left one further on."""
        rows = self._store.timeline.database.execute("SELECT ref, fields FROM snapshots ORDER BY number")
        tips = {ref: json.loads(fields)["commit"] for ref, fields in rows}
        unneeded = set(self._git.line("for-each-ref", "--format=%(refname)").split()) - tips.keys()
        orders = [*(f"update {ref} {tip}\n" for ref, tip in tips.items()), *(f"delete {ref}\n" for ref in unneeded)]
        with self._store.timeline.database as database:
            database.execute("DELETE FROM state WHERE name LIKE 'refs/%'")
            for ref, tip in tips.items():
                self._store.timeline.set(ref, tip)
        self._git("update-ref", "--stdin", stdin="".join(orders).encode())


def _without(snapshot: Snapshot, erased: set[str], renamed: dict[str, str], quotations: Quotations) -> Snapshot:
    """Its erased files count as hidden, which no revert acts on."""
    return snapshot._replace(
        commit=renamed.get(snapshot.commit, snapshot.commit),
        tree=renamed.get(snapshot.tree, snapshot.tree),
        before=snapshot.before and renamed.get(snapshot.before, snapshot.before),
        files=[path for path in snapshot.files if path not in erased],
        revealed=[path for path in snapshot.revealed if path not in erased],
        hidden=sorted({*snapshot.hidden, *erased}) if snapshot.before else snapshot.hidden,
        prompt=snapshot.prompt and quotations.removed_from(snapshot.prompt),
        command=snapshot.command and quotations.removed_from(snapshot.command),
    )


def _message(result: Forgotten) -> str:
    if result.files:
        removed = f"Removed {counted(result.versions, 'version')} of {listed(result.files)} from the store"
    else:
        removed = "No snapshot held it"
    said = [f"{removed}; {listed([result.path])} will not be recorded."]
    if result.dropped_searches:
        said.append(f"These searches held some of it, and were dropped: {listed(result.dropped_searches)}.")
    if result.copies:
        said.append(f"The same content is still recorded as {listed(result.copies)}; forget that too if it must go.")
    return " ".join(said)
