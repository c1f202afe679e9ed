"""Tells a fault that was mended from one that still stands, when no state in between could show the mend."""

import numpy as np

from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.space import Part
from culprit_mcp.search.undoing import Undoing
from culprit_mcp.search.view import View

_MAX_TRIALS = 4


def find_later_writer(undoing: Undoing, at_fault: list[Part], along_with: list[Part]) -> Procedure[list[Part]]:
    """Later changes whose undoing helps in place of that of `at_fault`. So the code was sound again before them."""
    view = undoing.view
    for nodes in _comebacks(view, at_fault)[:_MAX_TRIALS]:
        if {part.node for part in along_with}.issuperset(nodes):
            continue
        rest = [part for part in along_with if part.node not in nodes]
        asking, whole = Undoing(view, undoing.leader, rest), [Part(node) for node in nodes]
        if (yield from asking.passes_without(whole)):
            return whole
        if not asking.showed_the_failure(whole):  # Later work may need the rest of it.
            pieces = yield from asking.curing_pieces([nodes[0]])
            if pieces and not any(map(view.space.is_in_a_test, pieces)):
                return pieces
    return []


def writers_since_its_mend(view: View, at_fault: list[Part]) -> list[int] | None:
    """If a later state has nothing left of `at_fault`, the changes to its words from there on. Otherwise None."""
    rewrites = sorted({node for chain in view.space.rewrites(at_fault) for node in chain})
    for node in reversed(rewrites):
        if view.tree(node) and view.named(node, at_fault) == view.tree(node):
            return [later for later in rewrites if later > node]
    return None


def stands_untouched(view: View, at_fault: list[Part]) -> bool:
    """Whether its lines are still there today, as it wrote them."""
    today = view.graph.today
    return view.space.reverts_by_lines(at_fault) and view.named(today, at_fault) != view.tree(today)


def _comebacks(view: View, at_fault: list[Part]) -> list[tuple[int, ...]]:
    """Changes that may have ended a mend, latest first, each with the later ones that must be undone with it."""
    found = set()
    for chain in view.space.rewrites(at_fault):
        found |= {tuple(chain[start:]) for start in range(1, len(chain))}  # The first of them can only be the mend.
    for stretch in view.space.taken_back(at_fault[0].node):
        if not any(view.counts(node).any() for node in stretch if node in view.trees):
            found.add((stretch.stop,))
    # No state tells these from it. Undoing a move helps too if the fault was written into the code in its new place.
    node = at_fault[0].node
    if rivals := [rival for rival in map(int, np.flatnonzero(view.rivals(node))) if rival > node]:
        found |= {(rival,) for rival in view.space.rewriters(node) if rival in rivals}
        undos = ((rival, view.undos.get((rival,), (None, 0))[0]) for rival in rivals)
        found |= {(rival,) for rival, tree in undos if tree and view.judge.counts(tree)[:, 0].any()}
    return sorted(found, reverse=True)
