"""Noisy suites: the whole search beside the Wilson rule alone."""

import random
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from benchmarks.simulation import World, search
from benchmarks.table import table
from culprit_mcp.search.evidence import Evidence, Run
from culprit_mcp.search.graph import Graph
from culprit_mcp.search.judge import Policy
from culprit_mcp.search.task_judge import TaskJudge

COMMITS, TRIALS, K = 30, 200, 3
TASKS = [f"task{number}" for number in range(20)]
JUDGE = partial(TaskJudge, tasks=TASKS, k=K)
# How many tasks the commit breaks, the pass rate of a sound task, and that of a broken one.
ROWS = [(3, 0.95, 0.05), (3, 0.9, 0.1), (5, 0.9, 0.2), (8, 0.85, 0.35), (3, 0.9, 0.3), (0, 0.9, 0.9)]


@dataclass
class Suite(World):
    affected: int = 3

    def run(self, tree, task=""):
        rate = self.after if self.has_bug(tree) and task in TASKS[: self.affected] else self.before
        return Run("fail" if self.dice.random() < rate else "pass")


def wilson_alone(world):
    """The same gate and the same steps, each of them final."""
    evidence = Evidence()
    judge = JUDGE(evidence, Policy(), world.tree(0), world.tree(COMMITS))

    def follow(plan):
        for batch in plan:
            for job in batch.jobs:
                evidence.add(job, world.run(job.tree, job.task))

    follow(judge.open())
    good, bad = 0, COMMITS
    while judge.p_value < 0.05 and bad - good > 1:
        middle = (good + bad) // 2
        follow(judge.look([world.tree(middle)]))
        good, bad = (middle, bad) if judge.weigh(world.tree(middle)).good else (good, middle)
    return bad if judge.p_value < 0.05 else None, len(evidence)


def trial(row, seed):
    affected, sound, broken = row
    bug = seed % COMMITS + 1 if affected else None

    def world():
        bugs, dice = (bug,) if bug else (), random.Random(seed)
        return Suite(Graph.line(COMMITS + 1), bugs, 1 - sound, 1 - broken, dice=dice, affected=affected)

    outcome = search(world(), max_runs=400 * len(TASKS), judge=JUDGE)
    return bug, (outcome.findings.culprit, outcome.runs), wilson_alone(world())


def measure(pool, row):
    trials = list(pool.map(partial(trial, row), range(TRIALS), chunksize=10))
    cells = []
    for side in (1, 2):
        right = fmean(entry[side][0] == entry[0] for entry in trials)
        wrong = fmean(entry[side][0] not in (entry[0], None) for entry in trials)
        cells.append(f"{100 * right:.3g} / {100 * wrong:.3g}; {fmean(entry[side][1] for entry in trials):.0f}")
    both = [(ours[1], theirs[1]) for bug, ours, theirs in trials if ours[0] == theirs[0] == bug]
    name = f"{row[0]} tasks, {row[1]:.0%} → {row[2]:.0%}" if row[0] else f"None; all at {row[1]:.0%}"
    return [name, *cells, f"{sum(ours for ours, _ in both) / sum(theirs for _, theirs in both):.2f}"]


def main():
    print("Each cell: % right / % blamed wrongly; mean task runs.\n")
    with ProcessPoolExecutor() as pool:
        table(
            ["Broken", "culprit-mcp", "Wilson rule alone", "Runs, where both are right"],
            (measure(pool, row) for row in ROWS),
        )
