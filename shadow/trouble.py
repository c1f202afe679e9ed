"""Puts the failures of Python, git and SQLite in one sentence. A full disk or a very deep folder is no damage."""

import errno
import os
import re
import resource
import sqlite3
from collections.abc import Iterable
from contextlib import suppress

from shadow.errors import FULL_DISK, GitError, UserError

_TOO_DEEP = "A folder or a file's content is nested too deeply to work with; move it out of the project or flatten it."
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_GIT_HAS_NO_ROOM = r"No space left|Out of diskspace|[Qq]uota exceeded|File too large|[Ff]ile size limit"
_GIT_COULD_NOT_WRITE = r"(?i)(?:unable to|could not|couldn't|cannot|failed to) (?:write|create|flush|close)|write error"
# With less than this free, a write that failed without a reason is put down to the disk.
_FEW_BYTES = 1 << 20
_FEW_INODES = 10


def as_user_error(error: BaseException, folder: str = ".") -> UserError | None:
    """The error in words for the user. None for a UserError, and for an error that is our own fault.

    `folder` is on the disk that was written to.
    """
    if isinstance(error, BaseExceptionGroup):
        return _first_user_error(error.exceptions, folder)
    if limit := limit_reached(error, folder):
        return limit
    if isinstance(error, GitError | sqlite3.DatabaseError):
        return UserError(f"The history cannot be read ({error}); if the store is damaged, `culprit-mcp gc` mends it.")
    if isinstance(error, OSError):
        return UserError(
            f"{error.filename or 'A file'} cannot be used ({error.strerror or error}); "
            "check its permissions and the free disk space."
        )
    return None


def _first_user_error(errors: Iterable[BaseException], folder: str) -> UserError | None:
    for error in errors:
        if isinstance(error, UserError):
            return error
        if explained := as_user_error(error, folder):
            return explained
    return None


def limit_reached(error: BaseException, folder: str) -> UserError | None:
    """The error in words for the user, if its cause is a limit of the system's."""
    if is_out_of_space(error, folder):
        return UserError(FULL_DISK)
    if isinstance(error, RecursionError) or (isinstance(error, GitError) and "maximum allowed" in str(error)):
        return UserError(_TOO_DEEP)
    if isinstance(error, OSError | GitError) and os.strerror(errno.ENAMETOOLONG) in str(error):
        return UserError("A path is too long for this system; shorten it, or move that folder out of the project.")
    return None


def is_out_of_space(error: BaseException, folder: str) -> bool:
    if isinstance(error, OSError):  # A copy of a whole folder gives its errors only as text.
        return error.errno in _NO_ROOM or (error.errno is None and os.strerror(errno.ENOSPC) in str(error))
    if isinstance(error, GitError):
        if re.search(_GIT_HAS_NO_ROOM, str(error)):
            return True
        # Git often leaves the reason out, and frees what it had written before we can look.
        return bool(re.search(_GIT_COULD_NOT_WRITE, str(error))) and _has_little_room(folder)
    if isinstance(error, sqlite3.Error):
        name = getattr(error, "sqlite_errorname", "")
        if name == "SQLITE_FULL":
            return True
        return name.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN")) and _has_little_room(folder)
    return False


def _has_little_room(folder: str) -> bool:
    for place in (folder, os.environ.get("TMPDIR") or "/tmp"):
        with suppress(OSError):
            disk = os.statvfs(place)
            if disk.f_bavail * disk.f_frsize < _FEW_BYTES:
                return True
            if disk.f_files and disk.f_favail < _FEW_INODES:  # Some file systems count no inodes.
                return True
    file_size_limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
    return file_size_limit != resource.RLIM_INFINITY
