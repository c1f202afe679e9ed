"""File operations that destroy nothing, whoever else is writing at that moment."""

import ctypes
import errno
import glob
import os
import stat
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from shadow.loose import object_id

_LIBC = ctypes.CDLL(None, use_errno=True)
# From the C headers: AT_FDCWD, RENAME_EXCHANGE and RENAME_NOREPLACE; on macOS, RENAME_SWAP and RENAME_EXCL.
_FROM_CURRENT_FOLDER = -100
_EXCHANGE = 2
_NO_REPLACE = 4 if sys.platform == "darwin" else 1
_THREADS = 16  # They wait for the disk, so there may be more than there are cores.
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)  # As on network and FUSE file systems.


class DiskVersion(NamedTuple):
    """A file as it is on disk: all that somebody could change about it."""

    mode: int
    owner: int
    group: int
    blob: str  # Git's id for its content. Empty for what is neither a file nor a link.


def version_of(path: str, object_format: str) -> DiskVersion | None:
    """None when nothing is there."""
    try:
        status = os.lstat(path)
        blob = ""
        if stat.S_ISLNK(status.st_mode):
            blob = object_id("blob", os.fsencode(os.readlink(path)), object_format)
        elif stat.S_ISREG(status.st_mode):
            with open(path, "rb") as file:
                blob = object_id("blob", file.read(), object_format)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return DiskVersion(status.st_mode, status.st_uid, status.st_gid, blob)


def exchange(one: str, other: str) -> bool:
    """Swap two files at once. False if this file system cannot."""
    return _rename(one, other, _EXCHANGE)


def place(source: str, target: str) -> None:
    """Rename, but raise FileExistsError rather than replace anything."""
    if not _rename(source, target, _NO_REPLACE):
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), target)
        os.rename(source, target)


def share_a_mount(one: str, other: str) -> bool:
    """Whether a file can be renamed from one of these folders to the other."""
    absent = f"absent-{os.urandom(8).hex()}"
    try:
        os.rename(f"{one}/{absent}", f"{other}/{absent}")
    except OSError as error:
        # Two bind mounts can share a device. Linux reports the crossing before it looks for the file.
        if error.errno == errno.EXDEV:
            return False
    return os.stat(one).st_dev == os.stat(other).st_dev


def open_for_writing() -> set[str]:
    """The files that some process may yet write to. Only Linux tells."""
    paths = set()
    for descriptor in glob.iglob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            if os.lstat(descriptor).st_mode & stat.S_IWUSR:
                paths.add(os.readlink(descriptor))
    return paths


def for_each(action: Callable[[str], None], files: list[str]) -> None:
    """Call `action` on each file, in threads, since the disk serves many requests faster together."""

    def do_share(start: int) -> None:
        for file in files[start::_THREADS]:
            action(file)

    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(do_share, range(min(_THREADS, len(files)))))


def _rename(source: str, target: str, flag: int) -> bool:
    """Rename with the system's `flag`. False if the system or the file system does not support that."""
    old = os.fsencode(source)
    new = os.fsencode(target)
    if sys.platform == "darwin":
        failed = _LIBC.renamex_np(old, new, flag)
    elif hasattr(_LIBC, "renameat2"):
        failed = _LIBC.renameat2(_FROM_CURRENT_FOLDER, old, _FROM_CURRENT_FOLDER, new, flag)
    else:
        return False
    if not failed:
        return True
    number = ctypes.get_errno()
    if number in _UNSUPPORTED:
        return False
    raise OSError(number, os.strerror(number), target)
