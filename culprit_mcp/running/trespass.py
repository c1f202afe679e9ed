"""Notices a run that reaches the live project although every known way there was turned to the copy.

Only what the run's own processes do counts, so nothing that the agent, an editor or a watcher does can stop a search.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from culprit_mcp.running.process import Family
from culprit_mcp.running.supplies import Supplies
from culprit_mcp.trees.objects import is_within

READ, WROTE, ENTERED, INSTALLED = "read", "wrote", "entered", "installed"


@dataclass(frozen=True)
class Trespass:
    act: str  # One of the four above.
    path: str  # From the root; but absolute for the environment of INSTALLED.
    program: str


class Lookout:
    """Python reports on itself, through sitecustomize.py. Of other programs, the folder and open files are sampled."""

    def __init__(self, supplies: Supplies, private: Path) -> None:
        self._root, self._reports = supplies.root, private / "trespasses"
        self._shared = {".git", *supplies.linked}  # The copy's repository borrows the user's objects.
        self._seen: dict[Trespass, None] = {}
        self.variables = {
            "CULPRIT_REPORTS": str(self._reports),
            "CULPRIT_SHARED": "\n".join(os.path.realpath(f"{self._root}/{path}") for path in sorted(self._shared)),
        }

    def sees_harm(self, family: Family) -> bool:
        """Take a look. A read alone may be harmless, which only the history can tell."""
        for process in family.members():
            with suppress(psutil.Error, OSError):
                self._seen |= dict.fromkeys(self._sample(process))
        return any(trespass.act != READ for trespass in [*self._seen, *self._reported()])

    def collect(self) -> list[Trespass]:
        """All that was noticed since the last call."""
        found = list(dict.fromkeys([*self._reported(), *self._seen]))
        self._seen = {}
        self._reports.unlink(missing_ok=True)
        return found

    def _sample(self, process: psutil.Process) -> Iterator[Trespass]:
        uses = [(ENTERED, process.cwd())]
        # Only Linux tells how a file was opened.
        uses += [(READ if getattr(file, "mode", "r") == "r" else WROTE, file.path) for file in process.open_files()]
        for act, path in uses:
            if self._root and f"{path}/".startswith(f"{self._root}/"):
                inner = os.path.relpath(path, self._root)
                if not is_within(inner, self._shared) and "__pycache__" not in inner:
                    yield Trespass(act, inner, " ".join(process.cmdline()))

    def _reported(self) -> list[Trespass]:
        try:
            fields = os.fsdecode(self._reports.read_bytes()).split("\0")
        except FileNotFoundError:
            return []
        return [Trespass(*fields[start : start + 3]) for start in range(0, len(fields) - 3, 3)]
