"""Finds which of the culprit's hunks are at fault."""

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.space import Part, Space
from culprit_mcp.search.strategy.proof.minimise import find_the_one, minimise
from culprit_mcp.search.strategy.proof.undoing import Undoing


def find_curing_hunks(undoing: Undoing, culprit: int, at_fault: list[Part]) -> Procedure[list[Part]]:
    """Hunks whose undoing cures today's tree, although undoing the whole change does not. Empty if none are found.

    Later work may need most of a change, or have rewritten it, and yet have left the faulty hunk alone. If the hunks
    `at_fault` are known from an earlier state, only those are tried.
    """
    if at_fault:
        cures = yield from undoing.passes_without(at_fault)
        return at_fault if cures else []

    space = undoing.view.space
    hunks = space.hunks(culprit)
    # If the very failure outlasts the whole change, another culprit is far likelier than that a part would help.
    outlasts_it = undoing.showed_the_failure([Part(culprit)])
    if len(hunks) > 1:
        tries = tuning.SINGLE_HUNKS_BEFORE_OTHERS if outlasts_it else tuning.MAX_SINGLE_HUNKS
        single_hunks = undoing.likeliest_first(_outside_tests(space, hunks) or hunks)
        for hunk in single_hunks[:tries]:
            if (yield from undoing.passes_without([hunk])):
                return [hunk]
    can_be_split = len(hunks) > 1 or any(space.pieces(hunk) for hunk in hunks)
    if can_be_split and not outlasts_it and undoing.view.judge.sees_through:
        return (yield from undoing.curing_pieces([culprit]))
    return []


def shrink_hunks(undoing: Undoing, found: Findings) -> Procedure[None]:
    """Shrink `found.hunks` on today's tree, or on the culprit's own state if undoing them today does not help."""
    if len(found.hunks) == 1:
        found.hunks_are_minimal = True
    if found.hunks_are_minimal:
        return

    view = undoing.view
    place = None if found.cure else found.culprit

    def is_enough(hunks: list[Part]) -> Procedure[bool]:
        """Each smaller set goes into the findings at once, in case the search is stopped."""
        parts = hunks + found.other_parts
        if not (yield from undoing.passes_without(parts, place, undoing.confidence_for_hunks)):
            return False
        found.hunks = hunks
        if found.cure:
            found.cure = undoing.view.today_without(parts)
        return True

    def is_innocent(hunks: list[Part]) -> bool:
        return undoing.showed_the_failure(hunks + found.other_parts, place)

    # Taking out a test silences it, so the code is tried first.
    code = _outside_tests(view.space, found.hunks)
    yield from find_the_one(undoing.likeliest_first(code), is_enough, is_innocent, size=1)
    if code and not set(code).issuperset(found.hunks):
        yield from is_enough(code)
    smallest = yield from minimise(found.hunks, is_enough, tuning.MAX_HUNK_QUESTIONS)
    found.hunks_are_minimal = smallest.is_minimal


def _outside_tests(space: Space, hunks: list[Part]) -> list[Part]:
    return [hunk for hunk in hunks if not space.is_in_a_test(hunk)]
