"""A worker's copies of node_modules, virtual environments and the like, which last from one search to the next.

Nothing that comes from the shelf is believed. A file stays only if the live one is still the one that was copied, and
the copy has its size and time and was not changed since it was put away.
"""

import json
import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from culprit_mcp.running.environment.surroundings import Surroundings
from culprit_mcp.running.isolation.bytecode import remove_bytecode, source_of
from culprit_mcp.running.isolation.copier import Copier, is_real_folder, may_name_the_project
from culprit_mcp.running.supplies.inventory import Inventory, take_inventory, version_of
from culprit_mcp.running.worktree.watching import FolderWatch
from culprit_mcp.workspace.scratch import remove
from shadow.errors import UserError
from shadow.forgotten import forgotten_paths
from shadow.listing import MAX_DEPTH

_FILES = "files"
_NOTES = "notes.json"
_BLOCK_BYTES = 4096
_SECOND = 10**9
# A file that changed this shortly before an inventory may change again and keep its times. In nanoseconds, for a disk
# that keeps fractions of a second, and for one that does not.
_FINE_TICK = _SECOND // 50
_COARSE_TICK = 2 * _SECOND


class _Notes(NamedTuple):
    """What a parcel says of the copy in it."""

    versions: dict[str, int]  # Which live file each is a copy of.
    sealed: int  # When it was put away.


class DependencyCopies:
    """Fills a worker's folders of dependencies, from the shelf as far as possible, and puts them back there."""

    def __init__(self, surroundings: Surroundings, copier: Copier, watch: FolderWatch, private: Path) -> None:
        self._supplies = surroundings.supplies
        self._shelf = surroundings.shelf
        self._copier = copier
        self._watch = watch
        self._private = private
        self._filled: dict[str, tuple[str, Inventory]] = {}  # From each copy to its live source.

    def fill(self, source: str, copy: str) -> None:
        """Make the new folder `copy`, and have it watched."""
        live = self._supplies.inventories.get(source) or take_inventory(source)
        notes = self._take_from_shelf(source, copy)
        os.makedirs(copy, exist_ok=True)
        current = _drop_outdated(copy, live, notes) if notes else set()
        self._copier.copy_listed(source, copy, [name for name in live.entries if name not in current])
        self._filled[copy] = source, live
        caches = [name for name in current if name.endswith("/__pycache__")]
        self._watch.add(copy, [*live.folders(), *caches])

    def put_away(self, touched: list[str]) -> None:
        """`touched` is what runs have changed since the copies were last put right."""
        if not self._shelf:
            return
        try:
            forgotten = [f"{self._supplies.root}/{path}" for path in forgotten_paths(self._shelf.state_dir)]
        except UserError:  # Then it is not known what may be kept.
            return
        for copy, (source, live) in self._filled.items():
            is_too_deep = any(name.count("/") > MAX_DEPTH for name in live.folders())  # For tools that meet the shelf.
            if is_too_deep or any(Path(source).is_relative_to(path) for path in forgotten):
                continue
            private = [copy + path.removeprefix(source) for path in forgotten if path.startswith(f"{source}/")]
            with suppress(OSError):  # As on a full disk. The next search copies it anew.
                _strip(copy, live, touched, [*private, *self._copier.unfit_to_keep])
                if _is_reached_directly(copy) and is_real_folder(copy):
                    self._shelf.put(source, self._pack(copy, live), _size_on_disk(live))
        self._filled = {}

    def _take_from_shelf(self, source: str, copy: str) -> _Notes | None:
        parcel = self._new_parcel()
        if not self._shelf or not self._shelf.take(source, parcel):
            return None
        with suppress(OSError, ValueError, KeyError, TypeError):  # It is damaged.
            fields = json.loads((parcel / _NOTES).read_bytes())
            notes = _Notes(dict(fields["versions"]), (parcel / _NOTES).stat().st_mtime_ns)
            # Its files were searched for those live paths alone, and might name any other.
            if not self._copier.paths.stand_ins.keys() <= set(fields["searched_for"]):
                for name in [name for name in notes.versions if may_name_the_project(source + name)]:
                    del notes.versions[name]
            if is_real_folder(str(parcel / _FILES)):
                (parcel / _FILES).rename(copy)
                return notes
        return None

    def _pack(self, copy: str, live: Inventory) -> Path:
        parcel = self._new_parcel()
        os.rename(copy, parcel / _FILES)
        versions = {
            name: version_of(status) for name, status in live.entries.items() if _has_settled(status, live.taken)
        }
        notes = {"searched_for": list(self._copier.paths.stand_ins), "versions": versions}
        (parcel / _NOTES).write_text(json.dumps(notes))
        return parcel

    def _new_parcel(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="parcel", dir=self._private))


def _drop_outdated(copy: str, live: Inventory, notes: _Notes) -> set[str]:
    """Remove from `copy` all that is not as it is in `live`. Returns the names of the rest."""
    own = take_inventory(copy, of_everything=True).entries
    current = {""}
    others = []
    for name, status in own.items():
        if name.rpartition("/")[0] not in current:
            continue
        if _is_current(name, status, live, notes):
            current.add(name)
        else:
            others.append(name)
    for name in others:
        if name in live.entries or not _is_sound_bytecode(name, own[name], current, notes):
            remove(copy + name)
    return current


def _is_current(name: str, own: os.stat_result, live: Inventory, notes: _Notes) -> bool:
    theirs = live.entries.get(name)
    if stat.S_ISDIR(own.st_mode):
        is_wanted = stat.S_ISDIR(theirs.st_mode) if theirs else name.endswith("/__pycache__")
        return is_wanted and own.st_mode & stat.S_IRWXU == stat.S_IRWXU
    if not theirs or stat.S_IFMT(own.st_mode) != stat.S_IFMT(theirs.st_mode):
        return False
    if (
        own.st_ctime_ns > notes.sealed
        or own.st_size != theirs.st_size
        or notes.versions.get(name) != version_of(theirs)
    ):
        return False
    return own.st_mtime_ns == theirs.st_mtime_ns or stat.S_ISLNK(own.st_mode)


def _is_sound_bytecode(name: str, own: os.stat_result, current: set[str], notes: _Notes) -> bool:
    """pytest's is not, since it holds the path at which it was made."""
    return source_of(name) in current and own.st_ctime_ns <= notes.sealed and "-pytest-" not in name


def _strip(copy: str, live: Inventory, touched: list[str], unfit: list[str]) -> None:
    """Remove from `copy` what runs left there, and the `unfit` paths. The next search fills the gaps."""
    unwanted = [path for path in unfit if path.startswith(f"{copy}/")]
    for path in touched:
        if not path.startswith(f"{copy}/") or source_of(path):
            continue
        is_expected = path.removeprefix(copy) in live.entries or path.endswith("/__pycache__")
        if not (is_expected and is_real_folder(path)):
            unwanted.append(path)
    for path in unwanted:
        if _is_reached_directly(path):
            remove(path)
            remove_bytecode(path)
            if os.path.lexists(path):
                raise OSError(f"{path} cannot be removed")


def _is_reached_directly(path: str) -> bool:
    """A run may have put a link in place of a folder above it, and that link may lead to the user's files."""
    parent = os.path.dirname(path)
    return os.path.realpath(parent) == parent


def _has_settled(status: os.stat_result, now: int) -> bool:
    tick = _FINE_TICK if status.st_ctime_ns % _SECOND else _COARSE_TICK
    return status.st_ctime_ns < now - tick


def _size_on_disk(live: Inventory) -> int:
    """Each file takes whole blocks, which adds a fifth to a typical node_modules."""
    return sum(status.st_size + -status.st_size % _BLOCK_BYTES for status in live.entries.values())
