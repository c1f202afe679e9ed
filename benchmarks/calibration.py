"""How often the search is right, wrong or undecided, beside git-bayesect and plain bisection."""

import random
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import fmean

import numpy as np
from git_bayesect import Bisector

from benchmarks.simulation import REFACTOR, World, search
from benchmarks.table import table
from culprit_mcp.search.graph import Graph

EDITS, TRIALS, MAX_RUNS = 20, 400, 400
UNDECIDED = "undecided"
ROWS = {
    "0 → 100%": {},
    "0 → 50%": {"after": 0.5},
    "0 → 30%": {"after": 0.3},
    "10 → 100%": {"before": 0.1},
    "10 → 60%": {"before": 0.1, "after": 0.6},
    "0 → 100%, 25% unrelated failures": {"unrelated": 0.25},
    "0 → 100%, 40% unrelated failures": {"unrelated": 0.4},
    "130-edit refactor": {"broken": REFACTOR},
    **{f"No regression, {rate:.0%} flaky": {"before": rate, "after": rate} for rate in (0.1, 0.3, 0.6)},
}


def ours(world):
    outcome = search(world, max_runs=MAX_RUNS)
    found = outcome.findings
    return UNDECIDED if found.status in ("ambiguous", "inconclusive") else found.culprit, outcome.runs


def fails(world, node):
    return world.run(world.tree(node)).outcome != "pass"


def bayesect(confidence, world):
    """Its index 0 is the newest state. The last index says that even the oldest state is bad."""
    today = world.graph.today
    bisector = Bisector(np.ones(today + 1))
    for runs in range(1, MAX_RUNS + 1):
        index = bisector.select()
        bisector.record(index, fails(world, today - index))
        if bisector.distribution.max() >= confidence:
            return today - int(bisector.distribution.argmax()) or None, runs
    return UNDECIDED, MAX_RUNS


def plain(world):
    """Like `git bisect run`, it takes the user's word for the two ends."""
    good, bad, runs = 0, world.graph.today, 0
    while bad - good > 1:
        middle, runs = (good + bad) // 2, runs + 1
        good, bad = (good, middle) if fails(world, middle) else (middle, bad)
    return bad, runs


METHODS = {
    "culprit-mcp": ours,
    "git-bayesect at 0.99": partial(bayesect, 0.99),
    "git-bayesect at 0.95": partial(bayesect, 0.95),
    "Plain bisection": plain,
}


def trial(method, options, seed):
    edits = len(options.get("broken", "")) or EDITS
    bug = None if options.get("before", 0) == options.get("after", 1) else seed % edits + 1
    answer, runs = METHODS[method](
        World(Graph.line(edits + 1), (bug,) if bug else (), dice=random.Random(seed), **options)
    )
    return answer if answer == UNDECIDED else "right" if answer == bug else "wrong", runs


def cell(pool, method, options):
    seeds = range(len(options.get("broken", "")) or TRIALS)
    verdicts, runs = zip(*pool.map(partial(trial, method, options), seeds, chunksize=10), strict=True)
    shares = (f"{100 * verdicts.count(verdict) / len(seeds):.3g}" for verdict in ("right", "wrong", UNDECIDED))
    return f"{' / '.join(shares)}; {fmean(runs):.1f}"


def main():
    print("Each cell: % right / % wrong / % undecided; mean runs.\n")
    with ProcessPoolExecutor() as pool:
        rows = ([name, *(cell(pool, method, options) for method in METHODS)] for name, options in ROWS.items())
        table(["Fails before → after", *METHODS], rows)
