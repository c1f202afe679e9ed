"""Ranks states and undone trees by their *worth*: the expected information, times the chance of a usable run."""

import numpy as np

from culprit_mcp.search import tuning
from culprit_mcp.search.graph import Floats, nodes_in
from culprit_mcp.search.model.information import gain_of_undo, gains_of_states
from culprit_mcp.search.model.posterior import Posterior
from culprit_mcp.search.strategy.belief import unrefuted
from culprit_mcp.search.strategy.hidden import has_usable_edge, suspects_of
from culprit_mcp.search.strategy.settling import is_good
from culprit_mcp.search.view import View

Group = tuple[int, ...]  # Nodes that are undone together.


def best_states_sparing_repeats(view: View, posterior: Posterior, usable: Floats) -> tuple[list[int], float]:
    """A node for each worker, and the worth of the best.

    A state that does not split the unrefuted changes can only show that an earlier run was luck. So it waits while
    the doubt is mostly of another kind, and is not run at all once luck can no longer change the answer.
    """
    left = unrefuted(view)
    doubt_from_luck = 1 - posterior.chances[left].sum()
    if view.judge.sees_through and doubt_from_luck < tuning.LUCK_WORTH_A_REPEAT * (1 - posterior.leader_chance):
        held = view.graph.sum_over_ancestors(left.astype(float))
        splits = (held > 0) & (held < left.sum())
        nodes, worth = _best_states(view, posterior, np.where(splits, usable, 0))
        if nodes or doubt_from_luck < tuning.LUCK_WORTH_A_REPEAT * (1 - view.judge.policy.confidence):
            return nodes, worth
    return _best_states(view, posterior, usable)


def _best_states(view: View, posterior: Posterior, usable: Floats) -> tuple[list[int], float]:
    """The nodes that are the most informative together."""
    chosen: list[int] = []
    best_worth = 0.0
    while len(chosen) < view.judge.width:
        worth = gains_of_states(posterior, view.graph, chosen) * usable
        if worth.max() < tuning.WORTHWHILE_GAIN:
            break
        if not chosen:
            best_worth = float(worth.max())
        chosen.append(_best_or_stored(view, worth, chosen))
    return chosen, best_worth


def _best_or_stored(view: View, worth: Floats, chosen: list[int]) -> int:
    """The node of most worth, unless one that is nearly as good has runs stored by an earlier search."""
    best = int(worth.argmax())
    if not view.logbook.stored:
        return best
    nearly_as_good = nodes_in(worth > worth[best] / tuning.STORED_RUN_ADVANTAGE)
    stored = [node for node in nearly_as_good if view.space.identity(node) in view.logbook.stored]
    unused = [node for node in stored if node not in view.trees and node not in chosen]
    return max(unused, key=lambda node: worth[node], default=best)


def best_undo(view: View, posterior: Posterior) -> tuple[str | None, float]:
    """The most informative tree among today's without some of the suspects, and its worth."""
    suspects = suspects_of(posterior)
    if len(suspects) > tuning.MAX_HIDDEN_SUSPECTS:
        return None, 0.0
    spoiled = _spoiled_groups(view)
    worth = {group: _worth_of_undo(view, posterior, group, spoiled) for group in _groups_to_undo(view, suspects)}
    while worth:
        best = max(worth, key=lambda group: worth[group])
        if worth[best] < tuning.WORTHWHILE_GAIN:
            break
        if best in view.undos:
            return view.undos[best].tree, worth[best]
        # Trees are costly, so only the best is made. It may conflict or have been run, which lowers its worth.
        view.add_undo(best, tuning.HIDDEN_FALSE_CURE)
        worth[best] = _worth_of_undo(view, posterior, best, spoiled)
    return None, 0.0


def _groups_to_undo(view: View, suspects: list[int]) -> list[Group]:
    """All the suspects inside a half-finished stretch, their halves, their quarters, and so on down to each one.

    The changes that begin and end the stretch stay out of those groups: undoing only one of them breaks the tree.
    """
    inside = tuple(node for node in suspects if not has_usable_edge(view, node))
    groups: list[Group] = [(node,) for node in suspects if node not in inside]
    pending = [inside] if inside else []
    while pending:
        group = pending.pop()
        groups.append(group)
        if len(group) > 1:
            middle = len(group) // 2
            pending += [group[:middle], group[middle:]]
    return groups


def _spoiled_groups(view: View) -> list[set[int]]:
    """Those whose undoing was seen to break something else."""
    return [
        set(group)
        for group, undo in view.undos.items()
        if undo.tree and view.judge.is_unlikely_usable(undo.tree, below=tuning.BROKEN_BELOW)
    ]


def _worth_of_undo(view: View, posterior: Posterior, group: Group, spoiled: list[set[int]]) -> float:
    judge = view.judge
    undo = view.undos.get(group)
    if undo and (undo.tree is None or undo.tree in view.trees.values()):  # A state is weighed as a state.
        return 0.0
    if undo and undo.tree and judge.has_seen(undo.tree):
        if judge.is_exhausted(undo.tree):
            return 0.0
        if is_good(view, undo.tree, tuning.EVEN_ODDS, group[0], tuning.UNDO_SETTLED) is not None:
            return 0.0
        usable = judge.chance_usable(undo.tree)
        counts = judge.counts(undo.tree)
    else:
        usable = _chance_undo_is_usable(group, spoiled)
        counts = judge.no_counts()
    return usable * gain_of_undo(posterior, view.graph.with_merged(group), counts, tuning.HIDDEN_FALSE_CURE)


def _chance_undo_is_usable(group: Group, spoiled: list[set[int]]) -> float:
    """For a tree that has not been run. The more of a spoiled group it undoes, the likelier it is spoiled too."""
    chance = tuning.UNDO_USABLE * tuning.FURTHER_UNDO_USABLE ** (len(group) - 1)
    for nodes in spoiled:
        chance *= 1 - tuning.SPOILED_AGAIN * len(nodes.intersection(group)) / len(nodes)
    return chance
