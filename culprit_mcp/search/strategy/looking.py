"""Runs several states at once, and drops those that the first results make needless."""

from collections.abc import Collection

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.model.posterior import TINY
from culprit_mcp.search.strategy.belief import posterior_of
from culprit_mcp.search.view import View


def look_at(view: View, nodes: list[int], undone_trees: Collection[str] = ()) -> Procedure[None]:
    """Take one step at each of them, in one batch. A node that is listed twice is run twice."""
    states = {node: tree for node in nodes if (tree := view.tree(node))}
    new_states = {tree for tree in states.values() if not view.judge.has_seen(tree)}
    wanted = [*(states[node] for node in nodes if node in states), *undone_trees]

    def matters(tree: str) -> bool:
        if tree not in new_states or view.judge.has_seen(tree) or len(states) == 1:
            return True
        return _could_still_tell(view, [node for node in states if states[node] == tree])

    try:
        if wanted:
            yield from view.judge.look(wanted, matters)
    finally:  # Also when the search is stopped halfway through the batch.
        view.logbook.steps |= {node: tree for node, tree in states.items() if view.judge.has_seen(tree)}


def _could_still_tell(view: View, nodes: list[int]) -> bool:
    """Whether one of these states is on the leader's edge, or the culprit may yet be on either side of it."""
    posterior = posterior_of(view)
    edge = (posterior.leader, *view.graph.parents[posterior.leader])
    total = max(posterior.chances.sum(), TINY)
    for node in nodes:
        share_before = posterior.chances[view.graph.ancestors(node)].sum() / total
        if node in edge or tuning.ONE_SIDED < share_before < 1 - tuning.ONE_SIDED:
            return True
    return False
