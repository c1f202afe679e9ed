"""The search on generated histories."""

import random
from collections import Counter
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.simulation import REFACTOR, World, search
from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Run
from culprit_mcp.search.graph import Graph
from culprit_mcp.search.judges.judge import Policy
from culprit_mcp.search.model import rates
from culprit_mcp.search.space import Clues
from culprit_mcp.search.strategy.proof.minimise import find_the_one, minimise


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
    found = search(World(Graph.line(21), (bug,), broken=broken, silent=True)).findings
    ends = [start, start + length]
    if bug in ends:  # No run can tell which of the two has the bug.
        assert (found.status, found.suspects) == ("ambiguous", ends)
    else:
        assert found.culprit == bug


@given(st.sets(st.integers(1, 20), min_size=2, max_size=3))
def test_every_culprit_is_named(bugs):
    found = search(World(Graph.line(21), tuple(bugs))).findings
    assert [found.culprit, *found.others] == sorted(bugs)


@pytest.mark.parametrize("bug", range(1, 21))
def test_a_steady_bug_in_twenty_edits_is_cheap(bug):
    outcome = search(World(Graph.line(21), (bug,)))
    assert outcome.steps <= 5
    assert outcome.runs <= 12 + (bug > 18)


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


@pytest.mark.parametrize(("place", "most_questions"), [(0, 1), (1, 3), (5, 6), (39, 11)])
def test_the_likeliest_hunks_are_tried_first(place, most_questions):
    asked = []

    def is_enough(items):
        yield from ()
        asked.append(items)
        return place in items

    list(find_the_one(list(range(40)), is_enough, is_innocent=lambda items: place not in items, size=1))
    assert asked[-1] == [place]
    assert len(asked) <= most_questions


@pytest.mark.parametrize(("good", "bad"), [((0, 0), (0, 0)), ((3, 0), (1, 4)), ((9, 2), (0, 6)), ((30, 25), (11, 47))])
def test_the_likelihood_is_the_integral_over_both_rates(good, bad):
    kind = tuning.FLAKIER
    before, after = np.meshgrid(*[np.linspace(0.0005, 0.9995, 1000)] * 2)

    def density(rate, passes, failures):
        return (1 - rate) ** passes * rate**failures

    prior = density(before, *np.subtract(kind.before, 1)) * density(after, *np.subtract(kind.after, 1))
    prior *= after - before > kind.least_rise
    integral = (prior * density(before, *good) * density(after, *bad)).sum() / prior.sum()
    model = rates.RatePrior({kind: 1}, {kind: 1}).log_likelihood(np.array([good]), np.array([bad]), np.ones(1))
    assert np.exp(model[0]) == pytest.approx(integral, rel=0.06, abs=0)


class Watched(World):
    """Keeps the trees that were run. One change may be singled out by the clues."""

    suspect = None

    def clues(self, failures):
        weights = np.ones(self.graph.size)
        if self.suspect:
            weights[self.suspect] = 2 * self.graph.size
        return Clues(weights, np.zeros(self.graph.size, dtype=bool))

    def run(self, tree, task=""):
        self.trees.append(tree)
        return super().run(tree, task)


def watched(size, bugs, suspect=None, **traits):
    world = Watched(Graph.line(size), bugs, **traits)
    world.trees, world.suspect = [], suspect
    return world


def test_a_good_clue_is_tried_at_once_and_spares_the_old_end():
    world = watched(65, (20,), suspect=20)
    assert search(world, Policy(steady=0.5, failures_seen=1, trusts_the_old_end=True)).findings.culprit == 20
    assert world.trees[:2] == ["64|", "64|20"]
    assert set(world.trees) == {"64|", "64|20", "19|", "20|"}
    assert len(world.trees) <= 6


@pytest.mark.parametrize("bug", [3, 19, 21, 64])
def test_a_wrong_clue_only_costs_runs(bug):
    outcome = search(watched(65, (bug,), suspect=20), Policy(trusts_the_old_end=True))
    assert outcome.findings.culprit == bug
    assert outcome.runs <= 16


def test_an_old_end_that_was_trusted_wrongly_is_found_out():
    assert search(World(Graph.line(21), before=1), Policy(trusts_the_old_end=True)).findings.status == "never_passed"


@pytest.mark.parametrize("bug", [38, 46, 93, 95])
def test_steady_states_are_not_repeated_while_the_suspects_are_hidden(bug):
    world = watched(131, (bug,), broken=REFACTOR)
    search(world)
    assert max(Counter(tree for tree in world.trees if tree.endswith("|")).values()) <= 3


class Masked(World):
    """`lint && test`. The later bug breaks the lint, which hides the earlier one's failure."""

    def run(self, tree, task=""):
        node, undone = self.parse(tree)
        for bug, failure in zip(reversed(self.bugs), ("lint", "test"), strict=True):
            if bug <= node and bug not in undone:
                return Run("fail", failure, "AssertionError")
        return Run("pass")


@pytest.mark.parametrize("bugs", [(1, 40), (3, 12), (8, 25), (20, 21), (18, 38), (30, 36)])
def test_a_fault_behind_a_later_one_is_found_cheaply(bugs):
    outcome = search(Masked(Graph.line(41), bugs))
    assert (outcome.findings.culprit, *outcome.findings.others) == bugs
    assert outcome.runs <= 30


class Moving(World):
    """The bug fails another test in each run. With `always`, one more test fails in every state."""

    always = False

    def run(self, tree, task=""):
        failed = {"old": "assertion"} if self.always else {}
        if super().run(tree).outcome == "fail":
            failed[f"test {self.dice.randrange(40)}"] = "assertion"
        return Run("fail", repr(failed), "assertion", failed, finished=1) if failed else Run("pass")


@pytest.mark.parametrize("always", [False, True])
def test_a_failure_that_moves_from_test_to_test_is_one_failure(always):
    for bug in range(1, 21, 2):
        world = Moving(Graph.line(21), (bug,), dice=random.Random(bug))
        world.always = always
        outcome = search(world)
        assert outcome.findings.culprit == bug
        assert outcome.runs <= 20


def test_a_moving_failure_that_was_always_there_is_not_blamed():
    for seed in range(4):
        assert search(Moving(Graph.line(21), (), 0.6, 0.6, dice=random.Random(seed))).findings.culprit is None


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
