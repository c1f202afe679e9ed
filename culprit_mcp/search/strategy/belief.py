"""Gives the model what a view has observed."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from culprit_mcp.search.graph import Floats, Mask
from culprit_mcp.search.model.posterior import Posterior, StateSample, UndoSample
from culprit_mcp.search.view import View


def posterior_of(view: View) -> Posterior:
    return _posterior(view, view.prior)


def posterior_without_clues(view: View) -> Posterior:
    """What the runs alone say, with every possible culprit equally likely at first."""
    return _posterior(view, np.where(view.prior > 0, 1.0, 0.0))


def chance_good(view: View, tree: str, prior: float, culprit: int) -> float:
    """The chance that `tree` is free of the failure, if `culprit` is right.

    The tree's own runs are left out in estimating the rates, or a surprising result would pass for flakiness.
    """
    is_an_end = tree in (view.judge.today, view.judge.old)
    posterior = _posterior(view, view.prior, leaving_out=None if is_an_end else tree)
    return float(posterior.chances_good(view.judge.counts(tree), prior)[culprit])


def rivals_of(view: View, suspect: int) -> Mask:
    """The other possible culprits that no usable state separates from `suspect`."""
    rivals = view.prior > 0
    for node in view.trees:
        if view.in_range[node] and view.has_result(node):
            rivals &= view.graph.ancestors(node) == view.graph.contains(node, suspect)
    rivals[suspect] = False
    return rivals


def unrefuted(view: View) -> Mask:
    """The possible culprits that plain bisection would have left, since it trusts every run of a state."""
    left = view.prior > 0
    for node in view.trees:
        if view.in_range[node] and view.has_passed(node):
            left &= ~view.graph.ancestors(node)
        if view.in_range[node] and view.has_failed(node):
            left &= view.graph.ancestors(node)
    return left


def _posterior(view: View, prior: Floats, leaving_out: str | None = None) -> Posterior:
    states = _state_samples(view, leaving_out)
    undos = _undo_samples(view, leaving_out={leaving_out, *states})
    tasks = len(view.judge.counts(view.judge.today))
    return Posterior(view.judge.rates, prior, tasks, list(states.values()), undos)


def _state_samples(view: View, leaving_out: str | None) -> dict[str, StateSample]:
    """One sample for each tree that was run, however many nodes have it."""
    places: defaultdict[str, set[int]] = defaultdict(set)
    for node, tree in view.trees.items():
        if tree and tree != leaving_out and view.in_range[node] and view.judge.has_seen(tree):
            places[tree].update(view.twins.places_of(node))
    samples = {}
    for tree, nodes in places.items():
        has_change = np.mean([view.graph.ancestors(node).astype(float) for node in nodes], axis=0)
        counts = view.judge.counts(tree)
        if tree == view.judge.today:
            counts = counts + np.array([0, view.judge.policy.failures_seen])
        samples[tree] = StateSample(has_change, counts)
    return samples


def _undo_samples(view: View, leaving_out: Collection[str | None]) -> list[UndoSample]:
    """An undone tree may equal a state or another undone tree, and its runs must count only once."""
    samples: dict[str, UndoSample] = {}
    for nodes, (tree, false_cure) in view.undos.items():
        if tree and tree not in leaving_out and tree not in samples and view.judge.has_result(tree):
            samples[tree] = UndoSample(view.graph.with_merged(nodes), view.judge.counts(tree), false_cure)
    return list(samples.values())
