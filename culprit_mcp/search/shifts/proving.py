"""Undoes a shift's change: to prove it, to pick it from hidden suspects, and to shrink it to its hunks."""

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.judges.number import NumberJudge, Pair
from culprit_mcp.search.shifts.comparing import has_worsened, makes_up
from culprit_mcp.search.shifts.locating import Span
from culprit_mcp.search.space import Part
from culprit_mcp.search.strategy.proof.minimise import find_the_one, minimise
from culprit_mcp.search.view import View


class Prover:
    """Experiments on one shift. A `place` is the node whose state has parts undone."""

    def __init__(self, view: View, judge: NumberJudge, shift: Span) -> None:
        self._view = view
        self._judge = judge
        self._shift = shift

    def parts_at_fault(self) -> Procedure[list[Part]]:
        """Of the shift's one change, or of the hidden suspect whose undoing gives most of it back, if any does."""
        space, suspects, place = self._view.space, self._shift.changes, self._shift.nodes[-1]
        if len(suspects) == 1:
            return [Part(suspects[0])]
        trials = 0
        for suspect in sorted(suspects, key=lambda node: -self._view.clues.weights[node]):
            groups = [[Part(suspect)]]
            while groups and trials < tuning.MAX_GROUPS_RUN:
                parts = groups.pop(0)
                pair = yield from self._measured_without(parts, place)
                trials += self._view.tree_without(place, parts) is not None
                if pair is None and parts == [Part(suspect)]:  # Later work needs some of it.
                    hunks = space.hunks(suspect)
                    groups += [[piece] for hunk in hunks for piece in space.pieces(hunk) or [hunk]]
                elif pair and (yield from self._gives_back(pair)) and (yield from has_worsened(self._judge, pair)):
                    return parts
        return []

    def undo_today(self, found: Findings, parts: list[Part]) -> Procedure[None]:
        """Fill in what becomes of today's number without `parts`, or failing that without one of their hunks."""
        view, today = self._view, self._view.graph.today
        is_whole = parts[0].hunk is None
        found.hunks = view.space.hunks(parts[0].node) if is_whole else parts
        found.undo = "still_fails" if view.today_without(parts) else "conflicts"
        groups = [parts]
        if is_whole and len(found.hunks) > 1 and not (yield from self._measured_without(parts, today)):
            groups = [[hunk] for hunk in self._likeliest_first(found.hunks)[: tuning.MAX_SINGLE_HUNKS]]
        for group in groups:
            pair = yield from self._measured_without(group, today)
            if pair and (yield from self._helps_today(pair)):
                found.cure = pair[0]
                found.undo = "passes"
                if group[0].hunk is not None:
                    found.undo = "passes_without_hunks"
                    found.hunks = group
                return

    def shows_again(self) -> Procedure[bool]:
        """In new runs alone. The old ones were picked for showing it, and may have done so by luck."""
        judge, pair = self._judge, self._shift.trees
        return judge.levels.is_exact or (yield from has_worsened(judge.afresh(pair), pair))

    def shrink(self, found: Findings) -> Procedure[None]:
        """To the hunks that give most of it back, today or else in the shift's own state."""
        if len(found.hunks) <= 1:
            found.hunks_are_minimal = True
            return
        place = self._view.graph.today if found.cure else self._shift.nodes[-1]
        whole = (found.cure, self._judge.today) if found.cure else self._shift.trees

        def is_enough(hunks: list[Part]) -> Procedure[bool]:
            pair = yield from self._measured_without(hunks, place)
            if not pair or not (yield from self._gives_back(pair, whole)):
                return False
            found.hunks = hunks
            found.cure = found.cure and pair[0]
            return True

        def is_innocent(hunks: list[Part]) -> bool:
            tree = self._view.tree_without(place, hunks)
            return tree is not None and self._judge.is_usable(tree)

        yield from find_the_one(self._likeliest_first(found.hunks), is_enough, is_innocent, size=1)
        smallest = yield from minimise(found.hunks, is_enough, tuning.MAX_HUNK_QUESTIONS)
        found.hunks_are_minimal = smallest.is_minimal

    def _helps_today(self, pair: Pair) -> Procedure[bool]:
        """Later work may have made its code matter less, so half of the shift is enough."""
        if pair[0] == pair[1]:
            return False
        return (yield from makes_up(self._judge, pair, 0.5, of=self._shift.trees, sure=tuning.SURE_OF_HUNKS))

    def _gives_back(self, pair: Pair, whole: Pair | None = None) -> Procedure[bool]:
        whole = whole or self._shift.trees
        return (yield from makes_up(self._judge, pair, tuning.MOST_OF_A_SHIFT, of=whole, sure=tuning.SURE_OF_A_SHARE))

    def _measured_without(self, parts: list[Part], place: int) -> Procedure[Pair | None]:
        """That state without the parts, and with them. None if they conflict, or leave it with no number."""
        tree, state = self._view.tree_without(place, parts), self._view.tree(place)
        if tree is None or state is None:
            return None
        was_seen = self._judge.has_seen(tree)
        is_usable = yield from self._judge.try_once(tree)
        if not was_seen:
            self._judge.report(tree)
        return (tree, state) if is_usable else None

    def _likeliest_first(self, hunks: list[Part]) -> list[Part]:
        return self._view.space.likeliest_first(hunks, self._judge.failures())
