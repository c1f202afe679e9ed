"""Private copies of live folders. A run can install into them or wreck them, and the user's own stay as they are."""

import errno
import os
import re
import stat

from culprit_mcp.running.isolation.cloning import clone_or_copy
from culprit_mcp.running.isolation.compose import ComposeProject
from culprit_mcp.running.isolation.link_targets import LinkTargets
from culprit_mcp.running.isolation.path_map import PathMap
from culprit_mcp.running.supplies.kinds import is_cache
from culprit_mcp.workspace.scratch import remove

_LARGEST_REWRITTEN = 256 << 10  # Bytes. A larger file is seldom a script or a setting, and is cloned unread.
# These are rewritten at any size, since tools write to the paths that they find in them.
_ALWAYS_REWRITTEN = re.compile(r"(?:\.dist-info/RECORD|/Makefile\d?|/CMakeCache\.txt|\.ninja|\.c?make|\.mk)$")
_LIBRARY_SOURCE = re.compile(r"/(?:site-packages|node_modules|vendor)/(?:.*/)?[^/]*\.(?:pyi?|[cm]?[jt]sx?|go|rb|php)$")
_EDITABLE_FINDER = re.compile(r"/site-packages/(?:_[^/]*|[^/]*editable[^/]*)\.py$")
# A file has gone or is private, or its path is too long for the copy's deeper folder.
_HARMLESS_ERRORS = {errno.ENOENT, errno.EACCES, errno.EPERM, errno.EEXIST, errno.ENOTDIR, errno.ENAMETOOLONG}
# Python takes bytecode as valid if its source has the same time, in whole seconds. So a rewritten file is dated back.
_BACKDATING_NS = 2 * 10**9


class Copier:
    """Copies live files and folders, and turns the paths and links in them towards the stand-ins."""

    def __init__(self, paths: PathMap, link_targets: LinkTargets, compose: ComposeProject) -> None:
        self.paths = paths
        self._link_targets = link_targets
        self._compose = compose
        self._copied_targets: set[str] = set()

    def copy(self, source: str, target: str) -> None:
        """Fill in what `target` lacks. What it has already is the state's own, and wins."""
        waiting = [(source, target)]
        while waiting:
            source, target = waiting.pop()
            try:
                names = self._copy_entry(source, target)
            except OSError as error:
                if error.errno in _HARMLESS_ERRORS:
                    continue
                raise
            waiting += [(f"{source}/{name}", f"{target}/{name}") for name in names]

    def restore(self, source: str, target: str) -> None:
        """Take back what a run did to `target` itself. For a folder, that is only which names it holds."""
        if is_real_folder(source) and is_real_folder(target):
            self._restore_names(source, target)
            return
        remove(target)
        if target.endswith(".py"):  # Two states can write one file within a second, which bytecode would not notice.
            remove(f"{os.path.dirname(target)}/__pycache__")
        self.copy(source, target)

    def link_target(self, live_link: str, written: str) -> str:
        """Where a copy of `live_link`, which points at `written`, must point. That place is copied if need be."""
        target = os.path.normpath(os.path.join(os.path.dirname(live_link), written))
        stand_in = self._link_targets.stand_in(target)
        if stand_in in self._link_targets.copies and stand_in not in self._copied_targets:
            self._copied_targets.add(stand_in)
            self.copy(self._link_targets.copies[stand_in], stand_in)
        return stand_in

    def _restore_names(self, source: str, target: str) -> None:
        os.chmod(target, stat.S_IRWXU)
        wanted = set(_names_to_copy(source))
        present = set(os.listdir(target))
        for name in present - wanted - {"__pycache__"}:
            remove(f"{target}/{name}")
        for name in wanted - present:
            self.copy(f"{source}/{name}", f"{target}/{name}")

    def _copy_entry(self, source: str, target: str) -> list[str]:
        """Returns the names in it, if it is a folder."""
        status = os.lstat(source)
        if stat.S_ISDIR(status.st_mode) and not os.path.islink(target):
            os.makedirs(target, exist_ok=True)
            return _names_to_copy(source)
        if stat.S_ISLNK(status.st_mode):
            os.symlink(self.link_target(source, os.readlink(source)), target)
        elif stat.S_ISREG(status.st_mode) and not os.path.lexists(target):
            self._copy_file(source, target, status)
        return []

    def _copy_file(self, source: str, target: str, status: os.stat_result) -> None:
        if status.st_size > _LARGEST_REWRITTEN and not _ALWAYS_REWRITTEN.search(source):
            clone_or_copy(source, target)
            return
        with open(source, "rb") as file:
            original = file.read()
        content = original
        if _may_name_the_project(source):
            content = self.paths.translate_file(content)
        if os.path.basename(source).startswith(".env"):
            content = self._compose.renamed(content)
        # The mode is set from the start, since the file may be a secret.
        descriptor = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, stat.S_IMODE(status.st_mode))
        with open(descriptor, "wb") as copy:
            copy.write(content)
        written = status.st_mtime_ns
        if content != original:
            written -= _BACKDATING_NS
        os.utime(target, ns=(status.st_atime_ns, written))


def is_real_folder(path: str) -> bool:
    """A folder, and no link to one."""
    return os.path.isdir(path) and not os.path.islink(path)


def _names_to_copy(folder: str) -> list[str]:
    # A `.git` file points back into the user's repository.
    return [name for name in os.listdir(folder) if name != ".git" and not is_cache(folder, name)]


def _may_name_the_project(path: str) -> bool:
    """With the project at /app, the string "/app" in a library's source means something else, and must stay.

    All else is rewritten, metadata above all: an installer deletes the absolute paths that it finds in a RECORD.
    """
    return not _LIBRARY_SOURCE.search(path) or bool(_EDITABLE_FINDER.search(path))
