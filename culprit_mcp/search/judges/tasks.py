"""Reads the runs of a suite of noisy tasks, or of a prompt's eval set."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import VERDICT_TASK, Batch, Evidence, Job, Procedure, Run, Tally
from culprit_mcp.search.graph import Floats
from culprit_mcp.search.judges.first_pass import nothing_passes
from culprit_mcp.search.judges.judge import Ending, Judge, Policy, counts_of_one_task
from culprit_mcp.search.judges.retest import FreshComparison, fall, retest
from culprit_mcp.search.model import rates
from culprit_mcp.search.statistics import fisher, wilson

# The kind of a failure that only a model's opinion stands behind.
JUDGED = "llm_judge"
# The signature of a run whose result was cut off or cannot be read. It is neither a pass nor a failure.
NO_RESULT = "no result"
_ANSWERS = {"pass": "good", "fail": "bad", "skip": "skip"}


@dataclass(frozen=True)
class WilsonVerdict:
    """Whether a state's pass rate is nearer to the good end's than to the bad end's."""

    tally: Tally
    interval: tuple[float, float]
    midpoint: float  # Of the two ends' rates.

    @classmethod
    def of(cls, tally: Tally, midpoint: float) -> "WilsonVerdict":
        return cls(tally, wilson(tally), midpoint)

    @property
    def good(self) -> bool:
        return self.tally.passes > 0 and self.tally.share >= self.midpoint

    @property
    def low_confidence(self) -> bool:
        low, high = self.interval
        return low < self.midpoint < high

    def __str__(self) -> str:
        low, high = self.interval
        side = "GOOD" if self.good else "BAD"
        text = (
            f"{self.tally.passes}/{self.tally.runs} gives [{low:.2f}, {high:.2f}], {side} against {self.midpoint:.2f}"
        )
        if self.low_confidence:
            text += " (low_confidence)"
        return text


def planned_repetitions(tasks: int, wanted: int) -> int:
    """The runs of each task at each end: those wanted, or more if the ends could not differ significantly on so few."""
    return max(wanted, math.ceil(tuning.LEAST_RUNS_AT_AN_END / tasks))


class TaskJudge(Judge):
    """The judge of many noisy tasks. It tests whether the ends differ, and then runs only the tasks that fell.

    Each task is run `k` times. If `staged`, one that passed once at both ends is not repeated.
    """

    sees_through = False

    def __init__(
        self, evidence: Evidence, policy: Policy, old: str, today: str, tasks: list[str], k: int, staged: bool = True
    ) -> None:
        super().__init__(evidence, policy, old, today)
        self.rates = rates.TASK
        self.tasks = tasks
        self.staged = staged
        self.k = 1 if policy.deterministic else planned_repetitions(len(tasks), max(k, policy.runs))
        # `open` fills these in.
        self.gate = (Tally(0, 0), Tally(0, 0))  # All tasks together, at the old end and today.
        self.p_value: float | None = None  # Of the counts in `gate`.
        self.retest: FreshComparison | None = None
        self.dropped: list[str] = []  # The tasks whose pass rate fell, furthest first.
        self.asks = False  # Only a model's opinion tells the ends apart, so the user judges each state.

    @property
    def telling(self) -> list[str]:
        """The tasks that are run on the states between the ends."""
        return self.dropped[: tuning.TELLING_TASKS]

    @property
    def ends_differ(self) -> bool:
        p_value = self.retest.p_value if self.retest else self.p_value
        if p_value is None:
            return False
        return self.policy.deterministic or p_value < tuning.ALPHA

    def without_result(self) -> list[Job]:
        """The tasks that may hide a regression, since they gave no result at an end."""
        doubtful = [task for task in self.tasks if self.evidence.tally(self.today, [task]).share < 1]
        return self._jobs_without_result(doubtful)

    def open(self) -> Procedure[Ending | None]:
        may_give_up = self.staged and self.evidence.real is self.evidence  # In a mirror, failures are passes.
        if may_give_up and (yield from nothing_passes(self.evidence, self.old, self.today, self.tasks)):
            self._add_up_the_ends()
            return "never_passed"
        yield from self._run_each_task_once()
        if self._is_skipped(self.today) or self._is_skipped(self.old):
            return "error"
        yield from self._compare_the_ends()
        if self.dropped and self.ends_differ:
            self._prepare_the_search()
            return None
        if self.without_result():
            return "error"
        if any(tally.passes for tally in self.gate):
            return "no_regression"
        return "never_passed"

    def _run_each_task_once(self) -> Procedure[None]:
        yield from self.run_up_to([self.today, self.old], self.tasks, 1)
        for _ in range(tuning.TRIES_FOR_A_RESULT - 1):
            if jobs := self._jobs_without_result(self.tasks):
                yield self._batch(jobs)

    def _compare_the_ends(self) -> Procedure[None]:
        self.retest = None  # A judge that was copied by `aimed_at` has the retest of other ends.
        yield from self._repeat_what_failed()
        if not self.ends_differ and not self.policy.deterministic and any(map(self._is_noisy, self.tasks)):
            # Where tasks fail now and then, one pass today is too little to clear a task.
            yield from self.run_up_to([self.today], self.tasks, min(self.k, tuning.PASSES_THAT_CLEAR_A_TASK))
            yield from self._repeat_what_failed()
        if not self.ends_differ:
            self.retest = yield from retest(self.evidence, (self.old, self.today), self.tasks, self.k)
        fallen = [task for task in self.tasks if self._fall(task) > 0]
        self.dropped = sorted(fallen, key=self._fall, reverse=True)
        for end in (self.old, self.today):
            self._say_how_many_pass(end)

    def _repeat_what_failed(self) -> Procedure[None]:
        repeated = self.tasks
        if self.staged:
            repeated = [task for task in self.tasks if self._failed(self.today, task) or self._failed(self.old, task)]
        yield from self.run_up_to([self.today, self.old], repeated, self.k)
        self._add_up_the_ends()

    def _add_up_the_ends(self) -> None:
        self.gate = (self.evidence.tally(self.old, self.tasks), self.evidence.tally(self.today, self.tasks))
        self.p_value = fisher(*self.gate)

    def _prepare_the_search(self) -> None:
        """Choose the tasks to search with, and the prior of their rates. A model's opinion is the last resort."""
        objective = [task for task in self.dropped if any(run.kind != JUDGED for run in self._failed(self.today, task))]
        if objective:
            self.dropped = objective
        self.asks = not objective
        self.undoes = not self.asks
        if self.asks or self.policy.deterministic:
            self.rates = rates.STEADY
        else:
            self.rates = rates.for_fallen_tasks(len(self.dropped), self.policy.confidence)

    def look(self, trees: list[str], matters: Callable[[str], bool] = lambda tree: True) -> Procedure[None]:
        for tree in trees:
            if self.asks:
                yield from self._ask(tree)
            elif self.has_seen(tree) or self.policy.deterministic:
                yield from self.sample(tree)
            else:
                yield from self._first_step(tree)

    def sample(self, tree: str) -> Procedure[None]:
        yield self._batch([Job(tree, task) for task in self.telling])
        self.report(tree)

    def run_up_to(self, trees: list[str], tasks: list[str], repetitions: int) -> Procedure[None]:
        if jobs := self.evidence.missing(trees, tasks, repetitions):
            yield self._batch(jobs)

    def _first_step(self, tree: str) -> Procedure[None]:
        """Resample up to twice while the Wilson interval holds the midpoint, the last time with other tasks if any."""
        spare = self.dropped[tuning.TELLING_TASKS : 2 * tuning.TELLING_TASKS]
        for tasks in (self.telling, self.telling, spare or self.telling):
            yield self._batch([Job(tree, task) for task in tasks for _ in range(self.k)])
            if not self.has_result(tree) or not self.weigh(tree).low_confidence:
                break
        self.report(tree)

    def _ask(self, tree: str) -> Procedure[None]:
        yield from self.run_up_to([tree], self.telling, 1)
        yield Batch([Job(tree, VERDICT_TASK)])
        answer = self.evidence.of(tree, VERDICT_TASK)[-1]
        self.say(tree, f"answered {_ANSWERS[answer.outcome]}")

    def counts(self, tree: str) -> Floats:
        if self.asks:
            return self._counts_of_answers(tree)
        if self._is_skipped(tree):
            tallies = [Tally(0, 0) for _ in self._counted_tasks]
        else:
            tallies = [self.evidence.tally(tree, [task]) for task in self._counted_tasks]
        if self.policy.deterministic:
            return _as_one_run(tallies)
        return np.array([[tally.passes, tally.failures] for tally in tallies], dtype=float)

    def _counts_of_answers(self, tree: str) -> Floats:
        """The user is not asked about the ends."""
        if tree == self.today:
            return counts_of_one_task(passes=0, failures=1)
        if tree == self.old:
            return counts_of_one_task(passes=1, failures=0)
        answers = self.evidence.tally(tree, [VERDICT_TASK])
        return counts_of_one_task(answers.passes, answers.failures)

    def chance_usable(self, tree: str) -> float:
        if self.asks or not self.has_result(tree):
            return 0
        return 1

    def failures(self) -> list[Run]:
        return [run for task in self.dropped for run in self._failed(self.today, task)]

    def aimed_at(self, old: str, today: str) -> "TaskJudge":
        judge = copy.copy(self)
        judge.old = old
        judge.today = today
        judge.tasks = self.dropped
        return judge

    def weigh(self, tree: str) -> WilsonVerdict:
        """Compare a tree with the midpoint of the ends. Each task weighs as much as it was run on that tree."""
        tasks = self._counted_tasks
        runs = [self.evidence.tally(tree, [task]).runs for task in tasks]
        midpoint = float(np.average([self._midpoint(task) for task in tasks], weights=runs))
        return WilsonVerdict.of(self.evidence.tally(tree, tasks), midpoint)

    @property
    def _counted_tasks(self) -> list[str]:
        return self.dropped or self.tasks

    def report(self, tree: str) -> None:
        if not self.has_result(tree):
            self.say(tree, "cannot be tested")
        elif self.evidence.real is self.evidence:
            self.say(tree, str(self.weigh(tree)))
        else:
            self._say_how_many_pass(tree)

    def _say_how_many_pass(self, tree: str) -> None:
        passes, runs = self.evidence.real.tally(tree, self.tasks)
        self.say(tree, f"{passes}/{runs} pass")

    def _batch(self, jobs: list[Job]) -> Batch:
        return Batch(jobs, matters=lambda job: not self._is_skipped(job.tree))

    def _at_the_ends(self, task: str) -> tuple[Tally, Tally]:
        return self.evidence.tally(self.old, [task]), self.evidence.tally(self.today, [task])

    def _midpoint(self, task: str) -> float:
        old, today = self._at_the_ends(task)
        return (old.share + today.share) / 2

    def _fall(self, task: str) -> float:
        return fall(self.evidence, (self.old, self.today), task)

    def _is_noisy(self, task: str) -> bool:
        return any(tally.passes and tally.failures for tally in self._at_the_ends(task))

    def _failed(self, tree: str, task: str) -> list[Run]:
        return [run for run in self.evidence.of(tree, task) if run.outcome == "fail"]

    def _jobs_without_result(self, tasks: list[str]) -> list[Job]:
        return [Job(end, task) for end in (self.today, self.old) for task in tasks if self._has_no_result(end, task)]

    def _has_no_result(self, tree: str, task: str) -> bool:
        runs = self.evidence.of(tree, task)
        return bool(runs) and all(run.signature == NO_RESULT for run in runs)

    def _is_skipped(self, tree: str) -> bool:
        """A failed set-up rules out the state. One task that cannot be tested does not."""
        runs = self.evidence.on(tree)
        if any(run.unrunnable for run in runs):
            return True
        enough = len(self.tasks)
        if runs and runs[0].signature == NO_RESULT:
            enough = max(enough, tuning.TRIES_FOR_A_RESULT)
        return len(runs) >= enough and all(run.outcome == "skip" for run in runs)


def _as_one_run(tallies: list[Tally]) -> Floats:
    """When every run is trusted, one failing task makes the state bad."""
    if any(tally.failures for tally in tallies):
        return counts_of_one_task(passes=0, failures=1)
    if any(tally.passes for tally in tallies):
        return counts_of_one_task(passes=1, failures=0)
    return counts_of_one_task(passes=0, failures=0)
