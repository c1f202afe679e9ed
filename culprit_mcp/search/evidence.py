"""What the search asks for, and what it is told."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias, TypeVar

Outcome = Literal["pass", "fail", "skip"]
# The ledger stores these texts. No task of a user's may begin with the prefix.
RESERVED_PREFIX = "?"
VERDICT_TASK = f"{RESERVED_PREFIX}verdict"
SET_UP_FAILED = "set-up"  # A run's signature.


@dataclass(frozen=True)
class Job:
    """A request for one run of one task on one tree."""

    tree: str
    task: str = ""  # A command is a check with one nameless task.

    @property
    def is_a_question(self) -> bool:
        """It runs nothing, but asks whoever started the search whether the state is good."""
        return self.task == VERDICT_TASK


@dataclass(frozen=True)
class Run:
    """What came of one job. The ledger stores these fields by name."""

    outcome: Outcome  # "skip": this state cannot be tested.
    signature: str = ""  # How it failed, without what differs from one run to the next.
    kind: str = ""  # The coarsest form of that, such as the exception's class.
    failed_tests: dict[str, str] = field(default_factory=dict)  # Test id to kind of failure.
    finished: int = 0  # How many test runners reported reaching their end; 0 if any was cut short.
    unrunnable: bool = False  # The command itself was not found.
    output: str = ""
    read: list[str] | None = None  # Which of the watched files it read, when that could be told.
    seconds: float = 0
    metrics: dict[str, float] = field(default_factory=dict)
    mistake: str = ""  # Why the command tested nothing, such as "it found no tests". It may have passed all the same.
    traced: bool = False  # A tracer was at work in it, which may have changed its timing.
    # For each watched file that a tracer saw, its lines by how they ran: {"calc.py": {"loaded": "1-3,7"}}.
    executed: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def set_up_failed(self) -> bool:
        return self.signature == SET_UP_FAILED

    @property
    def is_silent(self) -> bool:
        """It says no more than that it failed, so a failure for any other reason would look the same."""
        return not self.failed_tests and not self.kind.isidentifier() and "\n" not in self.output.strip()


@dataclass(frozen=True)
class Batch:
    """Jobs that may run at once."""

    jobs: list[Job]
    # Asked after each result, so that jobs which can no longer matter are dropped.
    matters: Callable[[Job], bool] = lambda job: True


class Tally(NamedTuple):
    """How many runs passed, out of those that passed or failed. In JSON it is a list of the two."""

    passes: int
    runs: int

    @classmethod
    def of(cls, runs: Iterable[Run]) -> "Tally":
        outcomes = [run.outcome for run in runs]
        return cls(passes=outcomes.count("pass"), runs=len(outcomes) - outcomes.count("skip"))

    @property
    def failures(self) -> int:
        return self.runs - self.passes

    @property
    def share(self) -> float:
        """The pass rate, or 0 with no runs."""
        if not self.runs:
            return 0.0
        return self.passes / self.runs

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.passes + other.passes, self.runs + other.runs)

    def since(self, earlier: "Tally") -> "Tally":
        """The runs that were added after an earlier count."""
        return Tally(self.passes - earlier.passes, self.runs - earlier.runs)


T = TypeVar("T")
# A part of the search. It yields batches, finds their runs in the evidence when it is resumed, and returns a T.
Procedure: TypeAlias = Generator[Batch, None, T]


class Evidence:
    """The runs that a search has been given so far, in order."""

    def __init__(self) -> None:
        self._runs: defaultdict[Job, list[Run]] = defaultdict(list)
        self._by_tree: defaultdict[str, list[Run]] = defaultdict(list)

    @property
    def real(self) -> "Evidence":
        """The runs as they came out. Only a `Mirror` shows them otherwise."""
        return self

    def add(self, job: Job, run: Run) -> None:
        self._runs[job].append(run)
        self._by_tree[job.tree].append(run)

    def of(self, tree: str, task: str = "") -> list[Run]:
        """The runs of one task."""
        return self._runs.get(Job(tree, task), [])

    def on(self, tree: str) -> list[Run]:
        """The runs of every task."""
        return self._by_tree.get(tree, [])

    def __len__(self) -> int:
        return sum(map(len, self._by_tree.values()))

    def missing(self, trees: list[str], tasks: list[str], repetitions: int) -> list[Job]:
        """The jobs that would bring each task on each tree up to that many runs."""
        return [
            Job(tree, task) for tree in trees for task in tasks for _ in range(repetitions - len(self.of(tree, task)))
        ]

    def tally(self, tree: str, tasks: list[str]) -> Tally:
        return Tally.of(run for task in tasks for run in self.of(tree, task))
