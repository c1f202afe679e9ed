"""How often a measured number's culprit is found, beside bisection at the best threshold that one could pick."""

import math
import random
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean, median

from benchmarks.simulation import World
from benchmarks.table import table
from culprit_mcp.search.evidence import Evidence, Run
from culprit_mcp.search.graph import Graph
from culprit_mcp.search.judges.judge import Policy
from culprit_mcp.search.judges.number import COLD, ENDED_AT, VALUE, NumberJudge, Scale
from culprit_mcp.search.logbook import Logbook
from culprit_mcp.search.shifts.engine import ShiftSearch

EDITS, TRIALS, MAX_RUNS = 20, 400, 400
BASE = 100
PEER_TARGET = 0.97
PEER_REPEATS = (1, 3, 5, 7, 9, 11, 15, 21, 31)
# The shifts, largest first, and the machine.
ROWS = {
    "10%, with 5% noise": ([0.1], {}),
    "10%, with 5% noise and a drift of 2% a run": ([0.1], {"drift": 0.02}),
    "10%, with 5% noise, and one run in ten stalls": ([0.1], {"stalls": 0.1}),
    "30% and 15%, with 5% noise": ([0.3, 0.15], {}),
    "600%, with 5% noise": ([6], {}),
    "10%, with no noise": ([0.1], {"noise": 0}),
    "None, with 5% noise": ([], {}),
    "None, with 5% noise and a drift of 2% a run": ([], {"drift": 0.02}),
    "None, with 5% noise, and one run in ten stalls": ([], {"stalls": 0.1}),
}


@dataclass
class Machine(World):
    """A history in which some changes multiply a number, on a machine that is noisy."""

    shifts: dict[int, float] = field(default_factory=dict)
    noise: float = 0.05
    drift: float = 0.0  # Of a random walk, for each run.
    stalls: float = 0.0  # The share of runs that take up to twice as long.
    load: float = 1.0
    runs: int = 0
    trees_run: set[str] = field(default_factory=set)

    def run(self, tree, task=""):
        self.runs += 1
        self.load *= math.exp(self.dice.gauss(0, self.drift))
        if (ordinary := super().run(tree)).outcome != "pass":
            return ordinary
        node, undone = self.parse(tree)
        held = [1 + shift for own, shift in self.shifts.items() if self.graph.contains(node, own) and own not in undone]
        value = BASE * math.prod(held) * self.load * self.dice.gauss(1, self.noise)
        if self.dice.random() < self.stalls:
            value *= self.dice.uniform(1.3, 2)
        is_cold = tree not in self.trees_run
        self.trees_run.add(tree)
        return Run("pass", metrics={VALUE: value, ENDED_AT: self.runs, COLD: is_cold})


def machine(row, seed):
    sizes, traits = row
    dice = random.Random(seed)
    first = seed % EDITS + 1
    places = [first, *dice.sample([edit for edit in range(1, EDITS + 1) if edit != first], 1)]
    return Machine(Graph.line(EDITS + 1), dice=dice, shifts=dict(zip(places, sizes, strict=False)), **traits)


def search(world, policy=None, scale=None):
    evidence = Evidence()
    ends = (world.tree(0), world.tree(world.graph.today))
    engine = ShiftSearch(world, NumberJudge(evidence, policy or Policy(), *ends, [""], scale or Scale()), Logbook())
    for batch in engine.run():
        if world.runs >= MAX_RUNS:
            break
        for job in batch.jobs:
            evidence.add(job, world.run(job.tree))
    return engine


def ours(row, seed):
    """The culprit, the runs, and whether the interval holds the true shift."""
    world = machine(row, seed)
    engine = search(world)
    culprit, is_covered = engine.findings.culprit, None
    if culprit in world.shifts:
        low, high = (math.expm1(bound) for bound in engine.judge.rise(engine.shifts[culprit]).interval())
        is_covered = low - 1e-6 <= world.shifts[culprit] <= high + 1e-6
    return culprit, world.runs, is_covered


def at_a_threshold(row, repeats, seed):
    """`git bisect run`, with a script that holds the median of some runs against the middle of the largest shift.

    It is told the true levels, and takes the user's word for the ends.
    """
    world = machine(row, seed)
    (culprit, size), *rest = world.shifts.items()
    threshold = BASE * math.prod(1 + shift for place, shift in rest if place < culprit) * (1 + size / 2)
    good, bad = 0, EDITS
    while bad - good > 1:
        middle = (good + bad) // 2
        if median(world.run(world.tree(middle)).metrics[VALUE] for _ in range(repeats)) > threshold:
            bad = middle
        else:
            good = middle
    return bad == culprit, world.runs


def peer_cell(row):
    """With the fewest repeats that reach the target, or else with those that do best."""
    if not row[0]:
        return "Always blames one"
    outcomes = {}
    for repeats in PEER_REPEATS:
        right, runs = zip(*(at_a_threshold(row, repeats, seed) for seed in range(TRIALS)), strict=True)
        outcomes[repeats] = (fmean(right), fmean(runs))
        if fmean(right) >= PEER_TARGET:
            break
    right, runs = max(outcomes.values(), key=lambda outcome: outcome[0])
    return f"{100 * right:.3g} / {100 - 100 * right:.3g}; {runs:.0f}"


def cells(pool, name):
    row = ROWS[name]
    named, runs, covered = zip(*pool.map(partial(ours, row), range(TRIALS), chunksize=10), strict=True)
    truths = [next(iter(machine(row, seed).shifts), None) for seed in range(TRIALS)]
    right = fmean(own == truth for own, truth in zip(named, truths, strict=True))
    wrong = fmean(own not in (truth, None) for own, truth in zip(named, truths, strict=True))
    held = [own for own in covered if own is not None]
    coverage = f"{100 * fmean(held):.3g}" if held else ""
    return [name, f"{100 * right:.3g} / {100 * wrong:.3g}; {fmean(runs):.0f}", peer_cell(row), coverage]


def main():
    print("Each cell: % right / % blamed wrongly; mean runs.\n")
    with ProcessPoolExecutor() as pool:
        header = ["Shift", "culprit-mcp", "Bisection at the best threshold", "% of our intervals that hold the shift"]
        table(header, (cells(pool, name) for name in ROWS))
