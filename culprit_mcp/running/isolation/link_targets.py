"""Symbolic links that lead from the copy to the user's files elsewhere. A run would write through them."""

import os
import re
from contextlib import suppress
from pathlib import Path

from culprit_mcp.running.isolation.path_map import PathMap, lies_in_any
from culprit_mcp.running.supplies.scanning import can_be_copied
from culprit_mcp.workspace.scratch import remove

_SYSTEM = re.compile(
    r"(?:/private)?/(?:bin|dev(?!/shm/)|etc|lib\w*|nix|proc|run|sbin|sys|usr(?!/src)|var/run|System)(?:/|$)"
)
_INTERPRETER = re.compile(r"/bin/(?:python|pypy)[^/]*$")  # An environment finds its base by this link.
_MAX_NEIGHBOURS = 1000  # Each costs a link, so a folder with more gets none.


class LinkTargets:
    """Chooses where each link in the copy leads. A target that a run could harm gets a copy in `folder`.

    That copy lies under its whole live path: /home/me/data becomes `folder`/home/me/data. `Copier` fills it.
    """

    def __init__(self, paths: PathMap, folder: Path, shared: list[str]) -> None:
        """`shared` are the live paths that the user lets runs write to."""
        self.folder = folder
        self.copies: dict[str, str] = {}  # From each copy to its live source.
        self._paths = paths
        self._shared = [os.path.realpath(path) for path in shared]
        self._chosen: dict[str, str] = {}

    def stand_in(self, target: str) -> str:
        """Where a link to the live `target` must lead. This may add an entry to `copies`."""
        translated = self._paths.translate(target)
        if translated != target:
            return translated
        if target not in self._chosen:
            self._chosen[target] = self._choose(target)
        return self._chosen[target]

    def _choose(self, target: str) -> str:
        if _INTERPRETER.search(target):
            return target
        real = os.path.realpath(target)
        translated = self._paths.translate(real)
        if translated != real:
            return translated
        copy = f"{self.folder}{real}"
        if any(f"{self.folder}{place}" in self.copies for place in (real, *Path(real).parents)):
            return copy
        if not self._should_be_copied(real):
            return target
        self._make_room(Path(real))
        self.copies[copy] = real
        return copy

    def _should_be_copied(self, real: str) -> bool:
        if _SYSTEM.match(real) or lies_in_any(real, self._shared):
            return False
        if any(Path(place).is_relative_to(real) for place in (*self._paths.stand_ins, str(self.folder))):
            return False  # It holds the project, or the copy.
        if not os.path.exists(real):  # A run could create it.
            return os.access(os.path.dirname(real), os.W_OK)
        if not os.path.isfile(real) and not os.path.isdir(real):
            return False
        return os.access(real, os.W_OK) and can_be_copied(real)

    def _make_room(self, real: Path) -> None:
        """Make the folders above the copy of `real`."""
        for live in reversed(real.parents):
            own = self.folder / live.relative_to("/")
            if own.is_symlink():
                own.unlink()
            if not own.exists():
                own.mkdir()
                with suppress(OSError):
                    self._link_neighbours(live, own)
        remove(self.folder / real.relative_to("/"))  # A link, or the folders around an earlier copy.

    def _link_neighbours(self, live: Path, own: Path) -> None:
        """For code that looks beside itself, as Node does for packages."""
        names = os.listdir(live)
        if len(names) > _MAX_NEIGHBOURS:
            return
        for name in set(names) - {".git"}:
            (own / name).symlink_to(self._paths.translate(str(live / name)))
