"""Finds what stands in a revert's way on the disk, though the snapshot does not show it."""

import os
import stat
from functools import cache

from culprit_mcp.trees.objects import EXECUTABLE, FILE, LINK, SUBMODULE, Entry, Overlay
from culprit_mcp.trees.undo import Conflict
from shadow.listing import folders_of
from shadow.project import Project
from shadow.spelling import Spelling, folded
from shadow.swapping import DiskVersion, version_of


def obstacles(project: Project, overlay: Overlay, recorded: dict[str, Entry]) -> list[Conflict]:
    """Files that are ignored or left out, and changes made since the snapshot was taken."""
    root = project.root
    spelling = Spelling(root)
    deleted = {path for path, entry in overlay.items() if not entry}
    respelled = respelled_files(root, overlay)
    is_in_the_way = cache(lambda folder: _is_not_a_folder(f"{root}/{folder}"))
    found = []
    for path, entry in overlay.items():
        folders = folders_of(spelling.of_text(path))
        if {"..", ".git"} & set(path.lower().split("/")) or (entry and entry.mode == SUBMODULE):
            reason = "it is git's own, not a file of the work tree"
        elif any(folder not in deleted and is_in_the_way(folder) for folder in folders):
            reason = "a link or a file stands where its folder was"
        elif path in recorded:
            on_disk = entry_of(version_of(f"{root}/{path}", project.object_format))
            reason = "" if on_disk == recorded[path] else "it is being changed right now"
        elif path in respelled or not deleted.isdisjoint(folders) or _is_free(root, spelling.of_text(path), deleted):
            reason = ""
        else:
            reason = "a file that is ignored, left out of snapshots or spelled differently is in its place"
        if reason:
            found.append(Conflict(path, reason))
    return found


def respelled_files(root: str, overlay: Overlay) -> dict[str, str]:
    """New names that already open a file, which is to be deleted under another spelling."""
    deleted = {folded(os.fsencode(path)): path for path, entry in overlay.items() if not entry}
    spelling = Spelling(root)
    found = {}
    for path, entry in overlay.items():
        if entry and (twin := deleted.get(folded(os.fsencode(path)))) and os.path.lexists(f"{root}/{path}"):
            is_one_file = spelling.of_text(path) == twin
            if is_one_file or os.path.samestat(os.lstat(f"{root}/{path}"), os.lstat(f"{root}/{twin}")):
                found[path] = twin
    return found


def entry_of(version: DiskVersion | None) -> Entry | None:
    if not version:
        return None
    if stat.S_ISLNK(version.mode):
        return Entry(LINK, version.blob)
    return Entry(EXECUTABLE if version.mode & stat.S_IXUSR else FILE, version.blob)


def _is_not_a_folder(path: str) -> bool:
    return os.path.islink(path) or (os.path.exists(path) and not os.path.isdir(path))


def _is_free(root: str, path: str, deleted: set[str]) -> bool:
    """Whether nothing but empty folders is there, once the deletions are made."""
    if _is_not_a_folder(f"{root}/{path}"):
        return False
    inside = (f"{folder}/{name}" for folder, inner, names in os.walk(f"{root}/{path}") for name in (*inner, *names))
    return all(os.path.relpath(file, root) in deleted for file in inside if _is_not_a_folder(file))
