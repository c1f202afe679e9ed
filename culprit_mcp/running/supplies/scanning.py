"""Lists and measures live folders. What cannot be read is passed over, since the user may be at work in them."""

import hashlib
import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from culprit_mcp.running.supplies.kinds import is_cache, is_dependency

# Each worker makes its own copy, so these bound the disk and the time that it takes. Dependencies have no limit.
_MAX_BYTES = 2 << 30
_MAX_FILES = 50_000
_STAMP_BYTES = 16


class FolderStats(NamedTuple):
    """What a folder holds, or a single file."""

    size: int  # Bytes.
    files: int
    stamp: bytes  # Changes when any file does.
    written: float  # When the newest file was written.


def entries_of(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []


def files_below(top: str) -> Iterator[tuple[str, os.stat_result]]:
    """All that is no folder, at or below `top`. Caches are left out, and links are not followed."""
    waiting = [top]
    while waiting:
        path = waiting.pop()
        try:
            status = os.lstat(path)
            names = os.listdir(path) if stat.S_ISDIR(status.st_mode) else None
        except OSError:
            continue
        if names is None:
            yield path, status
        else:
            waiting += [f"{path}/{name}" for name in names if name != "__pycache__" and not is_cache(path, name)]


def measure(path: str) -> FolderStats:
    """It stops once the limits are passed."""
    size = 0
    files = 0
    stamp = 0
    written = 0.0
    for name, status in files_below(path):
        size += status.st_size
        files += 1
        written = max(written, status.st_mtime)
        facts = os.fsencode(f"{name} {status.st_size} {status.st_mtime_ns}")
        # With exclusive or, the order in which the disk lists the files does not matter.
        stamp ^= int.from_bytes(hashlib.blake2b(facts, digest_size=_STAMP_BYTES).digest())
        if not fits_limits(size, files):
            break
    return FolderStats(size, files, stamp.to_bytes(_STAMP_BYTES), written)


def fits_limits(size: int, files: int) -> bool:
    return size <= _MAX_BYTES and files <= _MAX_FILES


def is_small_enough(path: str) -> bool:
    stats = measure(path)
    return fits_limits(stats.size, stats.files)


def can_be_copied(path: str) -> bool:
    return is_dependency(path) or is_small_enough(path)
