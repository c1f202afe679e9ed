"""How often the search is right, wrong or undecided, beside git-bayesect and plain bisection.

Each method gives an answer, and the number of times that it ran the check. An answer is the culprit's number, None for
"nothing broke", or UNDECIDED.
"""

import random
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import fmean

import numpy as np
from git_bayesect import Bisector

from benchmarks.simulation import REFACTOR, World, search
from benchmarks.table import table
from culprit_mcp.search import tuning
from culprit_mcp.search.graph import Graph
from culprit_mcp.search.judges.judge import Policy

EDITS = 20
TRIALS = 400
MAX_RUNS = 400  # The product's default limit, which every method gets.
UNDECIDED = "undecided"


def newly_flaky(dice):
    return {"after": dice.uniform(0.2, 1)}


def flakier(dice):
    before = dice.uniform(0, 0.5)
    return {"before": before, "after": dice.uniform(before + 0.3, 1)}


def always_flaky(dice):
    return dict.fromkeys(("before", "after"), dice.uniform(0.1, 0.8))


# Each row's traits, or the function that draws them for each trial.
ROWS = {
    "0 → 100%": {},
    "0 → anywhere from 20 to 100%": newly_flaky,
    "Up to 50% → at least 30 points more": flakier,
    "0 → 50%": {"after": 0.5},
    "0 → 100%, 30% unrelated failures": {"unrelated": 0.3},
    "130-edit refactor": {"broken": REFACTOR},
    "130-edit refactor, silent check": {"broken": REFACTOR, "silent": True},
    "No regression, 10 to 80% flaky": always_flaky,
}


class PeerScript:
    """The script that a careful user gives a peer. It reads the check's output, as our search does."""

    def __init__(self, world):
        self.world = world
        self.runs = 0
        self.skipped = set()

    def test(self, node):
        """Say "good", "bad" or "skip". An unrelated flake is run again, and a half-finished state is skipped."""
        run = self._run(node)
        while run.signature == "unrelated":
            run = self._run(node)
        if run.outcome == "pass":
            return "good"
        if run.signature == "bug":
            return "bad"
        self.skipped.add(node)
        return "skip"

    def _run(self, node):
        self.runs += 1
        return self.world.run(self.world.tree(node))


def ours(policy, world):
    searched = search(world, policy, max_runs=MAX_RUNS)
    if searched.findings.status in ("ambiguous", "inconclusive"):
        return UNDECIDED, searched.runs
    return searched.findings.culprit, searched.runs


def bayesect(confidence, world):
    """git-bayesect counts backwards: its index 0 is the newest state.

    Its way to skip a state is to give it no prior weight. It may still choose that state, and then the nearest older
    one is run, which tells it just as much.
    """
    today = world.graph.today
    script = PeerScript(world)
    bisector = Bisector(np.ones(today + 1))
    while bisector.distribution.max() < confidence:
        if script.runs >= MAX_RUNS:
            return UNDECIDED, script.runs
        node = today - bisector.select()
        while node in script.skipped:
            node -= 1
        bisector.record(today - node, {"good": False, "bad": True, "skip": None}[script.test(node)])

    first_bad = today - int(bisector.distribution.argmax())
    if first_bad == 0:  # Even the oldest state is bad, so nothing broke.
        return None, script.runs
    if first_bad - 1 in script.skipped:  # The skipped state could be the culprit just as well.
        return UNDECIDED, script.runs
    return first_bad, script.runs


def plain(world):
    """Like `git bisect run`, it takes the user's word for the ends, and gives up if only skipped states remain."""
    script = PeerScript(world)
    good = 0
    bad = world.graph.today
    while bad - good > 1:
        untried = [node for node in range(good + 1, bad) if node not in script.skipped]
        if not untried:
            return UNDECIDED, script.runs
        middle = (good + bad) // 2
        node = min(untried, key=lambda node: abs(node - middle))
        verdict = script.test(node)
        if verdict == "good":
            good = node
        elif verdict == "bad":
            bad = node
    return bad, script.runs


METHODS = {
    "culprit-mcp, edits": partial(ours, Policy()),
    "culprit-mcp, commits": partial(ours, Policy(steady=tuning.STEADY_IN_COMMITS, trusts_the_old_end=True)),
    "git-bayesect at 0.99": partial(bayesect, 0.99),
    "git-bayesect at 0.95": partial(bayesect, 0.95),
    "Plain bisection": plain,
}


def make_world(options, seed):
    """The seed puts the culprit at each position in turn."""
    dice = random.Random(seed)
    if callable(options):
        options = options(dice)
    edits = len(options["broken"]) if "broken" in options else EDITS
    world = World(Graph.line(edits + 1), dice=dice, **options)
    if world.before != world.after:
        world.bugs = (seed % edits + 1,)
    return world


def trial(method, options, seed):
    world = make_world(options, seed)
    with np.errstate(divide="ignore", invalid="ignore"):  # git-bayesect takes the logarithm of a skipped state's 0.
        answer, runs = METHODS[method](world)
    if answer == UNDECIDED:
        return UNDECIDED, runs
    truth = world.bugs[0] if world.bugs else None
    if answer == truth:
        return "right", runs
    return "wrong", runs


def cell(pool, method, options):
    trials = TRIALS
    if isinstance(options, dict) and not options.keys() & {"after", "unrelated"}:
        trials = len(options.get("broken", "")) or EDITS  # Nothing is random, so one for each position is enough.
    verdicts, runs = zip(*pool.map(partial(trial, method, options), range(trials), chunksize=10), strict=True)
    shares = [f"{100 * verdicts.count(verdict) / trials:.3g}" for verdict in ("right", "wrong", UNDECIDED)]
    return f"{' / '.join(shares)}; {fmean(runs):.1f}"


def row(pool, name):
    return [name, *(cell(pool, method, ROWS[name]) for method in METHODS)]


def main():
    print("Each cell: % right / % wrong / % undecided; mean runs.\n")
    with ProcessPoolExecutor() as pool:
        table(["Fails before → after", *METHODS], (row(pool, name) for name in ROWS))
