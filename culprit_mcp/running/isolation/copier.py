"""Private copies of live folders. A run can install into them or wreck them, and the user's own stay as they are."""

import errno
import os
import re
import stat
from collections.abc import Container, Iterator
from contextlib import contextmanager

from culprit_mcp.running.isolation.bytecode import remove_bytecode
from culprit_mcp.running.isolation.cloning import clone_or_copy, create
from culprit_mcp.running.isolation.compose import ComposeProject
from culprit_mcp.running.isolation.link_targets import LinkTargets
from culprit_mcp.running.isolation.path_map import PathMap
from culprit_mcp.running.supplies.kinds import is_copied
from culprit_mcp.trees.objects import place_holding
from culprit_mcp.workspace.scratch import remove
from shadow.secret_files import is_secret_content, is_secret_file

_LARGEST_REWRITTEN = 256 << 10  # Bytes. A larger file is seldom a script or a setting, and is cloned unread.
# These are rewritten at any size, since tools write to the paths that they find in them.
_ALWAYS_REWRITTEN = re.compile(r"(?:\.dist-info/RECORD|/Makefile\d?|/CMakeCache\.txt|\.ninja|\.c?make|\.mk)$")
_LIBRARIES = re.compile(r"/(?:site-packages|node_modules|vendor)/")
_SOURCE_ENDINGS = (
    ".py",
    ".pyi",
    ".pyc",
    ".js",
    ".jsx",
    ".cjs",
    ".mjs",
    ".ts",
    ".tsx",
    ".cts",
    ".mts",
    ".go",
    ".rb",
    ".php",
)
_EDITABLE_FINDER = re.compile(r"/site-packages/(?:_[^/]*|[^/]*editable[^/]*)\.py$")
_INSTALLER_SETTINGS = ("pip.conf", "uv.toml", ".condarc")  # They may hold the password of an index.
# A file has gone or is private, or its path is too long for the copy's deeper folder.
_HARMLESS_ERRORS = {errno.ENOENT, errno.EACCES, errno.EPERM, errno.EEXIST, errno.ENOTDIR, errno.ENAMETOOLONG}
# Python takes bytecode as valid if its source has the same time, in whole seconds. So a rewritten file is dated back.
_BACKDATING_NS = 2 * 10**9


class Copier:
    """Copies live files and folders, and turns the paths and links in them towards the stand-ins."""

    def __init__(
        self, paths: PathMap, link_targets: LinkTargets, compose: ComposeProject, dependencies: Container[str]
    ) -> None:
        """`dependencies` are the live folders whose copies may move, and last longer than this worker."""
        self.paths = paths
        self.unfit_to_keep: set[str] = set()  # The copies that hold a secret, or a path of this worker's.
        self._link_targets = link_targets
        self._compose = compose
        self._dependencies = dependencies
        self._copied_targets: set[str] = set()

    def copy(self, source: str, target: str) -> None:
        """Fill in what `target` lacks. What it has already is the state's own, and wins."""
        waiting = [(source, target)]
        while waiting:
            source, target = waiting.pop()
            with _unless_harmless():
                if self._copy_entry(source, target):
                    waiting += [(f"{source}/{name}", f"{target}/{name}") for name in _names_to_copy(source)]

    def copy_listed(self, source: str, target: str, names: list[str]) -> None:
        """Copy those entries of an inventory of `source`, each without what it may hold."""
        for name in names:
            with _unless_harmless():
                self._copy_entry(source + name, target + name)

    def restore(self, source: str, target: str) -> None:
        """Take back what a run did to `target` itself. For a folder, that is only which names it holds."""
        if is_real_folder(source) and is_real_folder(target):
            self._restore_names(source, target)
            return
        remove(target)
        remove_bytecode(target)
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
            remove_bytecode(f"{target}/{name}")
        for name in wanted - present:
            self.copy(f"{source}/{name}", f"{target}/{name}")

    def _copy_entry(self, source: str, target: str) -> bool:
        """Returns whether it is a folder."""
        status = os.lstat(source)
        if stat.S_ISDIR(status.st_mode) and not os.path.islink(target):
            os.makedirs(target, exist_ok=True)
            return True
        if stat.S_ISLNK(status.st_mode):
            self._copy_link(source, target)
        elif stat.S_ISREG(status.st_mode):
            self._copy_file(source, target, status)
        return False

    def _copy_link(self, source: str, target: str) -> None:
        written = os.readlink(source)
        folder = place_holding(os.path.dirname(source), self._dependencies)
        is_plain = not os.path.isabs(written) and os.path.normpath(written) == written
        # A link that climbs out of the folder depends on that folder's name, even if it comes back.
        if folder and is_plain and written.split("/").count("..") < source.removeprefix(folder).count("/"):
            os.symlink(written, target)
        else:
            self.unfit_to_keep.add(target)
            os.symlink(self.link_target(source, written), target)

    def _copy_file(self, source: str, target: str, status: os.stat_result) -> None:
        name = os.path.basename(source)
        if not may_name_the_project(source) and not name.startswith(".env"):
            clone_or_copy(source, target, status)
            return
        if is_secret_file(os.fsencode(source)) or name in _INSTALLER_SETTINGS:
            self.unfit_to_keep.add(target)
        if status.st_size > _LARGEST_REWRITTEN and not _ALWAYS_REWRITTEN.search(source):
            clone_or_copy(source, target, status)
            return
        with open(source, "rb", buffering=0) as file:
            original = file.read()
        content = self.paths.translate_file(original)
        if name.startswith(".env"):
            content = self._compose.renamed(content)
        if content != original or is_secret_content(original):
            self.unfit_to_keep.add(target)
        if content == original:
            clone_or_copy(source, target, status)
            return
        with open(create(target, status), "wb") as copy:
            copy.write(content)
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns - _BACKDATING_NS))


@contextmanager
def _unless_harmless() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _HARMLESS_ERRORS:
            raise


def is_real_folder(path: str) -> bool:
    """A folder, and no link to one."""
    return os.path.isdir(path) and not os.path.islink(path)


def _names_to_copy(folder: str) -> list[str]:
    return [name for name in os.listdir(folder) if is_copied(folder, name)]


def may_name_the_project(path: str) -> bool:
    """With the project at /app, the string "/app" in a library's source means something else, and must stay.

    All else is rewritten, metadata above all: an installer deletes the absolute paths that it finds in a RECORD.
    """
    is_library_source = path.endswith(_SOURCE_ENDINGS) and _LIBRARIES.search(path)
    return not is_library_source or bool(_EDITABLE_FINDER.search(path))
