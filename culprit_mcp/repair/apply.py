"""Writes an undo to the user's files: all of it or none of it, and never outside the work tree."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from culprit_mcp.histories.objects import EXECUTABLE, LINK, SUBMODULE, Entry, Objects, Overlay
from culprit_mcp.histories.undo import Conflict
from shadow.errors import UserError


def obstacles(objects: Objects, root: Path, overlay: Overlay, recorded: dict[str, Entry]) -> list[Conflict]:
    """What the snapshot does not show: files that are ignored or left out, and changes made since it was taken."""
    deleted = {root / path for path, entry in overlay.items() if not entry}
    on_disk = objects.from_disk(str(root), [path for path in overlay if path in recorded])
    found = []
    for path, entry in overlay.items():
        file = root / path
        folders = [root / folder for folder in Path(path).parents[:-1]]
        replaced = not deleted.isdisjoint(folders)
        if {"..", ".git"} & {part.lower() for part in Path(path).parts} or (entry and entry.mode == SUBMODULE):
            reason = "it is git's own, not a file of the work tree"
        elif any(folder not in deleted and _is_not_a_folder(folder) for folder in folders):
            reason = "a link or a file stands where its folder was"
        elif path in recorded:
            reason = "" if on_disk.get(path) == recorded[path] else "it is being changed right now"
        elif not replaced and os.path.lexists(file) and not _holds_only(file, deleted):
            reason = "a file that is ignored or left out of snapshots is in its place"
        else:
            reason = ""
        found += [Conflict(path, reason)] if reason else []
    return found


def apply(objects: Objects, root: Path, overlay: Overlay, recorded: dict[str, Entry]) -> None:
    contents = {entry.oid: objects.read(entry.oid) for entry in (*overlay.values(), *recorded.values()) if entry}
    modes = {path: stat.S_IMODE((root / path).lstat().st_mode) for path, entry in recorded.items() if entry.is_file}
    done: list[str] = []
    try:
        for path in sorted(overlay, key=lambda path: overlay[path] is not None):  # Deletions make room first.
            done.append(path)
            _put(root, path, overlay[path], contents, modes.get(path))
    except OSError as error:
        for path in reversed(done):
            with suppress(OSError):
                _put(root, path, recorded.get(path), contents, modes.get(path))
        raise UserError(
            f"{done[-1]} cannot be written ({error.strerror}), so nothing was changed; mend that and try again."
        ) from None


def _put(root: Path, path: str, entry: Entry | None, contents: dict[str, bytes], mode: int | None) -> None:
    file = root / path
    if not entry:
        file.unlink(missing_ok=True)
        with suppress(OSError):
            for folder in Path(path).parents[:-1]:
                if root / folder != Path.cwd():
                    (root / folder).rmdir()
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".culprit-{secrets.token_hex(4)}")
    try:
        if entry.mode == LINK:
            draft.symlink_to(os.fsdecode(contents[entry.oid]))
        else:
            executable = entry.mode == EXECUTABLE
            draft.touch(0o777 if executable else 0o666, exist_ok=False)
            if mode is not None:  # Git knows only the executable bit. The rest of the mode is the user's.
                same = bool(mode & stat.S_IXUSR) == executable
                mode = mode if same else mode | (mode & 0o444) >> 2 if executable else mode & ~0o111
                draft.chmod(mode | stat.S_IWUSR)
            draft.write_bytes(contents[entry.oid])
            if mode is not None:
                draft.chmod(mode)
        if not _is_not_a_folder(file):
            for empty, _, _ in os.walk(file, topdown=False):
                os.rmdir(empty)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _is_not_a_folder(path: Path) -> bool:
    return path.is_symlink() or (path.exists() and not path.is_dir())


def _holds_only(folder: Path, deleted: set[Path]) -> bool:
    return not _is_not_a_folder(folder) and all(path in deleted for path in folder.rglob("*") if _is_not_a_folder(path))
