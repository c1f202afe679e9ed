"""Takes one change back out of a later tree, by three-way merge."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from culprit_mcp.trees.merging import Merged, MergeSides, merge_all
from culprit_mcp.trees.objects import Entry, FileChange, Objects, Overlay


@dataclass(frozen=True)
class Conflict:
    """Why a change to one file cannot be undone."""

    path: str
    reason: str
    text: str = ""  # The conflicting regions, with markers.


@dataclass
class Undone:
    """What to change in a tree to undo a change. The files that conflict are not in the overlay."""

    overlay: dict[str, Entry | None] = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)
    renamed_from: dict[str, str] = field(default_factory=dict)  # For a path in the overlay, where its file lies now.
    # The files that are no longer as the change left them, each with its path today.
    changed_since: dict[FileChange, str] = field(default_factory=dict)
    merged_finely: list[str] = field(default_factory=list)  # Paths for which a merge of lines was not enough.


class _FileToUndo(NamedTuple):
    """A change to one file, and what has become of that file."""

    change: FileChange
    path: str  # Where it lies today.
    present: Entry | None  # What it is today.
    final_path: str  # Where it must lie once the change is undone.


class _PendingMerge(NamedTuple):
    """A file whose content only a merge can tell."""

    path: str
    mode: str
    sides: MergeSides

    def result(self, merged: Merged) -> Entry | Conflict:
        if merged.oid:
            return Entry(self.mode, merged.oid)
        if not merged.regions:
            return Conflict(self.path, "it is binary, and has been changed since")
        return Conflict(self.path, "later edits changed the same lines", merged.regions)


def undo(objects: Objects, files: list[FileChange], after: str, current: str) -> Undone:
    """What must change in the tree `current` to undo `files`, a change that led to the tree `after`."""
    today = objects.entries(current, {path for file in files for path in (file.old_path, file.path)})
    renamed_since = {}
    if any(file.new and file.path not in today for file in files):
        renamed_since = {file.old_path: file for file in objects.changes(after, current) if file.is_rename}
    targets = [_locate(file, today, renamed_since) for file in files]

    undone = Undone()
    changed_paths = {file.path for file in files}
    for target, result in zip(targets, _undo_each(objects, targets), strict=True):
        final_path = target.final_path
        if target.present != target.change.new:
            undone.changed_since[target.change] = target.path
        if isinstance(result, Conflict):
            undone.conflicts.append(result)
        elif final_path == target.path:
            if result != target.present:
                undone.overlay[final_path] = result
        elif final_path in today and today[final_path] != result and final_path not in changed_paths:
            undone.conflicts.append(Conflict(final_path, "another file has taken its name since"))
        else:
            undone.overlay.setdefault(target.path, None)  # Unless another file has gone back to that name.
            undone.overlay[final_path] = result
            undone.renamed_from[final_path] = target.path
    undone.conflicts += _obstacles(objects, undone.overlay, current, today)
    return undone


def undo_in_file(objects: Objects, file: FileChange, path: str, present: Entry | None) -> Entry | Conflict | None:
    """`present`, which now lies at `path`, without that change. None means no file."""
    return _undo_each(objects, [_FileToUndo(file, path, present, path)])[0]


def _locate(file: FileChange, today: dict[str, Entry], renamed_since: dict[str, FileChange]) -> _FileToUndo:
    path = file.path
    present = today.get(path)
    if file.new and not present and path in renamed_since:
        present = renamed_since[path].new
        path = renamed_since[path].path
    if not file.is_rename:
        return _FileToUndo(file, path, present, path)
    if not present:  # It is gone, or already back under its old name.
        return _FileToUndo(file, file.old_path, today.get(file.old_path), file.old_path)
    return _FileToUndo(file, path, present, file.old_path)


def _undo_each(objects: Objects, targets: list[_FileToUndo]) -> list[Entry | Conflict | None]:
    """Reads and merges in bulk, so the number of processes does not depend on the number of files."""
    needed = []
    for target in targets:
        old, new = target.change.old, target.change.new
        if target.present not in (old, new):
            needed += [entry.oid for entry in (old, new, target.present) if entry and entry.is_file]
    contents = objects.read_many(needed)
    plans = [_plan(target, contents) for target in targets]
    merged = iter(merge_all(objects, [plan.sides for plan in plans if isinstance(plan, _PendingMerge)]))
    return [plan.result(next(merged)) if isinstance(plan, _PendingMerge) else plan for plan in plans]


def _plan(target: _FileToUndo, contents: dict[str, bytes]) -> Entry | Conflict | _PendingMerge | None:
    """The file without the change, if that can be told without a merge. None means no file."""
    path, present = target.path, target.present
    old, new = target.change.old, target.change.new
    if present in (old, new):
        return old
    if not present:
        return Conflict(path, "it has been deleted since, or is no longer recorded")
    if not new:
        return Conflict(path, "it has been created again since")
    if not new.is_file or not present.is_file or (old and not old.is_file):
        return Conflict(path, "it has changed since, and is not a regular file")

    current = contents[present.oid]
    base = contents[new.oid]
    # A commit holds LF where the checkout may hold CRLF.
    needs_crlf = b"\r" not in base and _has_only_crlf(current)
    if needs_crlf:
        base = base.replace(b"\n", b"\r\n")
    if not old:
        if current == base:
            return None
        return Conflict(path, "the edit added it, and it has been changed since")

    mode = old.mode if present.mode == new.mode else present.mode
    if old.oid in (new.oid, present.oid):
        return Entry(mode, present.oid)
    if present.oid == new.oid:
        return Entry(mode, old.oid)
    wanted = contents[old.oid]
    if needs_crlf and b"\r" not in wanted:
        wanted = wanted.replace(b"\n", b"\r\n")
    return _PendingMerge(path, mode, MergeSides(current, base, wanted))


def _has_only_crlf(content: bytes) -> bool:
    return b"\n" in content and content.count(b"\r\n") == content.count(b"\n")


def _obstacles(objects: Objects, overlay: Overlay, current: str, today: dict[str, Entry]) -> list[Conflict]:
    """A file cannot come back where a folder now is, nor below what is now a file."""
    created = [path for path, entry in overlay.items() if entry and path not in today]
    if not created:
        return []
    removed = {path for path, entry in overlay.items() if not entry}
    files = objects.entries(current).keys() - removed
    folders = {str(folder) for path in files for folder in Path(path).parents}
    return [
        Conflict(path, "a folder or a file that was made since is in its way")
        for path in created
        if path in folders or any(str(folder) in files for folder in Path(path).parents)
    ]
