"""Writes a file's next version aside, with the owner and permissions that git knows nothing of."""

import os
import stat
import sys
from contextlib import suppress

from culprit_mcp.trees.objects import EXECUTABLE, LINK


class OwnerNotKept(Exception):
    """Only root can make a file that belongs to somebody else."""


def write_draft(draft: str, mode: str, content: bytes, model: str | None, folder: str) -> None:
    """It gets the owner and permissions of `model`, the file that it replaces, or else of a new file in `folder`."""
    if mode == LINK:
        os.symlink(os.fsdecode(content), draft)
    else:
        permissions = 0o777 if mode == EXECUTABLE else 0o666
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions), "wb") as file:
            file.write(content)
    if not model:
        with suppress(OSError):
            _give(draft, *owner_within(folder))
        return
    status = os.lstat(model)
    try:
        _give(draft, status.st_uid, status.st_gid)
    except PermissionError:
        # A file moved here from macOS's /tmp has a group that its owner is not in, and that grants nothing.
        group_matters = (status.st_mode >> 3) & 0o7 != status.st_mode & 0o7
        if group_matters or status.st_uid != os.geteuid():
            raise OwnerNotKept from None
    if mode != LINK and stat.S_ISREG(status.st_mode):
        _copy_attributes(model, draft)
        wanted = _permissions(stat.S_IMODE(status.st_mode), executable=mode == EXECUTABLE)
        if wanted != stat.S_IMODE(os.stat(draft).st_mode):  # Some file systems refuse every chmod.
            os.chmod(draft, wanted)


def owner_within(folder: str) -> tuple[int, int]:
    """Whose a new file in `folder` is. Root makes it for the folder's owner."""
    status = os.stat(folder)
    if not os.geteuid():
        return status.st_uid, status.st_gid
    inherits_group = status.st_mode & stat.S_ISGID or sys.platform == "darwin"
    return os.geteuid(), status.st_gid if inherits_group else os.getegid()


def flush(draft: str) -> None:
    """Wait for the disk, or a power cut could leave an empty file in the place of the user's."""
    if not os.path.islink(draft):
        with open(draft, "rb") as file:
            os.fsync(file.fileno())


def _give(path: str, owner: int, group: int) -> None:
    status = os.lstat(path)
    if (status.st_uid, status.st_gid) != (owner, group):
        os.lchown(path, owner, group)


def _copy_attributes(model: str, draft: str) -> None:
    """Access control lists are among them. Python reads them only on Linux."""
    if sys.platform == "linux":
        with suppress(OSError):
            for name in os.listxattr(model):
                with suppress(OSError):
                    os.setxattr(draft, name, os.getxattr(model, name))


def _permissions(present: int, *, executable: bool) -> int:
    if bool(present & stat.S_IXUSR) == executable:
        return present
    if executable:
        return present | (present & 0o444) >> 2  # Whoever may read it.
    return present & ~0o111
