"""Copies a large file quickly.

Where the disk can, the two files share their blocks until one is written. A hard link would be as quick, but a write to
it would change the user's file too.
"""

import ctypes
import fcntl
import os
import shutil
import sys
from contextlib import suppress

_FICLONE = 0x40049409  # Linux's ioctl, which Python names from 3.12 on.


def clone_or_copy(source: str, target: str) -> None:
    if not _clone(source, target):
        shutil.copyfile(source, target)
    shutil.copystat(source, target)


def _clone(source: str, target: str) -> bool:
    """Returns whether the disk could."""
    if sys.platform == "darwin":
        return bool(ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0) == 0)
    with suppress(OSError), open(source, "rb") as original, open(target, "wb") as copy:
        fcntl.ioctl(copy, _FICLONE, original.fileno())
        return True
    return False
