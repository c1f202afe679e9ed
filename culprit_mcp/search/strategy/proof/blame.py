"""Writes into the findings who is to blame, and what showed it."""

from collections.abc import Iterable
from typing import Literal

from culprit_mcp.search import tuning
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.space import Part, parts_except, parts_of
from culprit_mcp.search.strategy.belief import chance_good
from culprit_mcp.search.view import View


def blame_the_first(view: View, found: Findings, parts: list[Part], located: int) -> int:
    """Undoing `parts` cured today's tree. Record the first of their changes as the culprit's, and return its node.

    `located` is the change that the states pointed to.
    """
    culprit = min(part.node for part in parts)
    own = parts_of(culprit, parts)
    is_whole = own == [Part(culprit)]
    found.hunks = view.space.hunks(culprit) if is_whole else own
    found.hunks_are_minimal = not is_whole
    found.other_parts = parts_except([culprit], parts)
    found.cured_with = []
    found.cure = view.today_without(parts)
    if not found.cure:
        return culprit

    if found.other_parts:
        found.undo = "passes_with_others"
    elif is_whole:
        found.undo = "passes"
    else:
        found.undo = "passes_without_hunks"
    if culprit != located:  # The states do not speak for this change, so it is only as sure as the cure.
        found.confidence = min(found.confidence, chance_good(view, found.cure, tuning.EVEN_ODDS, located))
    return culprit


def blame_a_hidden_suspect(view: View, found: Findings, culprit: int, needed: list[Part], place: int | None) -> None:
    """Undoing the hunks in `needed` helped at `place`. No state speaks for `culprit`, so that is all the evidence."""
    cure = view.tree_without(view.graph.today if place is None else place, needed)
    assert cure
    found.culprit = culprit
    found.suspects = []
    found.hunks = parts_of(culprit, needed)
    found.other_parts = parts_except([culprit], needed)
    found.confidence = chance_good(view, cure, tuning.EVEN_ODDS, culprit)
    if place is None:
        found.cure = cure
        found.undo = "passes_with_others" if found.other_parts else "passes_without_hunks"
    else:
        found.undo = "conflicts"


def withdraw_blame(found: Findings, status: Literal["ambiguous", "inconclusive"], suspects: Iterable[int]) -> None:
    found.status = status
    found.culprit = None
    found.suspects = sorted(suspects)
    found.hunks = []
    found.other_parts = []
    found.cure = None
