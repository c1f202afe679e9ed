"""Copies a file quickly.

Where the disk can, the two files share their blocks until one is written. A hard link would be as quick, but a write to
it would change the user's file too.
"""

import ctypes
import fcntl
import os
import stat
import sys
from functools import cache

_FICLONE = 0x40049409  # Linux's ioctl, which Python names from 3.12 on.
_CHUNK_BYTES = 128 << 10
_devices_without_clones: set[int] = set()  # Asking again for each file would add a tenth to the time.


def clone_or_copy(source: str, target: str, status: os.stat_result) -> None:
    """Make the new file `target`, with the mode and the times that `status` gives for `source`."""
    if sys.platform == "darwin" and _system().clonefile(os.fsencode(source), os.fsencode(target), 0) == 0:
        return
    original = os.open(source, os.O_RDONLY)
    try:
        copy = create(target, status)
        try:
            _fill(copy, original, status.st_dev)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(copy)
    finally:
        os.close(original)


def create(target: str, status: os.stat_result) -> int:
    """Returns a descriptor. The mode is set from the start, since the file may be a secret."""
    return os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, stat.S_IMODE(status.st_mode))


def _fill(copy: int, original: int, device: int) -> None:
    if sys.platform == "linux" and device not in _devices_without_clones:
        try:
            fcntl.ioctl(copy, _FICLONE, original)
            return
        except OSError:
            _devices_without_clones.add(device)
    while chunk := os.read(original, _CHUNK_BYTES):
        while chunk:
            chunk = chunk[os.write(copy, chunk) :]


@cache
def _system() -> ctypes.CDLL:
    return ctypes.CDLL(None)
