"""Notices a run that reaches the live project although every known way there was turned to the copy.

Only what the run's own processes do counts, so nothing that the agent, an editor or a watcher does can stop a search.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from culprit_mcp.running.process import ProcessFamily
from culprit_mcp.running.supplies.survey import Supplies
from culprit_mcp.trees.objects import is_within

# sitecustomize.py and shim.py report with these words too.
READ = "read"
WROTE = "wrote"
ENTERED = "entered"
INSTALLED = "installed"


@dataclass(frozen=True)
class Trespass:
    """One use of the live project by a run, or an attempt at one."""

    act: str  # One of the four above.
    path: str  # From the root; but absolute for the environment of INSTALLED.
    program: str


class TrespassDetector:
    """Watches one worker's runs.

    Python reports on itself, through sitecustomize.py. Of other programs, the folder and the open files are sampled.
    """

    def __init__(self, supplies: Supplies, private: Path) -> None:
        self._root = supplies.root
        self._reports = private / "trespasses"
        self._shared = {".git", *supplies.linked}  # The copy's repository borrows the user's objects.
        self._sampled: dict[Trespass, None] = {}  # A set that keeps its order.
        self.variables = {
            "CULPRIT_REPORTS": str(self._reports),
            "CULPRIT_SHARED": "\n".join(os.path.realpath(f"{self._root}/{path}") for path in sorted(self._shared)),
        }

    def sees_harm(self, processes: ProcessFamily) -> bool:
        """Take a sample. A read is no reason to stop: it matters only if the file differs between states."""
        for process in processes.members():
            with suppress(psutil.Error, OSError):
                self._sampled |= dict.fromkeys(self._sample(process))
        return any(trespass.act != READ for trespass in [*self._sampled, *self._reported()])

    def collect(self) -> list[Trespass]:
        """All that was noticed since the last call."""
        found = list(dict.fromkeys([*self._reported(), *self._sampled]))
        self._sampled = {}
        self._reports.unlink(missing_ok=True)
        return found

    def _sample(self, process: psutil.Process) -> Iterator[Trespass]:
        uses = [(ENTERED, process.cwd())]
        for file in process.open_files():
            mode = getattr(file, "mode", "r")  # Only Linux tells how a file was opened.
            uses.append((READ if mode == "r" else WROTE, file.path))
        for act, path in uses:
            if self._root and f"{path}/".startswith(f"{self._root}/"):
                inner = os.path.relpath(path, self._root)
                if not is_within(inner, self._shared) and "__pycache__" not in inner:
                    yield Trespass(act, inner, " ".join(process.cmdline()))

    def _reported(self) -> list[Trespass]:
        """Each report is three fields, and each field ends in a NUL. The last report may be unfinished."""
        try:
            fields = os.fsdecode(self._reports.read_bytes()).split("\0")[:-1]
        except FileNotFoundError:
            return []
        return [Trespass(*report) for report in zip(fields[0::3], fields[1::3], fields[2::3], strict=False)]
