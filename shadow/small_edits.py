"""The usual edit, to a few ordinary files. It is recorded in a time that does not grow with the project.

Whatever is in doubt here is left to a scan of the whole tree, and to git's index.
"""

import os
import stat
from collections.abc import Collection
from typing import NamedTuple

from shadow.git import PrivateGit
from shadow.listing import CACHE_FOLDERS, DEPENDENCY_FOLDERS, MAX_DEPTH, folders_above, folders_of, unignored
from shadow.loose import EXECUTABLE, FILE, TreeDraft, is_plain_path
from shadow.scan import GENERATED_MARKERS, ScanMemory, Stamp, stamp_of
from shadow.secret_files import is_secret_content, is_secret_file

_MAX_FILES = 20
_MAX_BYTES = 1 << 20  # Of each. Git compresses a larger one faster.


class WrittenFile(NamedTuple):
    """A file as it was read."""

    mode: bytes
    content: bytes
    stamp: Stamp


class SmallEdit:
    """Some files, and the tree that they are to go into."""

    def __init__(self, files: dict[bytes, WrittenFile], draft: TreeDraft) -> None:
        self.files = files
        self.draft = draft
        self.size = sum(len(file.content) for file in files.values())
        self.new_files = [path for path in files if not draft.holds(path)]

    def needs_no_scan(self, root: str, memory: ScanMemory, forgotten: Collection[str]) -> bool:
        """Whether a scan would surely store these files, and learn nothing else from them."""
        for path, file in self.files.items():
            changes_the_listing = path.endswith((b".gitignore", *GENERATED_MARKERS))
            if changes_the_listing or is_secret_file(path) or is_secret_content(file.content):
                return False
        if not self.new_files:
            return True
        set_aside = {path.rstrip(b"/") for path in (*memory.passed_over, *memory.ignored, *map(os.fsencode, forgotten))}
        for path in self.new_files:
            parts = os.fsdecode(path).split("/")
            if not set_aside.isdisjoint([path, *folders_above(path)]) or len(parts) > MAX_DEPTH:
                return False
            is_in_a_repository = any(os.path.lexists(f"{root}/{folder}/.git") for folder in folders_of("/".join(parts)))
            if is_in_a_repository or not set(parts).isdisjoint(DEPENDENCY_FOLDERS + CACHE_FOLDERS):
                return False
        return unignored(root, self.new_files) == self.new_files


def read_small_edit(git: PrivateGit, object_format: str, tree: str, paths: Collection[bytes]) -> SmallEdit | None:
    """None unless they are few, and each is a small, regular file that takes no folder's place in `tree`."""
    files = _read_files(git.folder, paths)
    if not files:
        return None
    draft = TreeDraft(git, object_format, tree, paths)
    return SmallEdit(files, draft) if all(map(draft.has_room_for, paths)) else None


def _read_files(root: str, paths: Collection[bytes]) -> dict[bytes, WrittenFile] | None:
    if not 0 < len(paths) <= _MAX_FILES or not all(map(is_plain_path, paths)):
        return None
    files = {}
    for path in paths:
        full = os.fsencode(root) + b"/" + path
        try:
            status = os.lstat(full)
            if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_BYTES:
                return None
            # It may have become a link or a FIFO since.
            with open(os.open(full, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                mode = EXECUTABLE if status.st_mode & stat.S_IXUSR else FILE
                files[path] = WrittenFile(mode, file.read(), stamp_of(status))
        except OSError:
            return None
    return files
