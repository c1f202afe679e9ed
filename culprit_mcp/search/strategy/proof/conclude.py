"""The order of the proof's steps: `conclude` for one located change, and `untangle` for several hidden suspects.

Both fill in the findings and return None, or else return a later state that passes, as the floor for another stage.
"""

from collections.abc import Sequence

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.graph import nodes_in
from culprit_mcp.search.space import Part, nodes_of, whole_changes
from culprit_mcp.search.strategy.belief import rivals_of
from culprit_mcp.search.strategy.passing import find_later_pass, spot_checks
from culprit_mcp.search.strategy.proof.blame import blame_the_first, withdraw_blame
from culprit_mcp.search.strategy.proof.hunks import find_curing_hunks, shrink_hunks
from culprit_mcp.search.strategy.proof.mends import rule_out_mends
from culprit_mcp.search.strategy.proof.others import find_others, without_mended_changes
from culprit_mcp.search.strategy.proof.pieces import pieces_at_fault
from culprit_mcp.search.strategy.proof.together import undo_together
from culprit_mcp.search.strategy.proof.undoing import Undoing
from culprit_mcp.search.strategy.settling import settle, undo_verdict
from culprit_mcp.search.view import View


def conclude(undoing: Undoing, found: Findings, culprit: int, at_fault: Sequence[Part] = ()) -> Procedure[int | None]:
    """Prove a located change. `at_fault` are those of its hunks whose undoing was already seen to help, if any."""
    view = undoing.view
    floor = yield from find_later_pass(view, culprit, view.space.possible_mends(culprit, view.clues))
    if floor is not None:
        return floor

    tree, is_cured = yield from _undo_it_whole(view, culprit)
    found.hunks = view.space.hunks(culprit)
    if is_cured:
        found.undo = "passes"
        found.cure = tree
    elif view.judge.undoes:
        found.undo = "still_fails" if tree else "conflicts"
        if tree and _stands_beside_others(view, culprit, tree):
            found.status = "found"
            found.culprit = culprit
        hunks = yield from find_curing_hunks(undoing, culprit, list(at_fault))
        if not hunks:
            return (yield from _conclude_without_a_cure(undoing, found, culprit, at_fault))
        found.undo = "passes_without_hunks"
        found.hunks = hunks
        found.hunks_are_minimal = True
        found.cure = view.today_without(hunks)
    yield from _name_the_culprit(undoing, found, culprit, at_fault, doubts=[])
    return None


def untangle(undoing: Undoing, found: Findings) -> Procedure[int | None]:
    """Undoing no single one of `found.suspects` was seen to help. Try their hunks, and then several together."""
    view = undoing.view
    if view.judge.sees_through and 0 < len(found.suspects) <= tuning.MAX_HIDDEN_SUSPECTS:
        pieces = yield from pieces_at_fault(undoing, found, found.suspects)
        if pieces:
            return (yield from conclude(undoing, found, pieces[0].node, pieces))
        yield from undo_together(undoing, found, view.first_failing_state(found.suspects))
    if found.culprit is None:
        found.status = "ambiguous"
    else:
        found.status = "found"
        yield from _refine(undoing, found, doubts=[])
    return None


def _undo_it_whole(view: View, culprit: int) -> Procedure[tuple[str | None, bool]]:
    """Today's tree without the culprit, if it can be made, and whether it is a cure that breaks nothing else."""
    judge = view.judge
    tree, is_good = undo_verdict(view, culprit)
    if tree is None:
        return None, False
    if not judge.has_result(tree):
        if not judge.policy.deterministic and judge.has_met_a_flake():
            for _ in range(tuning.PROOF_RETRIES):
                yield from judge.sample(tree)
        is_good = yield from settle(view, tree, tuning.CURE_RATE, culprit)
    return tree, is_good is True and judge.is_clean(tree)


def _stands_beside_others(view: View, culprit: int, undone: str) -> bool:
    """Whether it is the culprit, whatever else must be undone.

    The states single it out, nothing has rewritten its words since, and undoing it takes some of the failure away.
    """
    judge = view.judge
    if rivals_of(view, culprit).any() or view.space.rewrites(view.space.hunks(culprit)):
        return False
    return judge.is_better(undone) or judge.may_hide_a_fault(undone)


def _conclude_without_a_cure(
    undoing: Undoing, found: Findings, culprit: int, at_fault: Sequence[Part]
) -> Procedure[int | None]:
    """Undoing it does not help. It may be the wrong suspect, one of several culprits, or mended since."""
    view = undoing.view
    rivals = nodes_in(rivals_of(view, culprit))
    if rivals and not at_fault:  # Neither the states nor undoing single it out.
        found.suspects = sorted([culprit, *rivals])
        return (yield from untangle(undoing, found))

    # If it conflicts, it can only be undone along with the later changes to its lines.
    rewriters = view.space.rewriters(culprit) if found.undo == "conflicts" else []
    others = yield from find_others(undoing, culprit, rewriters)
    if rewriters and (yield from undoing.passes_without(whole_changes([culprit, *rewriters]))):
        found.cured_with = rewriters

    floor = yield from _find_a_mend(view, culprit, nodes_of(others.parts))
    if floor is not None:
        return floor
    if found.cured_with and _may_pass_for_the_fault(view, culprit):  # One of those may have finished it, wrongly.
        withdraw_blame(found, "ambiguous", [culprit, *rewriters])
        found.cured_together = found.suspects
        return None
    if others.parts:
        parts = yield from without_mended_changes(undoing, culprit, others.parts)
        culprit = blame_the_first(view, found, parts, located=culprit)
        at_fault = ()
    yield from _name_the_culprit(undoing, found, culprit, at_fault, doubts=others.suspects)
    return None


def _may_pass_for_the_fault(view: View, node: int) -> bool:
    """Whether the change may only have left the code half-finished, which a silent check reports as any failure."""
    is_silent = view.judge.sees_through and all(run.is_silent for run in view.judge.failures())
    return is_silent and view.space.may_be_unfinished(node)


def _find_a_mend(view: View, culprit: int, others: list[int]) -> Procedure[int | None]:
    """If the state before another culprit passes, the first was mended before that one came."""
    nodes = [parent for other in others for parent in view.graph.parents[other]]
    if not nodes:
        nodes = spot_checks(view, culprit)
    return (yield from find_later_pass(view, culprit, [range(node, node + 1) for node in nodes]))


def _name_the_culprit(
    undoing: Undoing, found: Findings, culprit: int, at_fault: Sequence[Part], doubts: list[int]
) -> Procedure[None]:
    found.status = "found"
    found.culprit = culprit
    if at_fault and not found.cure:  # Its own state is half-finished, so its hunks cannot be shrunk there.
        found.hunks = list(at_fault)
        found.hunks_are_minimal = True
    if undoing.view.judge.undoes:
        yield from _refine(undoing, found, doubts)


def _refine(undoing: Undoing, found: Findings, doubts: list[int]) -> Procedure[None]:
    """Find the responsible hunks, and make sure that their fault still stands.

    If the search is stopped meanwhile, a culprit whose fault may have been mended goes back to being a suspect.
    """
    chains = undoing.view.space.rewrites(found.hunks) if found.hunks else []
    found.is_in_doubt = any(len(chain) > 1 or not found.cure for chain in chains)
    try:
        yield from shrink_hunks(undoing, found)
        yield from rule_out_mends(undoing, found, doubts)
        found.is_in_doubt = False
    finally:
        if found.is_in_doubt:
            rewriters = {node for chain in chains for node in chain}
            withdraw_blame(found, "inconclusive", {found.hunks[0].node, *rewriters})
