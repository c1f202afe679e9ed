"""The search on generated histories."""

import random
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from benchmarks.simulation import REFACTOR, World, search
from culprit_mcp.search.evidence import Run
from culprit_mcp.search.graph import Graph
from culprit_mcp.search.judges.judge import Policy
from culprit_mcp.search.strategy.proof.minimise import minimise


@st.composite
def graphs(draw):
    """Every node leads to the last one."""
    size = draw(st.integers(2, 30))
    parents = [[]] + [[draw(st.integers(max(0, node - 4), node - 1))] for node in range(1, size)]
    for node in range(size - 1):
        if not any(node in above for above in parents):
            parents[draw(st.integers(node + 1, size - 1))].append(node)
    return Graph(parents)


@given(graphs())
def test_ancestor_sums(graph):
    values = np.arange(graph.size, dtype=float) ** 2
    assert list(graph.sum_over_ancestors(values)) == [values[graph.ancestors(node)].sum() for node in range(graph.size)]


@given(graphs(), st.data(), st.sampled_from([1, 3]), st.booleans())
def test_a_steady_bug_is_found_in_any_graph(graph, data, width, deterministic):
    bug = data.draw(st.integers(1, graph.today))
    found = search(World(graph, (bug,)), Policy(width=width, deterministic=deterministic)).findings
    assert (found.status, found.culprit, found.undo) == ("found", bug, "passes")


@settings(max_examples=150)
@given(st.text("..tX", min_size=1, max_size=30), st.data())
def test_half_finished_states_never_get_the_blame(pattern, data):
    size = len(pattern) + 2
    bug, conflicts = data.draw(st.integers(1, size - 1)), data.draw(st.frozensets(st.integers(1, size - 1), max_size=3))
    found = search(World(Graph.line(size), (bug,), broken=pattern + ".", conflicts=conflicts)).findings
    assert found.culprit == bug or (found.status == "ambiguous" and bug in found.suspects)


@given(st.integers(2, 12), st.integers(1, 5), st.integers(1, 20))
def test_a_broken_stretch_that_fails_like_the_bug(start, length, bug):
    broken = ("." * (start - 1) + "X" * length).ljust(20, ".")
    assume(bug != start + length)  # With no passing state between them, the two are one breakage.
    assert search(World(Graph.line(21), (bug,), broken=broken, silent=True)).findings.culprit == bug


@given(st.sets(st.integers(1, 20), min_size=2, max_size=3))
def test_every_culprit_is_named(bugs):
    found = search(World(Graph.line(21), tuple(bugs))).findings
    assert [found.culprit, *found.others] == sorted(bugs)


@pytest.mark.parametrize("bug", range(1, 21))
def test_a_steady_bug_in_twenty_edits_is_cheap(bug):
    outcome = search(World(Graph.line(21), (bug,)))
    assert outcome.steps <= 5
    assert outcome.runs <= 12 + (bug == 20)


def test_the_refactor_at_every_fifth_position():
    for bug in range(1, 131, 5):
        found = search(World(Graph.line(131), (bug,), broken=REFACTOR)).findings
        assert found.culprit == bug or bug in found.suspects


def test_flaky_checks_are_mostly_right_and_flakiness_alone_is_not_blamed():
    def blamed(seed, bugs, before, after):
        return search(World(Graph.line(21), bugs, before, after, dice=random.Random(seed))).findings.culprit

    assert sum(blamed(seed, (seed % 20 + 1,), 0, 0.5) == seed % 20 + 1 for seed in range(30)) >= 28
    assert [blamed(seed, (), 0.5, 0.5) for seed in range(8)] == [None] * 8


def test_one_lucky_pass_is_not_no_regression():
    assert search(World(Graph.line(21))).runs == 17
    assert search(World(Graph.line(21)), Policy(deterministic=True)).runs == 1


@given(
    st.integers(1, 40).flatmap(
        lambda size: st.tuples(st.just(size), st.sets(st.integers(0, size - 1), min_size=1, max_size=3))
    )
)
def test_delta_debugging_finds_exactly_what_is_needed(case):
    size, needed = case

    def is_enough(items):
        yield from ()
        return needed <= set(items)

    with pytest.raises(StopIteration) as end:
        next(minimise(list(range(size)), is_enough, 1000))
    assert end.value.value == (sorted(needed), True)


class Revisiting(World):
    """Each state is a set of switches, of which the first is the bug. States come back, and nothing can be undone."""

    states = ()

    def identity(self, node):
        return str(sorted(self.states[node]))

    def tree(self, node, without=()):
        return None if without else self.identity(node)

    def possible_mends(self, node, clues):
        return [range(later, later + 1) for later in range(node + 1, self.graph.today) if 0 not in self.states[later]]

    def run(self, tree, task=""):
        return Run("fail", "bug") if "0" in tree else Run("pass")


@settings(max_examples=200)
@given(st.lists(st.integers(0, 2), min_size=1, max_size=12))
def test_the_culprit_is_where_it_stopped_passing_for_good(flips):
    flips += [0] * (1 - flips.count(0) % 2)
    world = Revisiting(Graph.line(len(flips) + 1))
    world.states = list(accumulate(flips, lambda state, switch: state ^ {switch}, initial=set()))
    outcome = search(world)
    assert outcome.findings.culprit == max(number for number, switch in enumerate(flips, 1) if switch == 0)
    assert outcome.runs < 60
