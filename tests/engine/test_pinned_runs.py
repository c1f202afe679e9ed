"""The exact runs that the engine asks for on seeded simulations.

A stopped search is resumed by replay, so a change to these sequences makes stored searches run afresh. After a
change of the strategy that is meant, refresh them with `UPDATE_PINS=1 pytest tests/engine/test_pinned_runs.py`.
"""

import os
import random
from functools import partial
from itertools import groupby
from pathlib import Path

import pytest

from benchmarks.simulation import REFACTOR, World, search
from benchmarks.suites import TASKS, Suite
from culprit_mcp.search.graph import Graph
from culprit_mcp.search.judges.command import CommandJudge
from culprit_mcp.search.judges.judge import Policy
from culprit_mcp.search.judges.tasks import TaskJudge

PINS = Path(__file__).with_name("pinned_runs")
SEEDS = range(8)
LINE = Graph.line(21)
MERGES = Graph([[], [0], [1], [1], [2], [3], [4, 5], [6], [6], [7], [8], [9, 10], [11], [11], [12, 13], [14]])
STRETCHES = "..tt..XXX...t..XX..."
OF_TASKS = partial(TaskJudge, tasks=TASKS[:6], k=3)
# The kind of world, its graph, how many bugs it has, its other traits, the policy and the judge.
CASES = {
    "steady": (World, LINE, 1, {}, Policy(), CommandJudge),
    "trusted": (World, LINE, 1, {}, Policy(deterministic=True), CommandJudge),
    "two-runs-a-step": (World, LINE, 1, {}, Policy(runs=2), CommandJudge),
    "three-workers": (World, LINE, 1, {"after": 0.5}, Policy(width=3), CommandJudge),
    "merges": (World, MERGES, 1, {}, Policy(), CommandJudge),
    "flaky": (World, LINE, 1, {"after": 0.4}, Policy(), CommandJudge),
    "flaky-before": (World, LINE, 1, {"before": 0.1, "after": 0.7}, Policy(0.95), CommandJudge),
    "unrelated-flake": (World, LINE, 1, {"unrelated": 0.3}, Policy(), CommandJudge),
    "no-regression": (World, LINE, 0, {"before": 0.5, "after": 0.5}, Policy(), CommandJudge),
    "passes-now": (World, LINE, 0, {}, Policy(), CommandJudge),
    "never-passed": (World, LINE, 0, {"before": 1}, Policy(), CommandJudge),
    "three-bugs": (World, LINE, 3, {}, Policy(), CommandJudge),
    "conflicts": (World, LINE, 2, {"conflicts": frozenset(range(1, 21, 2))}, Policy(), CommandJudge),
    "half-finished": (World, LINE, 1, {"broken": STRETCHES}, Policy(), CommandJudge),
    "silent": (World, LINE, 1, {"broken": STRETCHES, "silent": True}, Policy(), CommandJudge),
    "refactor": (World, Graph.line(len(REFACTOR) + 1), 1, {"broken": REFACTOR}, Policy(), CommandJudge),
    "suite": (Suite, LINE, 1, {"before": 0.1, "after": 0.9}, Policy(), OF_TASKS),
    "one-task": (Suite, LINE, 1, {"after": 0.8, "affected": 1}, Policy(), OF_TASKS),
    "sound-suite": (Suite, LINE, 0, {"before": 0.2}, Policy(), OF_TASKS),
}


def played(case, seed):
    """One line: the bugs, the answer, and the trees in the order in which they were run."""
    kind, graph, bugs, traits, policy, judge = CASES[case]
    dice, trees = random.Random(seed), []

    class Watched(kind):
        def run(self, tree, task=""):
            trees.append(tree.removesuffix("|"))
            return super().run(tree, task)

    world = Watched(graph, tuple(sorted(dice.sample(range(1, graph.size), bugs))), dice=dice, **traits)
    found = search(world, policy, judge=judge).findings
    answer = f"{found.status} {found.culprit} {found.others} {found.suspects} {found.undo} {found.confidence:.4f}"
    counts = ((tree, len(list(repeats))) for tree, repeats in groupby(trees))
    runs = " ".join(tree if count == 1 else f"{tree}*{count}" for tree, count in counts)
    return f"bugs {list(world.bugs)}: {answer}: {runs}"


@pytest.mark.parametrize("case", CASES)
def test_the_engine_asks_for_the_pinned_runs(case):
    lines, file = [played(case, seed) for seed in SEEDS], PINS / f"{case}.txt"
    if os.environ.get("UPDATE_PINS"):
        file.write_text("\n".join([*lines, ""]))
    assert lines == file.read_text().splitlines()
