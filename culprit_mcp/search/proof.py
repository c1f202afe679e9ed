"""Undoes suspects on today's tree: to prove the culprit, to find any others, and to reduce it to hunks."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.locate import proof_of
from culprit_mcp.search.minimise import minimise
from culprit_mcp.search.others import find_others
from culprit_mcp.search.passing import find_later_pass, spot_checks
from culprit_mcp.search.posterior import CURE_RATE
from culprit_mcp.search.rewritten import find_later_writer, stands_untouched, writers_since_its_mend
from culprit_mcp.search.space import Part
from culprit_mcp.search.together import undo_together
from culprit_mcp.search.undoing import MAX_HIDDEN_SUSPECTS, MAX_HUNK_QUESTIONS, Undoing
from culprit_mcp.search.view import View

_MAX_SINGLE_HUNKS, _MAX_COMEBACKS = 12, 3


class Proof:
    def __init__(self, view: View, findings: Findings) -> None:
        assert findings.posterior
        self.view, self.found, self.today = view, findings, view.graph.today
        self.undoing = Undoing(view, int(findings.posterior.chances.argmax()))

    def conclude(self, culprit: int, at_fault: Sequence[Part] = ()) -> Procedure[int | None]:
        """Fill in the findings for the located change, or return a later node that passes in spite of it.

        `at_fault` are those of its hunks whose undoing was seen to help on an earlier state.
        """
        view, found = self.view, self.found
        if (floor := (yield from find_later_pass(view, culprit, view.space.possible_mends(culprit)))) is not None:
            return floor
        tree, cured = proof_of(view, culprit)
        if tree and cured is None and not view.judge.counts(tree).any():
            # A search for what else is wrong there is costly, so first rule out an unrelated flake.
            for _ in range(0 if view.judge.policy.deterministic else 2):
                yield from view.judge.sample(tree)
            cured = yield from view.settle(tree, CURE_RATE, culprit)
        found.hunks, doubts = view.space.hunks(culprit), list[int]()
        if cured and tree and view.judge.is_clean(tree):
            found.undo, found.cure = "passes", tree
        elif view.judge.undoes:
            found.undo = "still_fails" if tree else "conflicts"
            if not (yield from self._some_hunks_cure(culprit, list(at_fault))):
                if (rivals := view.rivals(culprit)).any() and not at_fault:  # Neither states nor undoing show it.
                    found.suspects = sorted([culprit, *map(int, np.flatnonzero(rivals))])
                    return (yield from self.untangle())
                rewriters = [] if tree else view.space.rewriters(culprit)
                others = yield from find_others(self.undoing, culprit, rewriters)
                if rewriters and (yield from self.undoing.passes_without(list(map(Part, [culprit, *rewriters])))):
                    found.cured_with = rewriters
                # If the state before another culprit passes, the first was mended before that one came.
                places = [range(node, node + 1) for other in others.nodes for node in view.graph.parents[other]]
                floor = yield from find_later_pass(view, culprit, places or spot_checks(view, culprit))
                if floor is not None:
                    return floor
                if others.parts:
                    culprit, at_fault = (yield from self._share_the_blame(culprit, others.parts)), ()
                doubts = others.suspects
        found.status, found.culprit = "found", culprit
        if at_fault and not found.cure:  # Its own state is half-finished.
            found.hunks, found.hunks_are_minimal = list(at_fault), True
        if view.judge.undoes:
            yield from self._refine(doubts)
        return None

    def untangle(self) -> Procedure[int | None]:
        """No suspect can be undone whole with success. Try their hunks, and then several of them together."""
        found = self.found
        if self.view.judge.sees_through and 0 < len(found.suspects) <= MAX_HIDDEN_SUSPECTS:
            if pieces := (yield from self.pieces_at_fault(found.suspects)):
                return (yield from self.conclude(pieces[0].node, pieces))
            yield from undo_together(self.undoing, found, self._first_failing(found.suspects))
        found.status = "ambiguous" if found.culprit is None else "found"
        if found.culprit is not None:
            yield from self._refine([])
        return None

    def pieces_at_fault(self, suspects: list[int]) -> Procedure[list[Part]]:
        """Hunks of one suspect whose undoing helps, right after the half-finished states that hide them."""
        view, place = self.view, self._first_failing(suspects)
        pieces = yield from self.undoing.curing_pieces(suspects, place)
        if not pieces or (yield from self._is_cleared_by_states(pieces[0].node)):
            return []
        cure = view.named(self.today if place is None else place, pieces)
        self.undoing.leader = pieces[0].node
        # Until that tree was run, it was only one of the suspects.
        chance = 1 / max(len(suspects), 2)
        if not cure or not (yield from view.settle(cure, chance, pieces[0].node)):
            return []
        self.found.confidence, self.found.suspects = view.chance_good(cure, chance, pieces[0].node), []
        return pieces

    def _is_cleared_by_states(self, suspect: int) -> Procedure[bool]:
        """Undoing an innocent change helps too if it uses the faulty code, so the states beside it overrule that."""
        view = self.view
        parents = [parent for parent in view.graph.parents[suspect] if view.open[parent]]
        yield from view.look([node for node in (suspect, *parents) if not view.has_seen(node)])
        passes, failures = view.counts(suspect).sum(axis=0)
        return bool(passes and not failures) or any(view.counts(parent)[:, 1].any() for parent in parents)

    def _first_failing(self, suspects: list[int]) -> int | None:
        """The earliest state seen to fail that holds every suspect, unless that is today. Least conflicts there."""
        view = self.view
        failing = (node for node in sorted(view.trees) if view.open[node] and view.counts(node)[:, 1].any())
        holding = (node for node in failing if all(view.graph.contains(node, other) for other in suspects))
        return next((node for node in holding if node != self.today), None)

    def _some_hunks_cure(self, culprit: int, at_fault: list[Part]) -> Procedure[bool]:
        """Later work may depend on most of a change, or have rewritten it, and not the hunk that is at fault."""
        found, undoing = self.found, self.undoing
        if at_fault:
            cure = at_fault if (yield from undoing.passes_without(at_fault)) else []
        else:
            cure = yield from self._one_curing_hunk()
            can_be_split = len(found.hunks) > 1 or any(map(self.view.space.pieces, found.hunks))
            if not cure and can_be_split and self.view.judge.sees_through:
                cure = yield from undoing.curing_pieces([culprit])
        if cure:
            found.undo, found.hunks, found.hunks_are_minimal = "passes_without_hunks", cure, True
            found.cure = self.view.named(self.today, cure)
        return bool(cure)

    def _one_curing_hunk(self) -> Procedure[list[Part]]:
        hunks = self.found.hunks
        code = [hunk for hunk in hunks if not self.view.space.is_in_a_test(hunk)] or hunks
        for hunk in code[:_MAX_SINGLE_HUNKS] if len(hunks) > 1 else []:
            if (yield from self.undoing.passes_without([hunk])):
                return [hunk]
        return []

    def _share_the_blame(self, first: int, others: list[Part]) -> Procedure[int]:
        """A change is cleared if undoing the rest is enough: its fault was mended since."""
        parts = [Part(first), *others]
        for node in sorted({part.node for part in parts} - {others[-1].node}):
            if (yield from self.undoing.passes_without(rest := [part for part in parts if part.node != node])):
                parts = rest
        return self._blame(parts, first)

    def _blame(self, parts: list[Part], located: int) -> int:
        """Put the findings on the first of the changes whose `parts` were seen to cure today's tree."""
        view, found = self.view, self.found
        culprit = min(part.node for part in parts)
        own = [part for part in parts if part.node == culprit]
        is_whole = own == [Part(culprit)]
        found.hunks, found.hunks_are_minimal = view.space.hunks(culprit) if is_whole else own, not is_whole
        found.other_parts, found.cured_with = [part for part in parts if part.node != culprit], []
        found.cure = view.named(self.today, parts)
        if found.cure and found.other_parts:
            found.undo = "passes_with_others"
        elif found.cure:
            found.undo = "passes" if is_whole else "passes_without_hunks"
        if found.cure and culprit != located:  # The states spoke of another change, so this rests on the cure.
            found.confidence = min(found.confidence, view.chance_good(found.cure, 0.5, located))
        return culprit

    def _refine(self, doubts: list[int]) -> Procedure[None]:
        """Find the responsible hunks, and make sure that their fault still stands."""
        found = self.found
        chains = self.view.space.rewrites(found.hunks) if found.hunks else []
        is_in_doubt = any(len(chain) > 1 or not found.cure for chain in chains)
        try:
            yield from self._reduce()
            yield from self._rule_out_mends(doubts)
            is_in_doubt = False
        finally:
            if is_in_doubt:  # The search was stopped.
                self._withdraw("inconclusive", {found.hunks[0].node, *(node for chain in chains for node in chain)})

    def _withdraw(self, status: Literal["ambiguous", "inconclusive"], suspects: set[int]) -> None:
        found = self.found
        found.status, found.culprit, found.suspects = status, None, sorted(suspects)
        found.hunks, found.other_parts, found.cure = [], [], None

    def _rule_out_mends(self, doubts: list[int]) -> Procedure[None]:
        """Pass the blame on from a change whose fault was mended. `doubts` may hold a fault that was not found."""
        view, found = self.view, self.found
        for _ in range(_MAX_COMEBACKS):
            assert found.culprit is not None
            if not (parts := (yield from self._with_a_later_writer())):
                break
            found.culprit = self._blame(parts, found.culprit)
            yield from self._reduce()
        if not found.hunks:
            return
        writers = writers_since_its_mend(view, found.hunks)
        if writers and found.cure:  # Its words are at fault today, but one of those may have written them again.
            suspects = {found.hunks[0].node, *writers, *found.others}
        elif writers is not None and not found.cure:
            suspects = {*writers, *doubts}
        elif doubts and not found.cure and not stands_untouched(view, found.hunks):  # It may have been mended.
            suspects = {found.hunks[0].node, *doubts}
        else:
            return
        later = {node for node in range(found.hunks[0].node + 1, view.graph.size) if view.prior[node] > 0}
        self._withdraw("ambiguous", suspects or later)

    def _with_a_later_writer(self) -> Procedure[list[Part]]:
        """All that is to be undone, with one change replaced by a later one that wrote its fault again."""
        blamed = self.found.hunks + self.found.other_parts
        for node in sorted({part.node for part in blamed}):
            own, rest = [part for part in blamed if part.node == node], [part for part in blamed if part.node != node]
            if later := (yield from find_later_writer(self.undoing, own, rest)):
                return later + [part for part in rest if part.node not in {other.node for other in later}]
        return []

    def _reduce(self) -> Procedure[None]:
        """Shrink the culprit's hunks on today's tree, or on its own if undoing it today does not help."""
        found = self.found
        culprit, others = found.culprit, found.other_parts
        found.hunks_are_minimal |= len(found.hunks) == 1
        if found.hunks_are_minimal:
            return

        def is_enough(hunks: list[Part]) -> Procedure[bool]:
            if enough := (yield from self.undoing.passes_without(hunks + others, None if found.cure else culprit)):
                found.hunks = hunks
                found.cure = found.cure and self.view.named(self.today, hunks + others)
            return enough

        # Taking out a test silences it, so the code is tried first.
        code = [hunk for hunk in found.hunks if not self.view.space.is_in_a_test(hunk)]
        if code and code != found.hunks:
            yield from is_enough(code)
        _, found.hunks_are_minimal = yield from minimise(found.hunks, is_enough, MAX_HUNK_QUESTIONS)
