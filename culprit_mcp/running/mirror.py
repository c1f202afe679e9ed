"""Private copies of live folders. A run can install into them or wreck them, and the user's own stay as they are."""

import errno
import os
import re
import stat

from culprit_mcp.running.cloning import clone_or_copy
from culprit_mcp.running.compose import ComposeProject
from culprit_mcp.running.outward import Outward
from culprit_mcp.running.relocation import Relocation
from culprit_mcp.running.supplies import is_cache
from culprit_mcp.workspace.scratch import remove

_REWRITTEN_UP_TO = 256 << 10
# Tools write to the paths that they find in these.
_ALWAYS_REWRITTEN = re.compile(r"(?:\.dist-info/RECORD|/Makefile\d?|/CMakeCache\.txt|\.ninja|\.c?make|\.mk)$")
# With the project at /app, the string "/app" in a library's source means something else, and must stay. All else is
# rewritten, metadata above all: an installer deletes the absolute paths that it finds in a RECORD.
_LIBRARY_SOURCE = re.compile(r"/(?:site-packages|node_modules|vendor)/(?:.*/)?[^/]*\.(?:pyi?|[cm]?[jt]sx?|go|rb|php)$")
_EDITABLE_FINDER = re.compile(r"/site-packages/(?:_[^/]*|[^/]*editable[^/]*)\.py$")
# A file has gone or is private, or its path is too long for the copy's deeper folder.
_PASSED_OVER = {errno.ENOENT, errno.EACCES, errno.EPERM, errno.EEXIST, errno.ENOTDIR, errno.ENAMETOOLONG}


def _may_point_home(path: str) -> bool:
    return not _LIBRARY_SOURCE.search(path) or bool(_EDITABLE_FINDER.search(path))


class Mirror:
    def __init__(self, relocation: Relocation, outward: Outward, compose: ComposeProject) -> None:
        self.relocation, self._outward, self._compose = relocation, outward, compose
        self._filled: set[str] = set()  # Of the outward copies.

    def copy(self, source: str, target: str) -> None:
        """Fill in what `target` lacks. What it has already is the state's own, and wins."""
        waiting = [(source, target)]
        while waiting:
            source, target = waiting.pop()
            try:
                waiting += [(f"{source}/{name}", f"{target}/{name}") for name in self._copy_entry(source, target)]
            except OSError as error:
                if error.errno not in _PASSED_OVER:
                    raise

    def restore(self, source: str, target: str) -> None:
        """Take back what a run did to `target` itself. Changes further down are restored on their own."""
        if os.path.islink(target) or os.path.islink(source) or not (os.path.isdir(source) and os.path.isdir(target)):
            remove(target)
            if target.endswith(".py"):  # Bytecode goes by whole seconds, in which two states can write one file.
                remove(f"{os.path.dirname(target)}/__pycache__")
            self.copy(source, target)
            return
        os.chmod(target, stat.S_IRWXU)
        wanted, present = set(self._names(source)), set(os.listdir(target))
        for name in present - wanted - {"__pycache__"}:
            remove(f"{target}/{name}")
        for name in wanted - present:
            self.copy(f"{source}/{name}", f"{target}/{name}")

    def link_target(self, live_link: str, written: str) -> str:
        """Where a copy of the link must point: at the stand-in of a live place, or else at the same place."""
        destination = os.path.normpath(os.path.join(os.path.dirname(live_link), written))
        stand_in = self._outward.stand_in(destination)
        if stand_in in self._outward.copies and stand_in not in self._filled:
            self._filled.add(stand_in)
            self.copy(self._outward.copies[stand_in], stand_in)
        return stand_in

    def _copy_entry(self, source: str, target: str) -> list[str]:
        """Returns the names in it, if it is a folder."""
        status = os.lstat(source)
        if stat.S_ISDIR(status.st_mode) and not os.path.islink(target):
            os.makedirs(target, exist_ok=True)
            return self._names(source)
        if stat.S_ISLNK(status.st_mode):
            os.symlink(self.link_target(source, os.readlink(source)), target)
        elif stat.S_ISREG(status.st_mode) and not os.path.lexists(target):
            self._copy_file(source, target, status)
        return []

    def _names(self, folder: str) -> list[str]:
        # A `.git` file points back into the user's repository.
        return [name for name in os.listdir(folder) if name != ".git" and not is_cache(folder, name)]

    def _copy_file(self, source: str, target: str, status: os.stat_result) -> None:
        if status.st_size > _REWRITTEN_UP_TO and not _ALWAYS_REWRITTEN.search(source):
            clone_or_copy(source, target)
            return
        with open(source, "rb") as file:
            original = file.read()
        content = self.relocation.content(original) if _may_point_home(source) else original
        if os.path.basename(source).startswith(".env"):
            content = self._compose.renamed(content)
        with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, stat.S_IMODE(status.st_mode)), "wb") as copy:
            copy.write(content)
        # Bytecode is valid only for its source's time, and a rewritten source must not match its old bytecode.
        written = status.st_mtime_ns if content == original else status.st_mtime_ns - 2 * 10**9
        os.utime(target, ns=(status.st_atime_ns, written))
