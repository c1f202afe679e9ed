"""Symbolic links that lead from the copy to the user's files elsewhere. A run would write through them."""

import os
import re
from contextlib import suppress
from pathlib import Path

from culprit_mcp.running.relocation import Relocation
from culprit_mcp.running.supplies import can_be_copied
from culprit_mcp.workspace.scratch import remove

_SYSTEM = re.compile(r"(?:/private)?/(?:bin|dev|etc|lib\w*|nix|proc|run|sbin|sys|usr(?!/src)|var/run|System)(?:/|$)")
_INTERPRETER = re.compile(r"/bin/(?:python|pypy)[^/]*$")  # An environment finds its base by this link.
_MAX_NEIGHBOURS = 1000


class Outward:
    """What such a link leads to gets a copy in `folder`, under its whole path."""

    def __init__(self, relocation: Relocation, folder: Path, shared: list[str]) -> None:
        self._relocation, self.folder = relocation, folder
        self._shared = [os.path.realpath(path) for path in shared]
        self._stand_ins: dict[str, str] = {}
        self.copies: dict[str, str] = {}  # Of each, its source.

    def stand_in(self, destination: str) -> str:
        """Where a link to the live `destination` must lead. A new entry in `copies` is still to be filled."""
        if (moved := self._relocation.text(destination)) != destination:
            return moved
        if destination not in self._stand_ins:
            self._stand_ins[destination] = self._choose(destination)
        return self._stand_ins[destination]

    def _choose(self, destination: str) -> str:
        real = os.path.realpath(destination)
        if _INTERPRETER.search(destination):
            return destination
        if (moved := self._relocation.text(real)) != real:
            return moved
        copy = f"{self.folder}{real}"
        if any(f"{self.folder}{place}" in self.copies for place in (real, *Path(real).parents)):
            return copy
        if not self._is_at_risk(real):
            return destination
        self._make_room(Path(real))
        self.copies[copy] = real
        return copy

    def _is_at_risk(self, real: str) -> bool:
        if _SYSTEM.match(real) or any(Path(real).is_relative_to(shared) for shared in self._shared):
            return False
        if any(Path(place).is_relative_to(real) for place in (*self._relocation.places, str(self.folder))):
            return False  # It holds the project, or the copy.
        if not os.path.exists(real):
            return os.access(os.path.dirname(real), os.W_OK)
        return (os.path.isfile(real) or os.path.isdir(real)) and os.access(real, os.W_OK) and can_be_copied(real)

    def _make_room(self, real: Path) -> None:
        """What lies around it is linked, for code that looks beside itself, as Node does for packages."""
        for live in reversed(real.parents):
            own = self.folder / live.relative_to("/")
            if own.is_symlink():
                own.unlink()
            if not own.exists():
                own.mkdir()
                with suppress(OSError):
                    names = os.listdir(live)
                    for name in set(names) - {".git"} if len(names) <= _MAX_NEIGHBOURS else ():
                        (own / name).symlink_to(self._relocation.text(str(live / name)))
        remove(self.folder / real.relative_to("/"))  # A link, or the folders around an earlier copy.
