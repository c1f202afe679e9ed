"""How a check's runs are read. The engine is the same for every check; its judge is what differs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from culprit_mcp.search.evidence import Evidence, Procedure, Run
from culprit_mcp.search.graph import Floats
from culprit_mcp.search.rates import Rates

Ending = Literal["no_regression", "never_passed", "error"]


@dataclass(frozen=True)
class Policy:
    confidence: float = 0.99
    runs: int = 1  # At least this many at each step.
    deterministic: bool = False
    width: int = 1  # How many runs can be made at once.


class Judge(ABC):
    rates: Rates
    sees_through = True  # Whether to look behind untestable states and new tests.
    undoes = True  # Whether trees that never existed may be run at all.

    def __init__(self, evidence: Evidence, policy: Policy, old: str, today: str) -> None:
        self.evidence, self.policy, self.old, self.today = evidence, policy, old, today
        self.say: Callable[[str, str], None] = lambda tree, text: None

    @property
    def width(self) -> int:
        """How many trees to look at together."""
        return 1

    @abstractmethod
    def open(self) -> Procedure[Ending | None]:
        """Run the two ends. Returns None when there is something to search for."""

    @abstractmethod
    def look(self, trees: list[str], matters: Callable[[str], bool] = lambda tree: True) -> Procedure[None]:
        """Take one step at each tree: its first runs, or some more."""

    @abstractmethod
    def counts(self, tree: str) -> Floats:
        """Passes, and failures like today's: a row for each task."""

    @abstractmethod
    def chance_usable(self, tree: str) -> float:
        """The chance that another look at a tree, which has had one, yields a pass or today's failure."""

    @abstractmethod
    def failures(self) -> list[Run]:
        """Today's runs that show the failure."""

    @abstractmethod
    def aimed_at(self, old: str, today: str) -> "Judge":
        """A judge of the same kind for other ends."""

    def sample(self, tree: str) -> Procedure[None]:
        """The smallest useful number of runs."""
        yield from self.look([tree])

    def confirm_target(self, *, thoroughly: bool = False) -> Procedure[None]:
        """Run today's tree again if it is in doubt which failure is the one to search for."""
        yield from ()

    def tests_missing_at_the_old_end(self) -> list[str]:
        """Today's failing tests, if the check found no test to run at the old end."""
        return []

    def look_for_a_rarer_failure(self) -> Procedure[bool]:
        """Run today's tree again if other states showed a failure that it has not. Returns whether it does now."""
        yield from ()
        return False

    def is_better(self, tree: str) -> bool:
        """Whether a run there passed, or got through something that fails today."""
        return bool(self.counts(tree)[:, 0].any())

    def fails_by_a_fault(self, tree: str) -> bool:
        """Whether a run there failed as finished code does, and not for being half-finished."""
        return bool(self.counts(tree)[:, 1].any())

    def is_clean(self, tree: str) -> bool:
        """Whether a tree that is free of today's failure has no new one either."""
        return True

    def has_seen(self, tree: str) -> bool:
        return bool(self.evidence.on(tree))
