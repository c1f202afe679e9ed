"""What every kind of check provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from culprit_mcp.histories.space import Shape
from culprit_mcp.request import Request
from culprit_mcp.running.ledger import StoredRun
from culprit_mcp.running.worker import Workers
from culprit_mcp.search.evidence import Job, Run
from culprit_mcp.trees.objects import Objects


@dataclass
class Bench:
    """What a check runs with."""

    objects: Objects
    workers: Workers
    folder: str
    commit_of: Callable[[str], str]
    watched: Callable[[str], tuple[str, ...]]  # The files of a tree whose reading is evidence.


class Check(ABC):
    shape: Shape
    tasks: list[str]  # For a command, one without a name.
    heldout: list[str]  # Never used to search.

    def __init__(self, request: Request) -> None:
        self.request = request
        self.tasks, self.heldout = [""], []

    @property
    @abstractmethod
    def description(self) -> str: ...

    @property
    @abstractmethod
    def identity(self) -> list[object]:
        """All that decides a run's outcome, apart from its tree and the machine."""

    @property
    def commands(self) -> list[str]:
        """The shell commands that it runs."""
        return []

    def estimated_calls(self, changes: int) -> int | None:
        """How many provider calls a search of that many changes will make, if this check makes any itself."""
        return None

    def can_compare(self, stored: StoredRun) -> bool:
        """Whether a run from the ledger was read as a new one would be."""
        return True

    @abstractmethod
    async def run(self, bench: Bench, job: Job, repeat: int) -> Run: ...

    async def close(self) -> None:
        return
