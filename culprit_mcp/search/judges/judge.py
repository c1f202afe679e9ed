"""What the strategy may ask of a check."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Evidence, Procedure, Run, Tally
from culprit_mcp.search.graph import Floats
from culprit_mcp.search.model.rates import RatePrior

# The answers that need no search between the ends.
Ending = Literal["no_regression", "never_passed", "error"]


@dataclass(frozen=True)
class Policy:
    """The user's settings that the search obeys, and what was known of the check before it began."""

    confidence: float = 0.99
    runs: int = 1  # At least this many at each step.
    deterministic: bool = False  # Every single run is trusted.
    width: int = 1  # How many runs can be made at once.
    steady: float = tuning.STEADY_BY_DEFAULT  # The chance that a command gives one result on each tree.
    failures_seen: int = 0  # How often today's state failed in this way before the search's own runs.
    trusts_the_old_end: bool = False  # The user says that the check passed there.
    patience: float = math.inf  # Seconds of passing runs, after which nobody waits for today's tree to fail.


class Judge(ABC):
    """Runs a check on trees, and reads each run as a pass, as today's failure, or as neither.

    `old` and `today` are the trees at the two ends.
    """

    rates: RatePrior
    sees_through = True  # Whether to look behind untestable states and new tests.
    undoes = True  # Whether trees that never existed may be run at all.

    def __init__(self, evidence: Evidence, policy: Policy, old: str, today: str) -> None:
        self.evidence = evidence
        self.policy = policy
        self.old = old
        self.today = today
        self.say: Callable[[str, str], None] = lambda tree, text: None  # Reports a step to the user.

    @property
    def width(self) -> int:
        """How many trees to look at together."""
        return 1

    @abstractmethod
    def open(self) -> Procedure[Ending | None]:
        """Run the two ends. Returns None when there is something to search for."""

    @abstractmethod
    def look(self, trees: list[str], matters: Callable[[str], bool] = lambda tree: True) -> Procedure[None]:
        """Take one step at each tree: its first runs, or some more. A tree that stops mattering may be left out."""

    @abstractmethod
    def counts(self, tree: str) -> Floats:
        """What the model is given: a row for each task, with its passes and its failures like today's."""

    @abstractmethod
    def chance_usable(self, tree: str) -> float:
        """The chance that another look at a tree, which has had one, yields a pass or today's failure."""

    @abstractmethod
    def failures(self) -> list[Run]:
        """Today's runs that show the failure."""

    @abstractmethod
    def aimed_at(self, old: str, today: str) -> "Judge":
        """A judge of the same kind for other ends."""

    @abstractmethod
    def report(self, tree: str) -> None:
        """Tell the user what the tree's runs have shown."""

    def wait_for_a_failure(self) -> Procedure[Ending | None]:
        """The part of `open` that needs only today's tree."""
        yield from ()
        return None

    def sample(self, tree: str) -> Procedure[None]:
        """Make the smallest useful number of runs."""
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
        return self.has_passed(tree)

    def fails_by_a_fault(self, tree: str) -> bool:
        """Whether a run there failed as finished code does, and not for being half-finished."""
        return self.has_failed(tree)

    def may_hide_a_fault(self, tree: str) -> bool:
        """Whether it only failed in another way than today's, and not as code that does not load."""
        return False

    def fail_alike(self, tree: str, other: str) -> bool:
        """Whether the two share a failure."""
        return bool(self._signatures(tree) & self._signatures(other))

    def passed_outright(self, tree: str) -> bool:
        """Whether a run there had no failure of any kind."""
        return any(run.outcome == "pass" and not run.mistake for run in self.evidence.on(tree))

    def is_clean(self, tree: str) -> bool:
        """Whether a tree that is free of today's failure has no new one either."""
        return True

    def has_met_a_flake(self) -> bool:
        """Whether any tree has given two results."""
        return True

    def no_counts(self) -> Floats:
        """The counts of a tree that was never run."""
        return np.zeros_like(self.counts(self.today))

    def tally(self, tree: str) -> Tally:
        """The counts of all tasks together."""
        passes, failures = self.counts(tree).sum(axis=0)
        return Tally(int(passes), int(passes + failures))

    def has_flaked(self, tree: str) -> bool:
        """Whether one task has both passed there and failed as today's does."""
        return bool(self.counts(tree).all(axis=1).any())

    def has_seen(self, tree: str) -> bool:
        return bool(self.evidence.on(tree))

    def has_passed(self, tree: str) -> bool:
        return self.tally(tree).passes > 0

    def has_failed(self, tree: str) -> bool:
        """Whether a run there failed as today's does."""
        return self.tally(tree).failures > 0

    def has_result(self, tree: str) -> bool:
        """Whether a run there passed, or failed as today's does."""
        return bool(self.counts(tree).any())

    def is_unlikely_usable(self, tree: str, below: float) -> bool:
        """Whether it was run, and another look has less than this chance of giving a result."""
        return self.has_seen(tree) and self.chance_usable(tree) < below

    def is_exhausted(self, tree: str) -> bool:
        """Whether it is no use to run it again."""
        return self.is_unlikely_usable(tree, below=tuning.EXHAUSTED)

    def _signatures(self, tree: str) -> set[str]:
        return {run.signature for run in self.evidence.on(tree) if run.outcome == "fail"}


def counts_of_one_task(passes: int, failures: int) -> Floats:
    return np.array([[passes, failures]], dtype=float)
