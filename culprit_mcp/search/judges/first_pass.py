"""Tries a suite on a few tasks first, since a first attempt often has a mistake that fails them all."""

from collections import Counter

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Batch, Evidence, Procedure, Run

CRASHED = "crashed"  # The kind of a failure in which the task's program broke down.


def nothing_passes(evidence: Evidence, old: str, today: str, tasks: list[str]) -> Procedure[bool]:
    """Whether so many tasks have failed at the old end that the others are not worth their runs."""
    tried = _spread(tasks, tuning.FAILURES_BEFORE_GIVING_UP)
    for count in (1, tuning.CRASHES_BEFORE_GIVING_UP, len(tried) // 2, len(tried)):
        if jobs := evidence.missing([old], tried[:count], 1):
            yield Batch(jobs)
        runs = evidence.on(old)
        if any(run.outcome != "fail" for run in runs):
            return False
        if len(runs) >= tuning.FAILURES_BEFORE_GIVING_UP or _crash_alike(runs):
            if jobs := evidence.missing([today], tried[: tuning.CRASHES_BEFORE_GIVING_UP], 1):
                yield Batch(jobs)
            return all(run.outcome == "fail" for run in evidence.on(today))
    return False


def _spread(tasks: list[str], count: int) -> list[str]:
    """Neighbours tend to be alike, so they are taken from all over, and the first few from far apart."""
    taken = [tasks[index * len(tasks) // count] for index in range(count)]
    stride = count // tuning.CRASHES_BEFORE_GIVING_UP
    return list(dict.fromkeys(task for offset in range(stride) for task in taken[offset::stride]))


def _crash_alike(runs: list[Run]) -> bool:
    crashes = Counter(run.signature for run in runs if run.kind == CRASHED)
    return list(crashes.values()) == [len(runs)] and len(runs) >= tuning.CRASHES_BEFORE_GIVING_UP
