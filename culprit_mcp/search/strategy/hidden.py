"""Which states are likely to be half-finished, and whether they hide the suspects."""

from itertools import pairwise

import numpy as np

from culprit_mcp.search import tuning
from culprit_mcp.search.graph import Floats
from culprit_mcp.search.model.posterior import Posterior
from culprit_mcp.search.view import View


def suspects_of(posterior: Posterior) -> list[int]:
    return posterior.likeliest(tuning.SUSPECTS_SHARE)


def chances_usable(view: View) -> Floats:
    """For each node, the chance that a run there is usable. It is 0 for a node that is not to be run."""
    seen = {}
    for node, tree in view.trees.items():
        if tree is None:
            seen[node] = 0.0
        elif view.judge.has_seen(tree):
            seen[node] = view.judge.chance_usable(tree)

    chances = np.full(view.graph.size, tuning.UNSEEN_STATE_USABLE)
    for left, right in pairwise(sorted(seen)):
        between = np.arange(left + 1, right)
        broken_ends = [end for end in (left, right) if seen[end] < tuning.BROKEN_BELOW]
        for end in broken_ends:
            chances[between] *= 1 - tuning.STRETCH_GOES_ON ** np.abs(between - end)
        if len(broken_ends) == 2:
            chances[between] = np.maximum(chances[between] * tuning.BETWEEN_BROKEN_STATES, tuning.LEAST_UNSEEN_USABLE)
    for node, chance in seen.items():
        chances[node] = chance if chance >= tuning.EXHAUSTED else 0
    chances[~view.in_range | view.twins.superseded] = 0
    return chances


def are_few_and_hidden(view: View, posterior: Posterior) -> bool:
    """Whether few suspects are left, and every state that would tell them apart is likely to be half-finished."""
    suspects = suspects_of(posterior)
    if posterior.no_culprit > tuning.NO_CULPRIT_DISMISSED or not 1 < len(suspects) <= tuning.FEW_SUSPECTS:
        return False
    held = _suspects_held(view, suspects)
    splits = (held > 0) & (held < len(suspects))
    tried = [node for node in view.trees if splits[node] and view.has_seen(node)]
    if len(tried) < tuning.STATES_FOR_A_STRETCH or _has_met_a_flake(view):
        return False
    return bool((chances_usable(view)[splits] < tuning.LIKELY_BROKEN).all())


def hidden_favourites(view: View, posterior: Posterior) -> list[int]:
    """The likeliest few of many suspects, once the code has proved half-finished all over.

    In a large refactor hardly any state runs, and hardly any change can be undone whole. A faulty line still can.
    """
    trees = {*view.trees.values(), *(undo.tree for undo in view.undos.values())}
    fruitless = [tree for tree in trees if tree and view.judge.has_seen(tree) and not view.judge.has_result(tree)]
    suspects = suspects_of(posterior)
    if len(fruitless) < tuning.TREES_FOR_A_REFACTOR or len(suspects) <= tuning.FEW_SUSPECTS or _has_met_a_flake(view):
        return []
    chances = posterior.chances.round(tuning.DECIMALS_RANKED)
    favourites = sorted(suspects, key=lambda node: -chances[node])[: tuning.FAVOURITES]
    typical = np.median(view.prior[suspects])
    return sorted(node for node in favourites if view.prior[node] > tuning.LEAD_OF_A_CLUE * typical)


def group_that_masks(view: View) -> tuple[int, ...] | None:
    """The fewest changes whose undoing gave today's tree a failure that states before them have too.

    That failure may still stand, behind today's: see `proof/masked.py`. No group counts after a cure, or among flakes.
    """
    judge = view.judge
    undone = {group: undo.tree for group, undo in view.undos.items() if undo.tree}
    if judge.has_met_a_flake() or any(map(judge.has_passed, undone.values())):
        return None
    hiding = {node: tree for node, tree in view.trees.items() if tree and judge.may_hide_a_fault(tree)}
    for group in sorted(undone, key=len):
        if not judge.may_hide_a_fault(undone[group]):
            continue
        earlier = [tree for node, tree in hiding.items() if not view.graph.contains(node, group[-1])]
        if sum(judge.fail_alike(tree, undone[group]) for tree in earlier) >= tuning.STATES_FOR_A_STRETCH:
            return group
    return None


def no_state_can_tell(view: View, posterior: Posterior, usable: Floats) -> bool:
    """Whether no state that can still be run would split the suspects. More runs would then only refine the rates."""
    confidence = view.judge.policy.confidence
    suspects = posterior.likeliest(confidence)
    held = _suspects_held(view, suspects)
    if posterior.no_culprit > 1 - confidence:
        telling = held < len(suspects)  # A state before them all tells whether there is a culprit.
    elif len(suspects) == 1:
        return False
    else:
        telling = (held > 0) & (held < len(suspects))
    return not (usable[telling] > 0).any()


def has_unusable_edge(view: View, node: int) -> bool:
    """Whether its state, or one just before it, was run and gave no result."""
    return any(view.was_visited(near) and not view.has_result(near) for near in (node, *view.graph.parents[node]))


def has_usable_edge(view: View, node: int) -> bool:
    """Whether its state, or one just before it, gave a result."""
    return any(view.was_visited(near) and view.has_result(near) for near in (node, *view.graph.parents[node]))


def _suspects_held(view: View, suspects: list[int]) -> Floats:
    """For each state, how many of the suspects' changes it holds."""
    return view.graph.sum_over_ancestors(view.graph.mask(suspects).astype(float))


def _has_met_a_flake(view: View) -> bool:
    """Whether a state gave both a result and another failure. States that seem half-finished may then be unlucky."""
    judge = view.judge
    return any(judge.has_result(tree) and judge.chance_usable(tree) < 1 for tree in view.trees.values() if tree)
