"""Reads the runs of a suite of noisy tasks, or of a prompt's eval set."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from culprit_mcp.search import rates
from culprit_mcp.search.evidence import VERDICT_TASK, Batch, Evidence, Job, Procedure, Run
from culprit_mcp.search.graph import Floats
from culprit_mcp.search.judge import Ending, Judge, Policy
from culprit_mcp.search.statistics import ALPHA, Tally, fisher, share, wilson

TELLING = 8
RETEST_RUNS = 6  # At least, at each end.
_FAR = 0.6
# The kind of a failure that only a model's opinion stands behind.
JUDGED = "llm_judge"
# The signature of a run whose result was cut off or cannot be read. It is neither a pass nor a failure.
NO_RESULT = "no result"
_TRIES_FOR_A_RESULT = 3


@dataclass(frozen=True)
class Step:
    rate: Tally
    interval: tuple[float, float]
    midpoint: float
    good: bool
    low_confidence: bool

    def __str__(self) -> str:
        low, high = self.interval
        verdict = f"{'GOOD' if self.good else 'BAD'} against {self.midpoint:.2f}"
        flag = " (low_confidence)" if self.low_confidence else ""
        return f"{self.rate[0]}/{self.rate[1]} gives [{low:.2f}, {high:.2f}], {verdict}{flag}"


@dataclass(frozen=True)
class Retest:
    """New runs, at both ends, of the tasks that fell far."""

    tasks: list[str]
    good: Tally
    bad: Tally

    @property
    def p_value(self) -> float:
        return fisher(self.good, self.bad)


def weigh(rate: Tally, midpoint: float) -> Step:
    low, high = interval = wilson(rate)
    return Step(rate, interval, midpoint, share(rate) >= midpoint, low < midpoint < high)


def planned_repetitions(tasks: int, wanted: int) -> int:
    """Enough that the gate can fire at all: 3/3 against 0/3 gives exactly 0.05."""
    return max(wanted, -(-4 // tasks))


def _rates_for(tasks: int, confidence: float) -> rates.Rates:
    """A culprit that touches no task looks just like no regression. Unless that is rare, no runs can rule it out."""
    untouched = min(0.5, ((1 - confidence) / 20) ** (1 / tasks))
    touched = np.where(rates.TASK.before == rates.TASK.after, 0, rates.TASK.with_culprit)
    weights = untouched * rates.TASK.without_culprit + (1 - untouched) * touched / touched.sum()
    return replace(rates.TASK, with_culprit=weights)


class TaskJudge(Judge):
    sees_through = False

    def __init__(
        self, evidence: Evidence, policy: Policy, old: str, today: str, tasks: list[str], k: int, staged: bool = True
    ) -> None:
        super().__init__(evidence, policy, old, today)
        self.rates = rates.TASK
        self.tasks, self.staged = tasks, staged
        self.k = 1 if policy.deterministic else planned_repetitions(len(tasks), max(k, policy.runs))
        self.dropped: list[str] = []  # Those whose pass rate fell, furthest first.
        self.p_value: float | None = None  # Of the counts in `gate`.
        self.retest: Retest | None = None
        self.gate: tuple[Tally, Tally] = ((0, 0), (0, 0))
        self.steps: dict[str, Step] = {}
        self.asks = False

    @property
    def telling(self) -> list[str]:
        return self.dropped[:TELLING]

    @property
    def ends_differ(self) -> bool:
        p_value = self.retest.p_value if self.retest else self.p_value
        return p_value is not None and (self.policy.deterministic or p_value < ALPHA)

    def without_result(self) -> list[Job]:
        """The tasks that may hide a regression, since they gave no result at an end."""
        doubtful = [task for task in self.tasks if share(self.evidence.tally(self.today, [task])) < 1]
        return [Job(end, task) for end in (self.today, self.old) for task in doubtful if self._has_no_result(end, task)]

    def open(self) -> Procedure[Ending | None]:
        ends = [self.today, self.old]
        yield from self.run_up_to(ends, self.tasks, 1)
        for _ in range(_TRIES_FOR_A_RESULT - 1):
            if jobs := [Job(end, task) for end in ends for task in self.tasks if self._has_no_result(end, task)]:
                yield self._batch(jobs)
        if any(self._is_skipped(end) for end in ends):
            return "error"
        contested = [task for task in self.tasks if not self.staged or any(self._failed(end, task) for end in ends)]
        yield from self.run_up_to(ends, contested, self.k)
        self.gate = self.evidence.tally(self.old, self.tasks), self.evidence.tally(self.today, self.tasks)
        self.p_value, self.retest = fisher(*self.gate), None
        if not self.ends_differ:
            self.retest = yield from self._retest_of_fallen_tasks()
        falls = {task: self._fall(task) for task in self.tasks}
        self.dropped = sorted((task for task in self.tasks if falls[task] > 0), key=lambda task: -falls[task])
        for end, (passes, runs) in zip(reversed(ends), self.gate, strict=True):
            self.say(end, f"{passes}/{runs} pass")
        if not (self.dropped and self.ends_differ):
            if self.without_result():
                return "error"
            return "no_regression" if self.gate[0][0] or self.gate[1][0] else "never_passed"
        objective = [task for task in self.dropped if any(run.kind != JUDGED for run in self._failed(self.today, task))]
        self.dropped = objective or self.dropped
        self.asks, self.undoes = not objective, bool(objective)
        if self.asks or self.policy.deterministic:
            self.rates = rates.STEADY
        else:
            self.rates = _rates_for(len(self.dropped), self.policy.confidence)
        return None

    def look(self, trees: list[str], matters: Callable[[str], bool] = lambda tree: True) -> Procedure[None]:
        for tree in trees:
            if self.asks:
                yield from self._ask(tree)
            elif self.has_seen(tree) or self.policy.deterministic:
                yield from self.sample(tree)
            else:
                yield from self._step(tree)

    def sample(self, tree: str) -> Procedure[None]:
        yield self._batch([Job(tree, task) for task in self.telling])
        self._report(tree)

    def run_up_to(self, trees: list[str], tasks: list[str], repetitions: int) -> Procedure[None]:
        if jobs := self.evidence.missing(trees, tasks, repetitions):
            yield self._batch(jobs)

    def counts(self, tree: str) -> Floats:
        if self.asks:
            given = {self.old: "pass", self.today: "fail"}.get(tree)
            answers = [given] if given else [run.outcome for run in self.evidence.of(tree, VERDICT_TASK)]
            return np.array([[answers.count("pass"), answers.count("fail")]], dtype=float)
        tasks = self.dropped or self.tasks
        tallies = [(0, 0) if self._is_skipped(tree) else self.evidence.tally(tree, [task]) for task in tasks]
        counts = np.array([[passes, runs - passes] for passes, runs in tallies], dtype=float)
        if self.policy.deterministic:  # Then one failing task makes the state bad.
            return np.array([[counts.any() and not counts[:, 1].any(), counts[:, 1].any()]], dtype=float)
        return counts

    def chance_usable(self, tree: str) -> float:
        return 0 if self.asks or not self.counts(tree).any() else 1

    def failures(self) -> list[Run]:
        return [run for task in self.dropped for run in self._failed(self.today, task)]

    def aimed_at(self, old: str, today: str) -> "TaskJudge":
        judge = copy.copy(self)
        judge.old, judge.today, judge.tasks = old, today, self.dropped
        return judge

    def _step(self, tree: str) -> Procedure[None]:
        """The Wilson rule: resample up to twice while the interval holds the midpoint."""
        spare = self.dropped[TELLING : 2 * TELLING]
        for tasks in (self.telling, self.telling, spare or self.telling):
            yield self._batch([Job(tree, task) for task in tasks for _ in range(self.k)])
            if not self.counts(tree).any() or not self.weigh(tree).low_confidence:
                break
        self._report(tree)

    def _ask(self, tree: str) -> Procedure[None]:
        yield from self.run_up_to([tree], self.telling, 1)
        yield Batch([Job(tree, VERDICT_TASK)])
        self.say(
            tree,
            "answered " + {"pass": "good", "fail": "bad"}.get(self.evidence.of(tree, VERDICT_TASK)[-1].outcome, "skip"),
        )

    def _retest_of_fallen_tasks(self) -> Procedure[Retest | None]:
        """A few tasks that fell far are lost in the totals. They were picked for falling, so only new runs count."""
        fallen = sorted((task for task in self.tasks if self._fall(task) >= _FAR), key=self._fall)[-TELLING:]
        if not fallen:
            return None
        ends, repeats = (self.old, self.today), max(self.k, -(-RETEST_RUNS // len(fallen)))
        before = [self.evidence.tally(end, fallen) for end in ends]
        yield self._batch([Job(end, task) for end in ends for task in fallen for _ in range(repeats)])
        after = [self.evidence.tally(end, fallen) for end in ends]
        good, bad = ((now[0] - then[0], now[1] - then[1]) for then, now in zip(before, after, strict=True))
        return Retest(fallen, good, bad)

    def weigh(self, tree: str) -> Step:
        runs = {task: self.evidence.tally(tree, [task])[1] for task in self.dropped or self.tasks}
        ends = (self.old, self.today)
        middles = [sum(share(self.evidence.tally(end, [task])) for end in ends) / 2 for task in runs]
        return weigh(self.evidence.tally(tree, list(runs)), float(np.average(middles, weights=list(runs.values()))))

    def _report(self, tree: str) -> None:
        if self.counts(tree).any():
            self.steps[tree] = self.weigh(tree)
        self.say(tree, str(self.steps.get(tree, "cannot be tested")))

    def _batch(self, jobs: list[Job]) -> Batch:
        return Batch(jobs, lambda job: not self._is_skipped(job.tree))

    def _fall(self, task: str) -> float:
        old, today = (self.evidence.tally(end, [task]) for end in (self.old, self.today))
        return share(old) - share(today) if old[1] and today[1] else 0

    def _failed(self, tree: str, task: str) -> list[Run]:
        return [run for run in self.evidence.of(tree, task) if run.outcome == "fail"]

    def _has_no_result(self, tree: str, task: str) -> bool:
        runs = self.evidence.of(tree, task)
        return bool(runs) and all(run.signature == NO_RESULT for run in runs)

    def _is_skipped(self, tree: str) -> bool:
        """A failed set-up rules out the state. One task that cannot be tested does not."""
        runs = self.evidence.on(tree)
        enough = max(len(self.tasks), _TRIES_FOR_A_RESULT if runs and runs[0].signature == NO_RESULT else 0)
        all_skipped = len(runs) >= enough and all(run.outcome == "skip" for run in runs)
        return all_skipped or any(run.unrunnable for run in runs)
