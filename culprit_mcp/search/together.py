"""Suspects that half-finished states hide, and of which no single one can be undone with success."""

from collections.abc import Callable
from itertools import combinations

from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.minimise import minimise
from culprit_mcp.search.others import find_others
from culprit_mcp.search.space import Part
from culprit_mcp.search.undoing import MAX_HUNK_QUESTIONS, Undoing
from culprit_mcp.search.view import View

_MAX_PAIRED = 5
_MAX_HUNKS = 64  # With more, whole changes are ruled out first.


def undo_together(undoing: Undoing, found: Findings, first_failing: int | None) -> Procedure[None]:
    """Undo all the suspects, and see which are needed. If that names a culprit, `found` gets it."""
    view = undoing.view
    if (yield from _several_faults(undoing, found, first_failing)):
        return
    everything = [Part(node) for node in found.suspects]
    place = None if view.named(undoing.today, everything) else first_failing
    if not (yield from undoing.passes_without(everything, place)) and not undoing.showed_the_failure(everything, place):
        # One of them may finish what a change that is no suspect began.
        everything = [
            Part(node) for node in range(found.suspects[0], found.suspects[-1] + 1) if view.clues.weights[node]
        ]
        place = None if view.named(undoing.today, everything) else first_failing
    later: list[Part] = []
    if not (yield from undoing.passes_without(everything, place)):  # There may be another culprit after them.
        later = (yield from find_others(undoing, everything[-1].node, [part.node for part in everything[:-1]])).parts
        if not later:
            return

    def is_enough(parts: list[Part]) -> Procedure[bool]:
        return (yield from undoing.passes_without(parts + later, place))

    def hunks_of(changes: list[Part]) -> list[Part]:
        return [hunk for change in changes for hunk in view.space.hunks(change.node)]

    is_few = len(hunks_of(everything)) <= _MAX_HUNKS
    changes, only_needed_changes = everything, False
    if not is_few:
        changes, only_needed_changes = yield from minimise(everything, is_enough, MAX_HUNK_QUESTIONS)
    needed, only_needed_hunks = yield from minimise(hunks_of(changes), is_enough, MAX_HUNK_QUESTIONS)
    if only_needed_hunks:
        needed = yield from _without_a_pair(needed, is_enough)
    found.suspects = sorted({part.node for part in needed})
    if not (only_needed_changes or only_needed_hunks):
        return
    culprit = yield from _one_at_fault(undoing, needed, later, place)
    cure = view.named(undoing.today if place is None else place, needed + later)
    if culprit is None or not cure:
        found.cured_together = sorted({part.node for part in needed + later})
        return
    _blame(view, found, culprit, needed + later, place)
    found.hunks_are_minimal = only_needed_hunks


def _without_a_pair(needed: list[Part], is_enough: Callable[[list[Part]], Procedure[bool]]) -> Procedure[list[Part]]:
    """Two changes of which one finished what the other began can only be spared together."""
    nodes = sorted({part.node for part in needed})
    for pair in combinations(nodes, 2) if 2 < len(nodes) <= _MAX_PAIRED else ():
        if (yield from is_enough(rest := [part for part in needed if part.node not in pair])):
            return (yield from minimise(rest, is_enough, MAX_HUNK_QUESTIONS))[0]
    return needed


def _several_faults(undoing: Undoing, found: Findings, first_failing: int | None) -> Procedure[bool]:
    """Undo at once all that could be undone by itself. That leaves the begun and finished work in place."""
    view = undoing.view
    pieces = [piece for piece in undoing.dispensable if piece.node in found.suspects]
    place = None if view.named(undoing.today, pieces) else first_failing
    if len({piece.node for piece in pieces}) < 2 or not (yield from undoing.passes_without(pieces, place)):
        return False
    needed, found.hunks_are_minimal = yield from undoing.smallest(pieces, place)
    if found.hunks_are_minimal:
        _blame(view, found, min(part.node for part in needed), needed, place)
    return found.hunks_are_minimal


def _blame(view: View, found: Findings, culprit: int, needed: list[Part], place: int | None) -> None:
    cure = view.named(view.graph.today if place is None else place, needed)
    assert cure
    found.culprit, found.suspects = culprit, []
    found.hunks = [part for part in needed if part.node == culprit]
    found.other_parts = [part for part in needed if part.node != culprit]
    found.confidence = view.chance_good(cure, 0.5, culprit)
    if place is not None:
        found.undo = "conflicts"
    else:
        found.cure, found.undo = cure, "passes_with_others" if found.others else "passes_without_hunks"


def _one_at_fault(undoing: Undoing, needed: list[Part], later: list[Part], place: int | None) -> Procedure[int | None]:
    """The first of the changes, since the check has not passed from there on, unless a later one holds the fault.

    That is so when it shows today's failure by itself, and the earlier ones only had to go with it: because its
    lines conflict otherwise, or because they are the rest of a rename.
    """
    view, at = undoing.view, undoing.today if place is None else place
    first, *rest = nodes = sorted({part.node for part in needed})
    own = {node: [part for part in needed if part.node == node] for node in nodes}
    repeated = view.space.repeated(needed)
    first_is_a_rename = repeated.issuperset(own[first])
    for node in rest:
        if first_is_a_rename or not view.named(at, own[node]):
            all_but_it = [part for part in needed if part.node != node] + later
            yield from undoing.passes_without(all_but_it, place)
            if undoing.showed_the_failure(all_but_it, place):
                return node
    if first_is_a_rename and not repeated.issuperset(needed):  # The fault is as likely in what came with the rename.
        return None
    if not rest:
        return first
    # If it only left the code half-finished, any of the changes may hold the fault.
    all_but_the_first = [part for part in needed if part.node != first] + later
    yield from undoing.passes_without(all_but_the_first, place)
    trees = filter(None, (view.named(at, all_but_the_first), view.tree(first)))
    return first if any(map(view.judge.fails_by_a_fault, trees)) else None
