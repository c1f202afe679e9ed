"""Tests again the tasks that seemed to fall, when the totals of a suite cannot tell its ends apart."""

import math
from dataclasses import dataclass

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Batch, Evidence, Job, Procedure, Tally
from culprit_mcp.search.statistics import fisher


@dataclass(frozen=True)
class FreshComparison:
    """New runs, at both ends, of the tasks that fell."""

    tasks: list[str]
    good: Tally
    bad: Tally

    @property
    def p_value(self) -> float:
        return fisher(self.good, self.bad)

    def extended(self, tasks: list[str], good: Tally, bad: Tally) -> "FreshComparison":
        return FreshComparison(sorted({*self.tasks, *tasks}), self.good.plus(good), self.bad.plus(bad))


def fall(evidence: Evidence, ends: tuple[str, str], task: str) -> float:
    """Of its pass rate, from the old end to today."""
    old, today = (evidence.tally(end, [task]) for end in ends)
    if not old.runs or not today.runs:
        return 0
    return old.share - today.share


def retest(evidence: Evidence, ends: tuple[str, str], tasks: list[str], k: int) -> Procedure[FreshComparison | None]:
    """In rounds, for as long as some tasks still look fallen. They were picked for that, so only new runs count."""
    comparison = FreshComparison([], Tally(0, 0), Tally(0, 0))
    for _ in range(tuning.RETEST_ROUNDS):
        fallen = _fallen(evidence, ends, tasks)
        if not fallen:
            break
        before = [evidence.tally(end, fallen) for end in ends]
        repeats = max(k, math.ceil(tuning.RETEST_RUNS / len(fallen)))
        yield Batch([Job(end, task) for end in ends for task in fallen for _ in range(repeats)])
        good, bad = (evidence.tally(end, fallen).since(earlier) for end, earlier in zip(ends, before, strict=True))
        comparison = comparison.extended(fallen, good, bad)
        if not tuning.ALPHA <= comparison.p_value < tuning.HOPELESS_P_VALUE:
            break
    return comparison if comparison.tasks else None


def _fallen(evidence: Evidence, ends: tuple[str, str], tasks: list[str]) -> list[str]:
    """Those that fell furthest. Beside one that fell far, one that only slipped would water the test down."""
    falls = {task: fall(evidence, ends, task) for task in tasks}
    least = max(tuning.LEAST_FALL, max(falls.values()) * tuning.SHARE_OF_THE_FURTHEST_FALL)
    return sorted((task for task in tasks if falls[task] >= least), key=falls.__getitem__)[-tuning.TELLING_TASKS :]
