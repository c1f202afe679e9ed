"""Writes a few files into a tree without git's index, whose cost grows with the project.

The formats are those of gitformat-loose(5) and of a tree object.
"""

import os
import re
import time
import zlib
from bisect import bisect_left
from collections.abc import Collection, Mapping

from shadow.errors import GitError
from shadow.git import AUTHOR, AUTHORS_ADDRESS, PrivateGit, objects_named
from shadow.listing import folders_above

_FOLDER = b"40000"
FILE, EXECUTABLE = b"100644", b"100755"
_Entry = tuple[bytes, bytes, bytes]  # Of a tree: a mode, a name and a binary id.


def object_id(kind: str, content: bytes, object_format: str) -> str:
    import hashlib  # Slow to import, and most of the hook's calls write nothing.

    return hashlib.new(object_format, _framed(kind, content)).hexdigest()


def write_object(git_dir: str, kind: str, content: bytes, object_format: str) -> str:
    oid = object_id(kind, content, object_format)
    folder = f"{git_dir}/objects/{oid[:2]}"
    try:
        os.makedirs(folder, exist_ok=True)
        with open(f"{folder}/tmp_obj_{os.getpid()}", "wb") as draft:
            draft.write(zlib.compress(_framed(kind, content), zlib.Z_BEST_SPEED))
        os.replace(draft.name, f"{folder}/{oid[2:]}")
    except FileNotFoundError as error:  # Packing removes empty folders, and takes no lock.
        raise GitError(str(error)) from None
    return oid


def write_commit(git_dir: str, tree: str, parent: str | None, message: str, object_format: str) -> str:
    signature = f"{AUTHOR} <{AUTHORS_ADDRESS}> {int(time.time())} +0000"
    lines = [f"tree {tree}", *([f"parent {parent}"] if parent else []), f"author {signature}", f"committer {signature}"]
    return write_object(git_dir, "commit", "\n".join([*lines, "", message, ""]).encode(), object_format)


def _framed(kind: str, content: bytes) -> bytes:
    return f"{kind} {len(content)}\0".encode() + content


def is_plain_path(path: bytes) -> bool:
    """Git refuses what some disk could take for `.git`, and reads the names that it is asked about line by line."""
    ascii_only = path.decode("ascii", "ignore").lower()
    return ascii_only.isprintable() and ".git" not in ascii_only.split("/")


class TreeDraft:
    """The folders of one tree that lead to some paths. One process reads them all."""

    def __init__(self, git: PrivateGit, object_format: str, tree: str, paths: Collection[bytes]) -> None:
        self._git_dir = git.git_dir
        self._format = object_format
        self.changed: list[bytes] = []  # The files that `write` found different.
        folders = sorted({b"", *(folder for path in paths for folder in folders_above(path))})
        self._contents = dict(objects_named(git, [f"{tree}:{os.fsdecode(folder)}" for folder in folders]))
        self._entry = re.compile(rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % (len(tree) // 2))
        self._folders = {b"": self._read(tree)}
        for folder in folders[1:]:  # Each comes after its parent.
            entry = self._find(folder, is_folder=True)
            self._folders[folder] = self._read(entry[2].hex()) if entry else []

    def holds(self, path: bytes) -> bool:
        return self._find(path, is_folder=False) is not None

    def has_room_for(self, path: bytes) -> bool:
        """Not if it would take the place of a folder, or one of its folders that of a file."""
        return not self._find(path, is_folder=True) and not any(map(self.holds, folders_above(path)))

    def write(self, files: Mapping[bytes, tuple[bytes, bytes]]) -> str:
        """`files` have a mode and a content. Returns the tree with them."""
        for path, (mode, content) in files.items():
            before = self._find(path, is_folder=False)
            self._put(path, mode, write_object(self._git_dir, "blob", content, self._format))
            if self._find(path, is_folder=False) != before:
                self.changed.append(path)
        for folder in sorted(self._folders, reverse=True):
            content = b"".join(b"%b %b\0%b" % entry for entry in self._folders[folder])
            oid = write_object(self._git_dir, "tree", content, self._format)
            if folder:
                self._put(folder, _FOLDER, oid)
        return oid

    def _read(self, oid: str) -> list[_Entry]:
        if oid not in self._contents:
            raise GitError(f"tree {oid} is missing")
        return self._entry.findall(self._contents[oid])

    def _place(self, path: bytes, *, is_folder: bool) -> tuple[list[_Entry], int, bool]:
        """Its folder's entries, where it belongs among them, and whether it is there."""
        folder, _, name = path.rpartition(b"/")
        entries, key = self._folders[folder], name + b"/" * is_folder
        index = bisect_left(entries, key, key=_order)
        return entries, index, index < len(entries) and _order(entries[index]) == key

    def _find(self, path: bytes, *, is_folder: bool) -> _Entry | None:
        entries, index, is_there = self._place(path, is_folder=is_folder)
        return entries[index] if is_there else None

    def _put(self, path: bytes, mode: bytes, oid: str) -> None:
        entries, index, is_there = self._place(path, is_folder=mode == _FOLDER)
        entries[index : index + is_there] = [(mode, path.rpartition(b"/")[2], bytes.fromhex(oid))]


def _order(entry: _Entry) -> bytes:
    """Git sorts a folder as if its name ended with a slash."""
    mode, name, _ = entry
    return name + b"/" if mode == _FOLDER else name
