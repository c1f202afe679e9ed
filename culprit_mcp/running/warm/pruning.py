"""Empties a folder but for what may stay."""

from collections.abc import Iterable

from culprit_mcp.running.supplies.scanning import entries_of
from culprit_mcp.workspace.scratch import remove
from shadow.listing import folders_of


def keep_only(top: str, whole: Iterable[str], folders: Iterable[str] = ()) -> None:
    """Of `top`, leave the paths in `whole` with all that they hold, and `folders` without. Both start at `top`."""
    kept = set(whole)
    entered = {*folders, *(folder for path in kept for folder in folders_of(path))}
    waiting = [top]
    while waiting:
        for entry in entries_of(waiting.pop()):
            path = entry.path.removeprefix(f"{top}/")
            if path in kept:
                continue
            if path in entered and entry.is_dir(follow_symlinks=False):
                waiting.append(entry.path)
            else:
                remove(entry.path)
