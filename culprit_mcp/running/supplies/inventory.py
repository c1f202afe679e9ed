"""Lists a folder of dependencies in one walk, both for its fingerprint and to bring a copy up to date."""

import hashlib
import marshal
import os
import stat
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from culprit_mcp.running.supplies.kinds import is_copied
from culprit_mcp.running.supplies.scanning import FolderStats

_WITHOUT_REFERENCES = 2  # The last format of `marshal` in which equal values give equal bytes.


@dataclass(frozen=True)
class Inventory:
    """All that lies below a folder, by the rest of its path, such as "/a/b". A folder precedes what it holds."""

    entries: dict[str, os.stat_result]
    taken: int  # When the walk began.

    def folders(self) -> list[str]:
        return [name for name, status in self.entries.items() if stat.S_ISDIR(status.st_mode)]

    def stats(self) -> FolderStats:
        """Bytecode does not count, since it comes and goes as the user runs things."""
        files = [
            (name, status.st_size, status.st_mtime_ns)
            for name, status in self.entries.items()
            if not stat.S_ISDIR(status.st_mode) and "/__pycache__/" not in name
        ]
        stamp = hashlib.sha256(marshal.dumps(files, _WITHOUT_REFERENCES)).digest()
        newest = max((written for _, _, written in files), default=0)
        return FolderStats(sum(size for _, size, _ in files), len(files), stamp, newest / 1e9)


def take_inventory(top: str, *, of_everything: bool = False) -> Inventory:
    """Of what a copy gets, or else `of_everything`. Links are not followed."""
    taken = time.time_ns()
    entries = {}
    waiting = [""]
    while waiting:
        below = waiting.pop()
        for name, status in _statuses_in(top + below, of_everything):
            path = f"{below}/{name}"
            entries[path] = status
            if stat.S_ISDIR(status.st_mode):
                waiting.append(path)
    return Inventory(entries, taken)


def version_of(status: os.stat_result) -> int:
    """It changes whenever a file is written or replaced. No program can set a change time back."""
    return hash((status.st_ctime_ns, status.st_ino, status.st_mtime_ns, status.st_size))


def _statuses_in(folder: str, of_everything: bool) -> list[tuple[str, os.stat_result]]:
    """In the order of their names. Asking through the folder's descriptor saves a fifth of the time."""
    found = []
    with suppress(OSError), ExitStack() as stack:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, descriptor)
        for name in sorted(os.listdir(descriptor)):
            if of_everything or is_copied(folder, name):
                try:
                    found.append((name, os.lstat(name, dir_fd=descriptor)))
                except OSError:  # It has gone meanwhile.
                    continue
    return found
