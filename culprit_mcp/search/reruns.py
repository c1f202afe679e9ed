"""Runs states of a suite or an eval set once more, to see whether they still come out as they did."""

import math
from itertools import cycle, islice

from culprit_mcp.search.evidence import Batch, Job, Procedure
from culprit_mcp.search.statistics import Tally, share
from culprit_mcp.search.task_judge import TaskJudge

# Odds, as logarithms. A state is presumed unchanged, so it takes more to show that it has changed.
LIKELY, CHANGED = math.log(10), -math.log(1000)
_MAX_RUNS, _LEAST_ROUNDS = 24, 4
_TRIES_FOR_A_PASS = 16


def odds_unchanged(judge: TaskJudge, tree: str, enough: float = LIKELY) -> Procedure[float]:
    """The log odds, from new runs alone, that `tree` behaves as it did rather than as the end on the other side."""
    evidence, tasks = judge.evidence, judge.telling
    if not evidence.tally(tree, tasks)[1]:
        yield Batch([Job(tree, task) for task in tasks])
        return CHANGED if evidence.tally(tree, tasks)[1] else math.inf
    was_good = tree == judge.old or (tree != judge.today and _looks_good(judge, tree))
    other = judge.today if was_good else judge.old
    rates = {task: [_smoothed(evidence.tally(side, [task])) for side in (tree, other)] for task in tasks}
    odds = 0.0
    for _ in range(max(_LEAST_ROUNDS, _MAX_RUNS // len(tasks))):
        yield Batch([Job(tree, task) for task in tasks])
        outcomes = {task: evidence.of(tree, task)[-1].outcome for task in tasks}
        if judge.policy.deterministic:
            return math.inf if ("fail" not in outcomes.values()) == was_good else CHANGED
        for task, (own, others) in rates.items():
            if outcomes[task] == "pass":
                odds += math.log(own / others)
            elif outcomes[task] == "fail":
                odds += math.log((1 - own) / (1 - others))
        if not CHANGED < odds < enough:
            break
    return odds


def good_end_still_passes(judge: TaskJudge) -> Procedure[bool]:
    return (yield from odds_unchanged(judge, judge.old)) > 0


def anything_still_passes(judge: TaskJudge) -> Procedure[bool]:
    """For when no task was seen to fall, perhaps because an outage made the good end fail too."""
    evidence = judge.evidence
    if evidence.on(judge.old)[-1].outcome != "fail":
        return True
    rates = {Job(end, task): evidence.tally(end, [task]) for end in (judge.old, judge.today) for task in judge.tasks}
    passed = sorted((job for job in rates if rates[job][0]), key=lambda job: -_smoothed(rates[job]))
    for job in islice(cycle(passed), _TRIES_FOR_A_PASS):
        yield Batch([job])
        if evidence.of(job.tree, job.task)[-1].outcome == "pass":
            return True
    return not passed


def _looks_good(judge: TaskJudge, tree: str) -> bool:
    if judge.policy.deterministic:
        return share(judge.evidence.tally(tree, judge.telling)) == 1
    return judge.weigh(tree).good


def _smoothed(rate: Tally) -> float:
    return (rate[0] + 1) / (rate[1] + 2)
