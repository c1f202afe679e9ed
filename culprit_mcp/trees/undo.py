"""Takes one change back out of a later tree, by three-way merge."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from culprit_mcp.trees.merging import Merged, Sides, merge_all
from culprit_mcp.trees.objects import Entry, FileChange, Objects


@dataclass(frozen=True)
class Conflict:
    path: str
    reason: str
    text: str = ""  # The conflicting regions, with markers.


@dataclass
class Undone:
    overlay: dict[str, Entry | None] = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)
    renamed_from: dict[str, str] = field(default_factory=dict)  # For a path in the overlay, where its file lies now.


class _Target(NamedTuple):
    """A change to undo, and where and how its file is today."""

    file: FileChange
    path: str
    present: Entry | None


class _Merge(NamedTuple):
    """A file whose content only a merge can tell."""

    path: str
    mode: str
    sides: Sides

    def result(self, merged: Merged) -> Entry | Conflict:
        if merged.oid:
            return Entry(self.mode, merged.oid)
        if not merged.regions:
            return Conflict(self.path, "it is binary, and has been changed since")
        return Conflict(self.path, "later edits changed the same lines", merged.regions)


def undo(objects: Objects, files: list[FileChange], after: str, current: str) -> Undone:
    """What must change in the tree `current` to undo `files`, a change that led to the tree `after`."""
    now = objects.entries(current, {path for file in files for path in (file.old_path, file.path)})
    moved = {}
    if any(file.new and file.path not in now for file in files):
        moved = {file.old_path: file for file in objects.changes(after, current) if file.old_path != file.path}
    targets, homes = [], []
    for file in files:
        path, present = file.path, now.get(file.path)
        if file.new and not present and path in moved:
            path, present = moved[path].path, moved[path].new
        home = file.old_path if file.old_path != file.path else path
        if home != path and not present:  # A rename, whose file is gone or already back.
            path, present = home, now.get(home)
        targets.append(_Target(file, path, present))
        homes.append(home)
    undone, changed = Undone(), {file.path for file in files}
    for (_, path, present), home, result in zip(targets, homes, _undo_each(objects, targets), strict=True):
        if isinstance(result, Conflict):
            undone.conflicts.append(result)
        elif home != path and now.get(home, result) != result and home not in changed:
            undone.conflicts.append(Conflict(home, "another file has taken its name since"))
        elif home != path:
            undone.overlay.setdefault(path, None)
            undone.overlay[home], undone.renamed_from[home] = result, path
        elif result != present:
            undone.overlay[path] = result
    undone.conflicts += _obstacles(objects, undone.overlay, current, now)
    return undone


def undo_in_file(objects: Objects, file: FileChange, path: str, present: Entry | None) -> Entry | Conflict | None:
    """`present`, which now lies at `path`, without that change. None means no file."""
    return _undo_each(objects, [_Target(file, path, present)])[0]


def _undo_each(objects: Objects, targets: list[_Target]) -> list[Entry | Conflict | None]:
    """The number of processes does not depend on the number of files."""
    versions = [(file.old, file.new, present) for file, _, present in targets if present not in (file.old, file.new)]
    contents = objects.read_many(entry.oid for entries in versions for entry in entries if entry and entry.is_file)
    plans = [_plan(target, contents) for target in targets]
    merged = iter(merge_all(objects, [plan.sides for plan in plans if isinstance(plan, _Merge)]))
    return [plan.result(next(merged)) if isinstance(plan, _Merge) else plan for plan in plans]


def _plan(target: _Target, contents: dict[str, bytes]) -> Entry | Conflict | _Merge | None:
    file, path, present = target
    old, new = file.old, file.new
    if present in (old, new):
        return old
    if not present:
        return Conflict(path, "it has been deleted since, or is no longer recorded")
    if not new:
        return Conflict(path, "it has been created again since")
    if not new.is_file or not present.is_file or (old and not old.is_file):
        return Conflict(path, "it has changed since, and is not a regular file")
    current, base = contents[present.oid], contents[new.oid]
    # A commit holds LF where the checkout may hold CRLF.
    converts = b"\r" not in base and 0 < current.count(b"\r\n") == current.count(b"\n")
    base = base.replace(b"\n", b"\r\n") if converts else base
    if not old:
        return None if current == base else Conflict(path, "the edit added it, and it has been changed since")
    mode = old.mode if present.mode == new.mode else present.mode
    if old.oid in (new.oid, present.oid):
        return Entry(mode, present.oid)
    if present.oid == new.oid:
        return Entry(mode, old.oid)
    wanted = contents[old.oid]
    wanted = wanted.replace(b"\n", b"\r\n") if converts and b"\r" not in wanted else wanted
    return _Merge(path, mode, Sides(current, base, wanted))


def _obstacles(
    objects: Objects, overlay: dict[str, Entry | None], current: str, now: dict[str, Entry]
) -> list[Conflict]:
    """A file cannot come back where a folder now is, nor below what is now a file."""
    created = [path for path, entry in overlay.items() if entry and path not in now]
    if not created:
        return []
    remaining = {path for path in objects.entries(current) if overlay.get(path, True)}
    folders = {str(folder) for path in remaining for folder in Path(path).parents}
    return [
        Conflict(path, "a folder or a file that was made since is in its way")
        for path in created
        if path in folders or any(str(folder) in remaining for folder in Path(path).parents)
    ]
