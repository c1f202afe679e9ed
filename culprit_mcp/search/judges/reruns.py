"""Runs states of a suite or an eval set once more, to see whether they still come out as they did."""

import math
from itertools import cycle, islice

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Batch, Job, Outcome, Procedure, Tally
from culprit_mcp.search.judges.tasks import TaskJudge


def odds_unchanged(judge: TaskJudge, tree: str, enough: float = tuning.ODDS_UNCHANGED) -> Procedure[float]:
    """The log odds, from new runs alone, that `tree` behaves as it did rather than as the end on the other side.

    The runs stop when the odds reach `enough`, or fall to `ODDS_CHANGED`.
    """
    evidence = judge.evidence
    tasks = judge.telling
    if not evidence.tally(tree, tasks).runs:  # It could not be tested, so any result is a change.
        yield from _run_once(judge, tree)
        return tuning.ODDS_CHANGED if evidence.tally(tree, tasks).runs else math.inf

    was_good = _was_good(judge, tree)
    if judge.policy.deterministic:
        outcomes = yield from _run_once(judge, tree)
        is_good = "fail" not in outcomes.values()
        return math.inf if is_good == was_good else tuning.ODDS_CHANGED

    other_end = judge.today if was_good else judge.old
    own_rates = {task: _smoothed(evidence.tally(tree, [task])) for task in tasks}
    other_rates = {task: _smoothed(evidence.tally(other_end, [task])) for task in tasks}
    odds = 0.0
    for _ in range(max(tuning.LEAST_RERUN_ROUNDS, tuning.MAX_RERUNS // len(tasks))):
        outcomes = yield from _run_once(judge, tree)
        for task, outcome in outcomes.items():
            if outcome == "pass":
                odds += math.log(own_rates[task] / other_rates[task])
            elif outcome == "fail":
                odds += math.log((1 - own_rates[task]) / (1 - other_rates[task]))
        if not tuning.ODDS_CHANGED < odds < enough:
            break
    return odds


def good_end_still_passes(judge: TaskJudge) -> Procedure[bool]:
    odds = yield from odds_unchanged(judge, judge.old)
    return odds > 0


def anything_still_passes(judge: TaskJudge) -> Procedure[bool]:
    """For when no task was seen to fall, perhaps because an outage made the good end fail too."""
    evidence = judge.evidence
    if evidence.on(judge.old)[-1].outcome != "fail":
        return True
    tallies = {Job(end, task): evidence.tally(end, [task]) for end in (judge.old, judge.today) for task in judge.tasks}
    passed_before = [job for job, tally in tallies.items() if tally.passes]
    if not passed_before:
        return True
    passed_before.sort(key=lambda job: -_smoothed(tallies[job]))
    for job in islice(cycle(passed_before), tuning.TRIES_FOR_A_PASS):
        yield Batch([job])
        if evidence.of(job.tree, job.task)[-1].outcome == "pass":
            return True
    return False


def _run_once(judge: TaskJudge, tree: str) -> Procedure[dict[str, Outcome]]:
    """Run each telling task, and return its outcome."""
    yield Batch([Job(tree, task) for task in judge.telling])
    return {task: judge.evidence.of(tree, task)[-1].outcome for task in judge.telling}


def _was_good(judge: TaskJudge, tree: str) -> bool:
    if tree in (judge.old, judge.today):
        return tree == judge.old
    if judge.policy.deterministic:
        return judge.evidence.tally(tree, judge.telling).share == 1
    return judge.weigh(tree).good


def _smoothed(tally: Tally) -> float:
    """The pass rate with one pass and one failure added (Laplace's rule), so that it is never 0 or 1."""
    return (tally.passes + 1) / (tally.runs + 2)
