"""Has Linux say what changes in large folders, so that they need not be walked after each run."""

import ctypes
import errno
import os
import struct
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from culprit_mcp.running.supplies.scanning import entries_of

# From inotify(7).
_MODIFY = 0x2
_ATTRIB = 0x4
_CLOSE_WRITE = 0x8  # The only sign of a write through mmap.
_MOVED_FROM = 0x40
_MOVED_TO = 0x80
_CREATE = 0x100
_DELETE = 0x200
_OVERFLOW = 0x4000
_IGNORED = 0x8000
_ONLY_A_REAL_FOLDER = 0x1000000 | 0x2000000
_IS_FOLDER = 0x40000000
_CHANGES = _MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE
_EVENT = struct.Struct("iIII")  # The watch, what happened, a cookie, and the length of the name that follows.
_READ_BYTES = 1 << 16

_LIMIT_FILE = "/proc/sys/fs/inotify/max_user_watches"
# The user's editor and servers draw on the same limits. So only a few workers watch, each with a part of the limit.
_PARTS_OF_THE_LIMIT = 8
_watchers = threading.Semaphore(4)
_NO_FOLDER = (errno.ENOENT, errno.ENOTDIR)


class FolderWatch:
    """Collects the paths that may have changed within `tops`. A folder that cannot be watched is not among those."""

    def __init__(self) -> None:
        self.tops: list[str] = []
        self._system = ctypes.CDLL(None, use_errno=True)
        self._descriptor = -1
        self._most_watches = 0
        self._folders: dict[int, str] = {}  # By the number of their watch.
        self._suspects: set[str] = set()

    def add(self, top: str, below: list[str]) -> None:
        """`below` are all the folders within `top`, each as the rest of its path."""
        with suppress(OSError):
            self._open()
            if len(self._folders) + len(below) < self._most_watches:
                for name in ("", *below):
                    self._watch(top + name)
                self.tops.append(top)

    def suspects(self) -> set[str]:
        """Since the last `clear`. It may give up on `tops`, so read those afterwards."""
        try:
            new_folders = set(self._read_events()) if self.tops else set()
            new_folders |= {top for top in self.tops if self._watch(top)}  # It may have been replaced.
            self._suspect_all_within(new_folders)
        except OSError:
            self.close()
        return self._suspects

    def clear(self) -> None:
        self.suspects()
        self._suspects = set()

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            _watchers.release()
        self._descriptor = -1
        self._most_watches = 0
        self._folders = {}
        self.tops = []

    def _open(self) -> None:
        if self._descriptor >= 0:
            return
        limit = int(Path(_LIMIT_FILE).read_text())  # Only Linux has it.
        if not _watchers.acquire(blocking=False):
            return
        self._descriptor = self._system.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._descriptor < 0:
            _watchers.release()
        else:
            self._most_watches = limit // _PARTS_OF_THE_LIMIT

    def _watch(self, folder: str) -> bool:
        """Returns whether it is a folder that was not watched under this path."""
        number = self._system.inotify_add_watch(self._descriptor, os.fsencode(folder), _CHANGES | _ONLY_A_REAL_FOLDER)
        if number < 0 and ctypes.get_errno() in _NO_FOLDER:
            self._suspects.add(folder)
            return False
        if number < 0 or len(self._folders) > self._most_watches:
            raise OSError(f"{folder} cannot be watched")
        is_new = self._folders.get(number) != folder
        self._folders[number] = folder
        return is_new

    def _read_events(self) -> Iterator[str]:
        """Yields the folders of whose content nothing is known."""
        for number, what, name in self._events():
            if what & _OVERFLOW:
                yield from self.tops
            elif what & _IGNORED:
                self._folders.pop(number, None)
            elif folder := self._folders.get(number):
                path = f"{folder}/{name}" if name else folder
                self._suspects.update((folder, path))
                if what & _IS_FOLDER and what & (_CREATE | _MOVED_TO):
                    yield path

    def _events(self) -> Iterator[tuple[int, int, str]]:
        with suppress(BlockingIOError):
            while data := os.read(self._descriptor, _READ_BYTES):
                position = 0
                while position < len(data):
                    number, what, _, length = _EVENT.unpack_from(data, position)
                    position += _EVENT.size + length
                    yield number, what, os.fsdecode(data[position - length : position].rstrip(b"\0"))

    def _suspect_all_within(self, folders: set[str]) -> None:
        waiting = [folder for folder in folders if not os.path.islink(folder)]
        while waiting:
            folder = waiting.pop()
            self._watch(folder)
            self._suspects.add(folder)
            for entry in entries_of(folder):
                self._suspects.add(entry.path)
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
