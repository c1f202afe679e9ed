"""Tells a fault that was mended from one that still stands, when no state in between could show the mend.

Say that edit 3 wrote a bug, edit 5 mended it and edit 7 wrote it again, while the code was half-finished. Undoing
edit 3's words cures today's tree, but so does undoing edit 7, which is the culprit. Such an edit is a *comeback*.
"""

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.graph import nodes_in
from culprit_mcp.search.space import Part, nodes_of, parts_except, parts_of, whole_changes
from culprit_mcp.search.strategy.belief import rivals_of
from culprit_mcp.search.strategy.proof.blame import blame_the_first, withdraw_blame
from culprit_mcp.search.strategy.proof.hunks import shrink_hunks
from culprit_mcp.search.strategy.proof.undoing import Undoing
from culprit_mcp.search.view import View


def rule_out_mends(undoing: Undoing, found: Findings, doubts: list[int]) -> Procedure[None]:
    """Pass the blame on from a change whose fault was mended. `doubts` may hold a fault that was not found."""
    view = undoing.view
    for _ in range(tuning.MAX_COMEBACKS):
        parts = yield from _with_a_comeback(undoing, found.hunks + found.other_parts)
        if not parts:
            break
        assert found.culprit is not None
        found.culprit = blame_the_first(view, found, parts, located=found.culprit)
        yield from shrink_hunks(undoing, found)
    if not found.hunks:
        return

    suspects = _suspects_if_mended(view, found, doubts)
    if suspects is None:
        return
    if not suspects:  # It was mended, and nothing points to any one of the later changes.
        suspects = {node for node in nodes_in(view.prior > 0) if node > found.hunks[0].node}
    withdraw_blame(found, "ambiguous", suspects)


def _with_a_comeback(undoing: Undoing, blamed: list[Part]) -> Procedure[list[Part]]:
    """All that is to be undone, with one change replaced by its comeback. Empty if none of them has one."""
    for node in nodes_of(blamed):
        rest = parts_except([node], blamed)
        comeback = yield from _find_comeback(undoing, parts_of(node, blamed), rest)
        if comeback:
            return comeback + parts_except(nodes_of(comeback), rest)
    return []


def _find_comeback(undoing: Undoing, at_fault: list[Part], along_with: list[Part]) -> Procedure[list[Part]]:
    """Later changes whose undoing helps just as undoing `at_fault` does. So the code was sound again before them."""
    view = undoing.view
    for nodes in _possible_comebacks(view, at_fault)[: tuning.MAX_LATER_WRITERS]:
        if set(nodes) <= set(nodes_of(along_with)):
            continue
        with_the_rest = Undoing(view, undoing.leader, also=parts_except(nodes, along_with))
        whole = whole_changes(nodes)
        if (yield from with_the_rest.passes_without(whole)):
            return whole
        if not with_the_rest.showed_the_failure(whole):  # Later work may need the rest of it.
            pieces = yield from with_the_rest.curing_pieces([nodes[0]])
            if pieces and not any(map(view.space.is_in_a_test, pieces)):
                return pieces
    return []


def _possible_comebacks(view: View, at_fault: list[Part]) -> list[tuple[int, ...]]:
    """Changes that may have ended a mend, latest first, each with the later ones that must be undone with it."""
    node = at_fault[0].node
    comebacks = set()
    for chain in view.space.rewrites(at_fault):
        # The first change to the faulty words can only be the mend. Any later one may be the comeback.
        comebacks |= {tuple(chain[start:]) for start in range(1, len(chain))}
    comebacks |= {(later,) for later in _unseen_takebacks(view, node)}
    comebacks |= {(later,) for later in _suspicious_rivals(view, node)}
    return sorted(comebacks, reverse=True)


def _unseen_takebacks(view: View, node: int) -> list[int]:
    """Later changes that took back what may have been a mend, where no state in between gave a result."""
    clues = view.logbook.clues  # `node` may be a further culprit, whose files the first failure never read.
    assert clues
    return [
        stretch.stop
        for stretch in view.space.taken_back(node, clues)
        if not any(view.has_result(inside) for inside in stretch if inside in view.trees)
    ]


def _suspicious_rivals(view: View, node: int) -> list[int]:
    """Later changes that no state tells from `node`, and that touch its lines or whose undoing was seen to help.

    For one, undoing a move helps too if the fault was written into the code in its new place.
    """
    later = [rival for rival in nodes_in(rivals_of(view, node)) if rival > node]
    rivals = [rival for rival in later if not view.graph.with_merged([rival])[node]]
    if not rivals:
        return []
    rewriters = view.space.rewriters(node)
    return [rival for rival in rivals if rival in rewriters or _undoing_has_helped(view, rival)]


def _undoing_has_helped(view: View, node: int) -> bool:
    undo = view.undos.get((node,))
    return undo is not None and undo.tree is not None and view.judge.has_passed(undo.tree)


def _suspects_if_mended(view: View, found: Findings, doubts: list[int]) -> set[int] | None:
    """The changes to suspect, if the culprit's fault may have been mended. None if the blame stands."""
    culprit = found.hunks[0].node
    writers = _writers_since_the_mend(view, found.hunks)
    if found.cure:
        if writers:  # Its words are at fault today, but one of those may have written them again.
            return {culprit, *writers, *found.others}
        return None
    if writers is not None:
        return {*writers, *doubts}
    if doubts and not _stands_untouched(view, found.hunks):
        return {culprit, *doubts}
    return None


def _writers_since_the_mend(view: View, at_fault: list[Part]) -> list[int] | None:
    """If a later state has nothing left of `at_fault`, the changes to its words from there on. Otherwise None."""
    rewriters = sorted({node for chain in view.space.rewrites(at_fault) for node in chain})
    for node in reversed(rewriters):
        tree = view.tree(node)
        if tree and view.tree_without(node, at_fault) == tree:
            return [later for later in rewriters if later > node]
    return None


def _stands_untouched(view: View, at_fault: list[Part]) -> bool:
    """Whether its lines are still there today, as it wrote them."""
    return view.space.reverts_by_lines(at_fault) and view.today_without(at_fault) != view.tree(view.graph.today)
