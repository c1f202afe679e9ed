"""Undoes suspects on today's tree: to prove the culprit, to find any others, and to reduce it to hunks."""

import numpy as np

from culprit_mcp.search.evidence import Plan
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.locate import locate, proof_of
from culprit_mcp.search.minimise import minimise
from culprit_mcp.search.passing import find_later_pass, spot_checks
from culprit_mcp.search.posterior import CURE_RATE
from culprit_mcp.search.space import Part
from culprit_mcp.search.view import View

_MAX_OTHERS, _MAX_HUNK_QUESTIONS, _MAX_SINGLE_HUNKS, _MAX_HIDDEN_HUNKS = 4, 60, 12, 64


class Proof:
    def __init__(self, view: View, findings: Findings) -> None:
        self.view, self.found, self.today = view, findings, view.graph.today

    def conclude(self, culprit: int) -> Plan[int | None]:
        """Fill in the findings for the located change, or return a later node that passes in spite of it."""
        view, found = self.view, self.found
        if (floor := (yield from find_later_pass(view, culprit, view.space.possible_mends(culprit)))) is not None:
            return floor
        tree, cured = proof_of(view, culprit)
        if tree and cured is None and not view.judge.counts(tree).any():
            # A search for what else is wrong there is costly, so first rule out an unrelated flake.
            for _ in range(0 if view.judge.policy.deterministic else 2):
                yield from view.judge.sample(tree)
            cured = yield from view.settle(tree, CURE_RATE, culprit)
        found.hunks = view.space.hunks(culprit)
        if cured and tree and view.judge.is_clean(tree):
            found.undo, found.cure = "passes", tree
        elif view.judge.undoes:
            found.undo = "still_fails" if tree else "conflicts"
            if not (yield from self._one_hunk_cures()):
                if (rivals := view.rivals(culprit) & ~view.clues.inert).any():  # Neither states nor undoing show it.
                    found.suspects = sorted([culprit, *map(int, np.flatnonzero(rivals))])
                    yield from self.untangle()
                    return None
                others = yield from self._others(culprit, [] if tree else view.space.rewriters(culprit))
                # If the state before another culprit passes, the first was mended before that one came.
                doubts = [range(node, node + 1) for other in others for node in view.graph.parents[other]]
                if (
                    floor := (yield from find_later_pass(view, culprit, doubts or spot_checks(view, culprit)))
                ) is not None:
                    return floor
                culprit = yield from self._share_the_blame(culprit, others)
        found.status, found.culprit = "found", culprit
        found.hunks_are_minimal = len(found.hunks) == 1
        if view.judge.undoes and not found.hunks_are_minimal:
            yield from self._reduce(culprit)
        return None

    def untangle(self) -> Plan[None]:
        """No one suspect's undoing helps. Undo them all, and see which of their hunks are needed."""
        view, found = self.view, self.found
        if view.judge.sees_through:
            yield from self._untangle()
        found.status = "ambiguous" if found.culprit is None else "found"

    def _untangle(self) -> Plan[None]:
        view, found = self.view, self.found
        hunks = [hunk for node in found.suspects[: _MAX_HIDDEN_HUNKS + 1] for hunk in view.space.hunks(node)]
        if not 0 < len(hunks) <= _MAX_HIDDEN_HUNKS:
            return
        later: list[Part] = []
        if not (yield from self._passes_without(hunks)):  # There may be another culprit after them.
            later = [Part(node) for node in (yield from self._others(found.suspects[-1], found.suspects[:-1]))]
            if not later:
                return
        needed, finished = yield from minimise(
            hunks, lambda parts: self._passes_without(parts + later), _MAX_HUNK_QUESTIONS
        )
        found.suspects = sorted({part.node for part in needed})
        needed += later
        first, *rest = sorted({part.node for part in needed})
        own = [part for part in needed if part.node == first]
        # When a later change rewrote the first one's lines, either may have brought the bug.
        kinds = {run.kind for run in view.judge.evidence.on(view.tree(first) or "") if run.outcome == "fail"}
        stands_alone = view.named(self.today, own) or kinds & {run.kind for run in view.judge.failures()}
        if finished and stands_alone and (cure := view.named(self.today, needed)):
            found.culprit, found.others, found.suspects, found.cure = first, rest, [], cure
            found.hunks, found.hunks_are_minimal = own, True
            found.confidence = view.chance_good(cure, 0.5, first)
            found.undo = "passes_with_others" if rest else "passes_without_hunks"

    def _passes_without(self, parts: list[Part], node: int | None = None) -> Plan[bool]:
        """Whether today's tree, or the one at `node`, passes with `parts` undone."""
        tree = self.view.named(self.today if node is None else node, parts)
        passes = yield from self.view.settle(tree, 0.5, self._leader(), patient=False)
        return bool(passes and tree and (node is not None or self.view.judge.is_clean(tree)))

    def _leader(self) -> int:
        assert self.found.posterior
        return int(self.found.posterior.chances.argmax())

    def _one_hunk_cures(self) -> Plan[bool]:
        """Later work may depend on most of a change, and not on the hunk that is at fault."""
        found = self.found
        code = [hunk for hunk in found.hunks if not self.view.space.is_in_a_test(hunk)] or found.hunks
        for hunk in code[:_MAX_SINGLE_HUNKS] if len(found.hunks) > 1 else []:
            if (yield from self._passes_without([hunk])):
                found.undo, found.hunks, found.cure = (
                    "passes_without_hunks",
                    [hunk],
                    self.view.named(self.today, [hunk]),
                )
                return True
        return False

    def _others(self, culprit: int, along_with: list[int]) -> Plan[list[int]]:
        """Search the history again with `culprit` taken out, until today passes. Empty if it never does."""
        view, shown = self.view, self.view.trail.posterior
        held, others = [Part(node) for node in (culprit, *along_with)], list[int]()
        if along_with and (yield from self._passes_without(held)):
            return []
        try:
            while len(others) < _MAX_OTHERS:
                old, today = view.named(culprit, held), view.named(self.today, held)
                if not (old and today):
                    break
                judge = view.judge.aimed_at(old, today)
                if (yield from judge.open()):
                    break
                posterior = yield from locate(View(view.space, judge, view.trail, culprit, held))
                other = int(posterior.chances.argmax())
                if posterior.chances[other] < judge.policy.confidence:
                    break
                others.append(other)
                held.append(Part(other))
                if (yield from self._passes_without(held)):
                    return sorted(others)
            return []
        finally:
            view.trail.posterior = shown

    def _share_the_blame(self, culprit: int, others: list[int]) -> Plan[int]:
        """The first suspect is cleared if undoing the others is enough: it only failed in the same way for a while."""
        found = self.found
        if others and (yield from self._passes_without([Part(other) for other in others])):
            culprit, *others = others
            found.undo, found.hunks = "passes", self.view.space.hunks(culprit)
        elif not others:
            return culprit
        found.others = others
        found.cure = self.view.named(self.today, [Part(node) for node in (culprit, *others)])
        if others and found.cure:
            found.undo = "passes_with_others"
        return culprit

    def _reduce(self, culprit: int) -> Plan[None]:
        """Shrink the culprit's hunks on today's tree, or on its own if undoing it today does not help."""
        found = self.found
        others = [Part(other) for other in found.others]

        def is_enough(hunks: list[Part]) -> Plan[bool]:
            if enough := (yield from self._passes_without(hunks + others, None if found.cure else culprit)):
                found.hunks = hunks
                found.cure = found.cure and self.view.named(self.today, hunks + others)
            return enough

        # Taking out a test silences it, so the code is tried first.
        code = [hunk for hunk in found.hunks if not self.view.space.is_in_a_test(hunk)]
        if code and code != found.hunks:
            yield from is_enough(code)
        _, found.hunks_are_minimal = yield from minimise(found.hunks, is_enough, _MAX_HUNK_QUESTIONS)
