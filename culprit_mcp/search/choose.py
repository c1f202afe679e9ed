"""Picks the runs that will tell the most about the culprit."""

import itertools

import numpy as np

from culprit_mcp.search.graph import Floats
from culprit_mcp.search.posterior import Posterior
from culprit_mcp.search.view import EXHAUSTED, View

# Among suspects that untestable states hide, the one whose undoing helps is the culprit by definition.
HIDDEN_FALSE_CURE = 1e-4
_WORTHWHILE = 1e-7  # Nats.
_MAX_UNDONE = 64


def chances_usable(view: View) -> Floats:
    """For each node, the chance that a run gives a pass or today's failure. Broken states come in stretches."""
    seen = {
        node: view.judge.chance_usable(tree) if tree else 0.0
        for node, tree in view.trees.items()
        if view.has_seen(node)
    }
    # A small bonus for going back to a state keeps the number of steps down.
    chances = np.full(view.graph.size, 0.9)
    order = sorted(seen)
    for left, right in itertools.pairwise(order):
        between = np.arange(left + 1, right)
        broken = [end for end in (left, right) if seen[end] < 0.5]
        for end in broken:
            chances[between] *= 1 - 0.75 ** np.abs(between - end)
        if len(broken) == 2:
            chances[between] = np.maximum(chances[between] * 0.5, 2 * EXHAUSTED)
    chances[order] = [seen[node] if seen[node] >= EXHAUSTED else 0 for node in order]
    return np.asarray(chances * view.open * ~view.superseded)


def best_states(view: View, posterior: Posterior, usable: Floats, count: int) -> tuple[list[int], float]:
    """Up to `count` nodes that are the most informative together, and the worth of the first."""
    chosen: list[int] = []
    best = 0.0
    while len(chosen) < count:
        worth = posterior.gains(view.graph, chosen) * usable
        node = int(worth.argmax())
        if worth[node] < _WORTHWHILE:
            break
        best = best or float(worth[node])
        near_best = map(int, np.flatnonzero(worth > worth[node] / 3)) if view.logbook.stored else iter(())
        stored = [other for other in near_best if view.space.identity(other) in view.logbook.stored]
        free = [other for other in stored if other not in view.trees and other not in chosen]
        chosen.append(max(free, key=lambda other: worth[other]) if free else node)
    return chosen, best


def best_undo(view: View, posterior: Posterior) -> tuple[str | None, float]:
    """The most informative tree among today's without half of the suspects, a quarter, and so on down to one."""
    suspects = posterior.likeliest(0.95)
    if len(suspects) > _MAX_UNDONE:
        return None, 0.0
    # The changes that begin and end a broken stretch cannot be undone one without the other.
    inner = tuple(node for node in suspects if not _is_at_an_edge(view, node))
    groups: list[tuple[int, ...]] = [(node,) for node in suspects if node not in inner]
    pending = [inner] * bool(inner)
    while pending:
        groups.append(group := pending.pop())
        if len(group) > 1:
            pending += [group[: len(group) // 2], group[len(group) // 2 :]]
    spoiled = [
        set(nodes)
        for nodes, (tree, _) in view.undos.items()
        if tree and view.judge.has_seen(tree) and view.judge.chance_usable(tree) < 0.5
    ]

    def worth(group: tuple[int, ...]) -> float:
        tree = view.undos.get(group, ("", 0))[0]
        if tree is None or view.is_exhausted(tree):
            return 0.0
        if view.judge.has_seen(tree):
            if view.verdict(tree, 0.5, group[0], 0.999) is not None:
                return 0.0
            usable = view.judge.chance_usable(tree)
        else:
            usable = 0.85 * 0.97 ** (len(group) - 1)
            for nodes in spoiled:  # Whatever spoiled that undo is likely to be in this one to the same degree.
                usable *= 1 - 0.9 * len(nodes.intersection(group)) / len(nodes)
        return usable * posterior.gain_of_undo(view.mask(group), view.judge.counts(tree), HIDDEN_FALSE_CURE)

    # Making a tree shows whether it conflicts or has been run, which can lower its worth.
    ranked = {group: worth(group) for group in groups}
    while ranked:
        group = max(ranked, key=lambda group: ranked[group])
        if ranked[group] < _WORTHWHILE:
            break
        if group in view.undos:
            return view.undos[group][0], ranked[group]
        view.undo(group, HIDDEN_FALSE_CURE)
        ranked[group] = worth(group)
    return None, 0.0


def _is_at_an_edge(view: View, node: int) -> bool:
    seen = [other for other in (node, *view.graph.parents[node]) if other in view.trees and view.has_seen(other)]
    return any(view.counts(other).any() for other in seen)
