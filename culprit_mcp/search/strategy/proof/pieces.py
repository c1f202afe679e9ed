"""Finds the faulty lines of one suspect among several that half-finished states hide."""

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.space import Part
from culprit_mcp.search.strategy.belief import chance_good
from culprit_mcp.search.strategy.looking import look_at
from culprit_mcp.search.strategy.proof.undoing import Undoing
from culprit_mcp.search.strategy.settling import settle
from culprit_mcp.search.view import View


def pieces_at_fault(undoing: Undoing, found: Findings, suspects: list[int]) -> Procedure[list[Part]]:
    """Pieces of one suspect whose undoing helps, right after the half-finished states. Empty if none are found.

    That suspect becomes the leader, and the findings get the confidence that its cure gives.
    """
    view = undoing.view
    place = view.first_failing_state(suspects)  # They conflict least there.
    pieces = yield from undoing.curing_pieces(suspects, place)
    if not pieces:
        return []
    suspect = pieces[0].node
    if (yield from _is_cleared_by_states(view, suspect)):
        return []

    undoing.leader = suspect
    cure = undoing.tree_without(pieces, place)
    # With many suspects tried, one of them passes by luck more easily.
    prior = min(1 / len(suspects), tuning.EVEN_ODDS)
    if cure is None or not (yield from settle(view, cure, prior, suspect)):
        return []
    found.confidence = chance_good(view, cure, prior, suspect)
    found.suspects = []
    return pieces


def _is_cleared_by_states(view: View, suspect: int) -> Procedure[bool]:
    """Undoing an innocent change helps too if it uses the faulty code, so the states beside it overrule that."""
    parents = view.parents_in_range(suspect)
    yield from look_at(view, [node for node in (suspect, *parents) if not view.has_seen(node)])
    if view.has_passed(suspect) and not view.has_failed(suspect):
        return True
    return any(view.has_failed(parent) for parent in parents)
