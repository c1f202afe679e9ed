"""Noisy suites: the whole search beside the Wilson rule alone, and the verdicts on repairs."""

import random
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from statistics import fmean

from benchmarks.simulation import World, search
from benchmarks.table import table
from culprit_mcp.checks.command.repair_rule import CommandRecovery, runs_against_luck
from culprit_mcp.checks.tasks.repair_rule import tasks_recovered
from culprit_mcp.checks.verifying.recovery import BAD, GOOD, Recovery
from culprit_mcp.results import SearchResult, State
from culprit_mcp.search.engine import Search
from culprit_mcp.search.evidence import Evidence, Job, Run
from culprit_mcp.search.graph import Graph
from culprit_mcp.search.judges.judge import Policy
from culprit_mcp.search.judges.reruns import anything_still_passes, good_end_still_passes, odds_unchanged
from culprit_mcp.search.judges.tasks import TaskJudge
from culprit_mcp.search.logbook import Logbook
from culprit_mcp.search.tuning import ODDS_CHANGED

COMMITS, TRIALS, K = 30, 200, 3
TASKS = [f"task{number}" for number in range(20)]
HASTY = 0.8
MAX_RUNS = 400 * len(TASKS)
JUDGE = partial(TaskJudge, tasks=TASKS, k=K)
# How many tasks the commit breaks, the pass rate of a sound task, and that of a broken one.
ROWS = [(3, 0.95, 0.05), (3, 0.9, 0.1), (5, 0.9, 0.2), (8, 0.85, 0.35), (3, 0.9, 0.3), (0, 0.9, 0.9)]
ROWS += [(0, 0.6, 0.6), (1, 1, 0.33), (2, 0.9, 0.2)]
COMMAND_ROWS = [(0, 1), (0, 0.7), (0, 0.3), (0.1, 1), (0.1, 0.6)]  # Failure rates.


@dataclass
class Suite(World):
    affected: int = 3

    def run(self, tree, task=""):
        rate = self.after if self.has_bug(tree) and task in TASKS[: self.affected] else self.before
        return Run("fail" if self.dice.random() < rate else "pass")


@dataclass
class Answer:
    culprit: int | None
    confidence: float
    runs: int
    judge: TaskJudge
    findings: object
    false_alarms: int  # Reruns that took chance for an outage.


@dataclass
class Trial:
    bug: int | None
    ours: tuple  # The commit that was named, and the runs.
    peer: tuple
    confidence: float
    false_alarms: int
    repairs: tuple | None


def follow(plan, evidence, run):
    """Drive a plan to its end and return its result, unless the budget ends first."""
    while len(evidence) < MAX_RUNS:
        try:
            batch = next(plan)
        except StopIteration as end:
            return end.value
        for job in batch.jobs:
            evidence.add(job, run(job.tree, job.task))
    return None


def whole_search(world, confidence=0.99):
    """With the reruns that come last. After a false alarm the search is made again, as a resume would."""
    runs = false_alarms = 0
    while True:
        evidence = Evidence()
        judge = JUDGE(evidence, Policy(confidence), world.tree(0), world.tree(COMMITS))
        engine = Search(world, judge, Logbook())
        follow(engine.run(), evidence, world.run)
        found = engine.findings
        stands = follow(reruns(world, judge, found.culprit), evidence, world.run)
        runs += len(evidence)
        if stands or runs >= MAX_RUNS:
            return Answer(found.culprit, min(found.confidence, 0.9999), runs, judge, found, false_alarms)
        false_alarms += 1


def reruns(world, judge, culprit):
    if culprit is None:
        return (yield from anything_still_passes(judge))
    if judge.has_seen(world.tree(culprit)) and (yield from odds_unchanged(judge, world.tree(culprit))) <= ODDS_CHANGED:
        return False
    return (yield from good_end_still_passes(judge))


def wilson_alone(world):
    """The same gate and the same steps, each of them final."""
    evidence = Evidence()
    judge = JUDGE(evidence, Policy(), world.tree(0), world.tree(COMMITS))
    follow(judge.open(), evidence, world.run)
    good, bad = 0, COMMITS
    while judge.ends_differ and bad - good > 1:
        middle = (good + bad) // 2
        follow(judge.look([world.tree(middle)]), evidence, world.run)
        good, bad = (middle, bad) if judge.weigh(world.tree(middle)).good else (good, middle)
    return bad if judge.ends_differ else None, len(evidence)


def suite(row, seed):
    affected, sound, broken = row
    bugs = (seed % COMMITS + 1,) if affected else ()
    return Suite(Graph.line(COMMITS + 1), bugs, 1 - sound, 1 - broken, dice=random.Random(seed), affected=affected)


def verifies(world, answer, is_repaired, attempt=1):
    """Whether verify-fix accepts a tree in which the tasks in `is_repaired` are sound again, and its runs."""
    searched, evidence = answer.judge.evidence, Evidence()
    for node, tree in answer.findings.view.trees.items():
        side = BAD if node >= answer.culprit else GOOD
        if searched.on(tree) and answer.judge.weigh(tree).good == (side == GOOD):
            for task in TASKS:
                for run in searched.of(tree, task):
                    evidence.add(Job(side, task), run)
    before = len(evidence)
    recovery = Recovery(evidence, TASKS, answer.judge.dropped, K, Policy(), attempt)

    def run(side, task):
        return world.run(world.tree(0 if side == GOOD or task in is_repaired else COMMITS), task)

    follow(recovery.run(), evidence, run)
    gate = tasks_recovered(recovery)
    return gate.passed and not recovery.is_refused, len(evidence) - before


def repairs(world, answer):
    """A true repair, one that misses one task, none, and none tried five times."""
    if not world.bugs or answer.culprit != world.bugs[0]:
        return None
    tries = [verifies(world, answer, [], attempt)[0] for attempt in range(1, 6)]
    return *verifies(world, answer, TASKS), verifies(world, answer, TASKS[1:])[0], tries[0], any(tries)


def trial(row, seed):
    world = suite(row, seed)
    answer = whole_search(world)
    bug, ours = next(iter(world.bugs), None), (answer.culprit, answer.runs)
    return Trial(
        bug, ours, wilson_alone(suite(row, seed)), answer.confidence, answer.false_alarms, repairs(world, answer)
    )


def command_verifies(world, result, failure_rate, attempt=1):
    evidence = Evidence()
    for state, side in zip(result.timeline, (GOOD, BAD), strict=True):
        for run in [Run("pass")] * state.passed + [Run("fail")] * state.failed:
            evidence.add(Job(side), run)
    before, runs = len(evidence), max(K, runs_against_luck(result, Policy().confidence))
    recovery = CommandRecovery(evidence, [""], [""], runs, Policy(), attempt)

    def run(side, task):
        return Run("fail" if world.dice.random() < (world.before if side == GOOD else failure_rate) else "pass")

    follow(recovery.run(), evidence, run)
    return not recovery.is_refused, len(evidence) - before


def commands(before, after):
    """Repairs of a flaky command, each judged against the runs of its own search."""
    outcomes = []
    for seed in range(TRIALS):
        world = World(Graph.line(COMMITS + 1), (seed % COMMITS + 1,), before, after, dice=random.Random(seed))
        found = search(world).findings
        if found.culprit != world.bugs[0]:
            continue
        by_node = {node: found.view.judge.counts(tree)[0] for node, tree in found.view.trees.items() if tree}
        counts = [
            sum(count for node, count in by_node.items() if (node >= found.culprit) == is_bad)
            for is_bad in (False, True)
        ]
        timeline = [State(name="", commit="", passed=passed, failed=failed) for passed, failed in counts]
        result = SearchResult(
            status="found", search="", timeline=timeline, failure_rate=found.posterior.failure_rate_today
        )
        tries = [command_verifies(world, result, after, attempt)[0] for attempt in range(1, 6)]
        outcomes.append((*command_verifies(world, result, before), tries[0], any(tries)))
    true, runs, *false = zip(*outcomes, strict=True)
    return [f"{100 * before:.0f} → {after:.0%}", f"{percent(true)}; {fmean(runs):.0f}", *map(percent, false)]


def name(row):
    tasks = "1 task" if row[0] == 1 else f"{row[0]} tasks"
    return f"{tasks}, {row[1]:.0%} → {row[2]:.0%}" if row[0] else f"None; all at {row[1]:.0%}"


def percent(values):
    return f"{100 * fmean(values):.3g}"


def accuracy(row, trials):
    cells = []
    for answers in ([(own.bug, *own.ours) for own in trials], [(own.bug, *own.peer) for own in trials]):
        right = percent(named == bug for bug, named, _ in answers)
        wrong = percent(named not in (bug, None) for bug, named, _ in answers)
        cells.append(f"{right} / {wrong}; {fmean(runs for _, _, runs in answers):.0f}")
    both = [own for own in trials if own.ours[0] == own.peer[0] == own.bug]
    return [name(row), *cells, f"{sum(own.ours[1] for own in both) / sum(own.peer[1] for own in both):.2f}"]


def hasty_trial(row, seed):
    """At the default confidence, mistakes are too rare to be counted."""
    world = suite(row, seed)
    answer = whole_search(world, HASTY)
    return answer.culprit, answer.confidence, answer.culprit in world.bugs


def calibration(answers):
    for low, high in pairwise((HASTY, 0.9, 0.99, 0.999, 1)):
        group = [(stated, right) for named, stated, right in answers if named is not None and low <= stated < high]
        expected, wrong = sum(1 - stated for stated, _ in group), sum(not right for _, right in group)
        yield [f"{low} to {high}", str(len(group)), f"{expected:.1f}", str(wrong)]


def verification(row, trials):
    true, runs, *false = zip(*(own.repairs for own in trials if own.repairs), strict=True)
    return [name(row), f"{percent(true)}; {fmean(runs):.0f}", *map(percent, false)]


def main():
    with ProcessPoolExecutor() as pool:
        rows = {row: list(pool.map(partial(trial, row), range(TRIALS), chunksize=10)) for row in ROWS}
        answers = [own for row in ROWS for own in pool.map(partial(hasty_trial, row), range(TRIALS), chunksize=10)]
    answers += [(own.ours[0], own.confidence, own.ours[0] == own.bug) for trials in rows.values() for own in trials]
    every = [own for trials in rows.values() for own in trials]
    print("Each cell: % right / % blamed wrongly; mean task runs.\n")
    table(
        ["Broken", "culprit-mcp", "Wilson rule alone", "Runs, where both are right"],
        (accuracy(row, trials) for row, trials in rows.items()),
    )
    print(f"The last reruns took chance for an outage {sum(own.false_alarms for own in every)} times.\n")
    table(["Stated confidence", "Culprits named", "Wrong, if it is honest", "Wrong"], calibration(answers))
    print("Each cell: % verified.\n")
    table(
        ["Broken", "True repair; mean runs", "One task unmended", "No repair", "No repair, in five tries"],
        (verification(row, trials) for row, trials in rows.items() if row[0]),
    )
    table(
        ["Command fails before → after", "True repair; mean runs", "No repair", "No repair, in five tries"],
        (commands(before, after) for before, after in COMMAND_ROWS),
    )
