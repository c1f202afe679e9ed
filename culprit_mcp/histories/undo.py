"""Takes one change back out of a later tree, by three-way merge."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from culprit_mcp.histories.objects import Entry, FileChange, Objects


@dataclass(frozen=True)
class Conflict:
    path: str
    reason: str
    text: str = ""  # The conflicting regions, with markers.


@dataclass
class Undone:
    overlay: dict[str, Entry | None] = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)


def undo(objects: Objects, files: list[FileChange], after: str, current: str) -> Undone:
    """What must change in the tree `current` to undo `files`, a change that led to the tree `after`."""
    now = objects.entries(current, {path for file in files for path in (file.old_path, file.path)})
    moved = {}
    if any(file.new and file.path not in now for file in files):
        moved = {file.old_path: file for file in objects.changes(after, current) if file.old_path != file.path}
    undone = Undone()
    for file in files:
        path, present = file.path, now.get(file.path)
        if file.new and not present and path in moved:
            path, present = moved[path].path, moved[path].new
        home = file.old_path if file.old_path != file.path else path
        if home != path and not present:  # A rename, whose file is gone or already back.
            path, present = home, now.get(home)
        result = undo_in_file(objects, file, path, present)
        if isinstance(result, Conflict):
            undone.conflicts.append(result)
        elif home != path and now.get(home, result) != result and not any(other.path == home for other in files):
            undone.conflicts.append(Conflict(home, "another file has taken its name since"))
        elif home != path:
            undone.overlay = {path: None} | undone.overlay | {home: result}
        elif result != present:
            undone.overlay[path] = result
    undone.conflicts += _obstacles(objects, undone.overlay, current, now)
    return undone


def undo_in_file(objects: Objects, file: FileChange, path: str, present: Entry | None) -> Entry | Conflict | None:
    """`present`, which now lies at `path`, without that change. None means no file."""
    old, new = file.old, file.new
    if present in (old, new):
        return old
    if not present:
        return Conflict(path, "it has been deleted since, or is no longer recorded")
    if not new:
        return Conflict(path, "it has been created again since")
    if not new.is_file or not present.is_file or (old and not old.is_file):
        return Conflict(path, "it has changed since, and is not a regular file")
    current, base = objects.read(present.oid), objects.read(new.oid)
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
    wanted = objects.read(old.oid)
    wanted = wanted.replace(b"\n", b"\r\n") if converts and b"\r" not in wanted else wanted
    with tempfile.TemporaryDirectory(dir=objects.folder) as folder:
        sides = {"today": current, "after the edit": base, "before the edit": wanted}
        for name, content in sides.items():
            Path(folder, name).write_bytes(content)
        labels = [word for name in sides for word in ("-L", name)]
        process = objects.git.start("merge-file", "-p", *labels, *(f"{folder}/{name}" for name in sides))
        merged = process.communicate()[0]
    if not process.returncode:
        return Entry(mode, objects.write(merged))
    if not merged:
        return Conflict(path, "it is binary, and has been changed since")
    return Conflict(path, "later edits changed the same lines", _marked_regions(merged.decode(errors="replace")))


def _marked_regions(text: str) -> str:
    kept, inside = [], False
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith("<<<<<<< today"):
            inside = True
            kept.append(f"line {number}:")
        if inside:
            kept.append(line)
        inside = inside and not line.startswith(">>>>>>> before the edit")
    return "\n".join(kept)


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
