"""What an install has left in the copy, and whether the next state would get the same from it."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from culprit_mcp.histories.testfiles import is_test_path
from culprit_mcp.running.isolation.bytecode import source_of
from culprit_mcp.running.isolation.copier import is_real_folder
from culprit_mcp.running.supplies.inventory import take_inventory
from culprit_mcp.running.warm.install_commands import Install
from culprit_mcp.running.warm.step import Step
from culprit_mcp.trees.objects import FileChange, Objects, place_holding
from culprit_mcp.workspace.scratch import remove

_PLACE = re.compile(r"(?s).*?/(?:node_modules|\.venv|[^/]*\.egg-info)(?=/|$)")
# What an install may write elsewhere without mattering to a run.
_BY_PRODUCT = re.compile(r"(?:\.lock|-lock\.(?:json|yaml)|\.pyc|/install-state\.gz)$|/\.husky/")
_NODE_INSTALLER = re.compile(r"\b(?:p?npm|yarn|bun)\b")
_NODE_MANIFESTS = ("package.json", "pnpm-workspace.yaml")
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
# In those manifests, the signs that an install runs the project's code, compiles it or copies it.
_NODE_DOUBTS = re.compile(
    rb'"(?:(?:pre|post)?(?:install|prepare)|prepublish)"\s*:\s*"(?!(?:husky(?: install)?|patch-package)")'
    rb'|"file:|inject|gyp'
)
_PYTHON_DOUBTS = re.compile(
    rb"(?im)ext[_-]modules|cmdclass|\.hooks|backend-path|maturin|scikit.build|mesonpy|cython|mypyc|setuptools.rust"
    rb"|cffi_modules|[_.-](?:scm|vcs)\b|\"scm\"|version(?:eer|ing)|\bpbr\b|force-include|shared-(?:data|scripts)"
    rb"|data.files|script-files|(?<![\w-])scripts\s*=|poetry\.build|^build\s*="
)
_MAY_HOLD_THE_VERSION = re.compile(r"(?:^|/)(?:__\w+__|[^/]*version[^/]*)\.py$")


class Installation:
    """The result of `install`, which has just touched those paths. It lies in `places`, which are folders."""

    def __init__(
        self, install: Install, touched: list[str], root: Path, folders: Collection[str], objects: Objects, tree: str
    ) -> None:
        """`folders` are the known places for dependencies."""
        self.install = install
        self.touched = touched
        self.places: set[str] = set()
        self.touched_elsewhere = []
        for path in touched:
            inner = _PLACE.match(path.removeprefix(str(root))) if path.startswith(f"{root}/") else None
            if place := place_holding(path, folders) or (inner and f"{root}{inner[0]}"):
                self.places.add(place)
            else:
                self.touched_elsewhere.append(path)
        # All else is put right for the next state, and so is a folder of dependencies that it has removed.
        matters = [path for path in self.touched_elsewhere if not is_real_folder(path) and not _BY_PRODUCT.search(path)]
        self._is_contained = not matters and all(map(os.path.lexists, folders))

        origins = b"".join(_local_origins(touched))
        self._has_python_project = bool(origins)
        self._is_doubtful = origins.count(b"file:") > origins.count(b'"editable":true')
        self._manifests = b""
        if _NODE_INSTALLER.search(install.command):
            self._read_manifests(objects, tree, (*_NODE_MANIFESTS, "binding.gyp"), _NODE_DOUBTS)
        if self._has_python_project:
            self._read_manifests(objects, tree, _PYTHON_MANIFESTS, _PYTHON_DOUBTS)

        self._names: defaultdict[str, set[str]] = defaultdict(set)  # For each folder in the places, what it held.
        for place in self.places:
            self._names[place] = set()
            for name, status in take_inventory(place, of_everything=True).entries.items():
                folder, _, last = (place + name).rpartition("/")
                self._names[folder].add(last)
                if stat.S_ISDIR(status.st_mode):
                    self._names[place + name] = set()

    def serves(self, step: Step) -> bool:
        """Whether installing again after `step` would give the same."""
        if not self._is_contained or not step.changes_only_code:
            return False
        if self._is_doubtful:
            return not step.changes
        return not any(map(self._depends_on, step.changes))

    def clean(self, touched: list[str]) -> bool:
        """Remove what later runs have added. Returns False if they did more, so that it must be made again."""
        added = []
        for path in touched:
            if not place_holding(path, self.places) or self._is_bytecode(path):
                continue
            if path in self._names:
                if not _still_holds(path, self._names[path]):
                    return False
            elif self._held(path):
                return False
            else:
                added.append(path)
        for path in added:
            remove(path)
        return all(map(is_real_folder, self.places))

    def _read_manifests(self, objects: Objects, tree: str, names: Collection[str], doubts: re.Pattern[bytes]) -> None:
        found = {path: entry.oid for path, entry in objects.entries(tree).items() if os.path.basename(path) in names}
        text = b"\n".join([*map(os.fsencode, found), *objects.read_many(set(found.values())).values()])
        self._manifests += text
        self._is_doubtful |= bool(doubts.search(text))

    def _depends_on(self, change: FileChange) -> bool:
        is_named = os.fsencode(os.path.basename(change.path)) in self._manifests
        if not self._has_python_project:
            return is_named and not change.is_edit_in_place  # A package's program is linked only if it exists.
        if is_test_path(change.path):
            return False
        return is_named or not change.is_edit_in_place or bool(_MAY_HOLD_THE_VERSION.search(change.path))

    def _held(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return name in self._names.get(folder, ())

    def _is_bytecode(self, path: str) -> bool:
        """Of a file that was installed."""
        if path.endswith("/__pycache__"):
            return is_real_folder(path)
        return self._held(source_of(path) or "")


def _local_origins(touched: list[str]) -> list[bytes]:
    """For each Python package that was installed from a local path, the note that says so, without spaces."""
    origins = []
    for path in touched:
        if path.endswith(".egg-link"):
            origins.append(b'file: "editable":true')
        elif path.endswith(".dist-info/direct_url.json"):
            with suppress(OSError):
                origin = Path(path).read_bytes().replace(b" ", b"")
                if b'"dir_info"' in origin:
                    origins.append(origin)
    return origins


def _still_holds(folder: str, names: set[str]) -> bool:
    try:
        return is_real_folder(folder) and names <= set(os.listdir(folder))
    except OSError:
        return False
