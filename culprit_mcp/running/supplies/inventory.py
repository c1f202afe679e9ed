"""Lists a folder of dependencies in one walk, both for its fingerprint and to bring a copy up to date."""

import hashlib
import os
import stat
import time
from dataclasses import dataclass
from typing import NamedTuple

from culprit_mcp.running.supplies.kinds import is_copied
from culprit_mcp.running.supplies.scanning import STAMP_BYTES, FolderStats, entries_of


class Facts(NamedTuple):
    """What the disk says of a file, a link or a folder. Times are in nanoseconds."""

    mode: int
    size: int
    written: int
    changed: int  # No program can set this one back.
    inode: int


@dataclass(frozen=True)
class Inventory:
    """All that lies below a folder, by the rest of its path, such as "/a/b". A folder precedes what it holds."""

    entries: dict[str, Facts]
    taken: int  # When the walk began.

    def folders(self) -> list[str]:
        return [name for name, facts in self.entries.items() if stat.S_ISDIR(facts.mode)]

    def stats(self) -> FolderStats:
        """Bytecode does not count, since it comes and goes as the user runs things."""
        files = [
            (name, facts.size, facts.written)
            for name, facts in self.entries.items()
            if not stat.S_ISDIR(facts.mode) and "/__pycache__/" not in name
        ]
        lines = sorted(f"{name} {size} {written}" for name, size, written in files)
        stamp = hashlib.blake2b(os.fsencode("\0".join(lines)), digest_size=STAMP_BYTES).digest()
        newest = max((written for _, _, written in files), default=0)
        return FolderStats(sum(size for _, size, _ in files), len(files), stamp, newest / 1e9)


def take_inventory(top: str, *, of_everything: bool = False) -> Inventory:
    """Of what a copy gets, or else `of_everything`. Links are not followed."""
    taken = time.time_ns()
    entries = {}
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        for entry in entries_of(folder):
            if not (of_everything or is_copied(folder, entry.name)):
                continue
            try:
                status = entry.stat(follow_symlinks=False)
            except OSError:
                continue
            path = entry.path
            facts = Facts(status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
            entries[path[len(top) :]] = facts
            if stat.S_ISDIR(facts.mode):
                waiting.append(path)
    return Inventory(entries, taken)
