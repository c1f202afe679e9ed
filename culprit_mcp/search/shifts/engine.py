"""The whole search for a number."""

from culprit_mcp.search import tuning
from culprit_mcp.search.engine import Search
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.judges.number import NumberJudge, Pair
from culprit_mcp.search.logbook import Logbook
from culprit_mcp.search.shifts.comparing import has_worsened, makes_up
from culprit_mcp.search.shifts.lines import line_to
from culprit_mcp.search.shifts.locating import Locator, Span
from culprit_mcp.search.shifts.proving import Prover
from culprit_mcp.search.space import Part, Space
from culprit_mcp.search.strategy.passing import spread
from culprit_mcp.search.view import View


class ShiftSearch(Search):
    """One search of a history for the change that worsened a number most."""

    judge: NumberJudge

    def __init__(self, space: Space, judge: NumberJudge, logbook: Logbook) -> None:
        super().__init__(space, judge, logbook)
        self.start: int | None = None  # The state that today's number is compared with.
        self.has_worsened = False  # Since then.
        self.has_crept = False  # It worsened, but no one change stands out from the noise.
        self.shifts: dict[int, Pair] = {}  # For each blamed change, the trees that show its shift.

    def run(self) -> Procedure[None]:
        if ending := (yield from self.judge.open()):
            self.findings.status = ending
            return
        view = self.findings.view = View(self.space, self.judge, self.logbook)
        locator = Locator(view, self.judge)
        line: list[int] | None = yield from self._worsened_line(view, locator)
        for _ in range(tuning.MAX_SHIFTS_DROPPED):
            if line:
                self.findings = Findings(view=view)
                line = yield from self._search(view, locator, line)
        if line:
            self.findings = Findings(view=view)
            self._end_without_a_shift(locator.spans_of(line), (_tree(view, line[0]), self.judge.today))

    def may_have_exposed_a_bug(self) -> bool:
        return False

    def _worsened_line(self, view: View, locator: Locator) -> Procedure[list[int] | None]:
        """From a state whose number is better than today's. If there is none, the findings say why."""
        judge = self.judge
        line = line_to(view, view.graph.today, base=0)
        view.trees[line[-1]] = judge.today
        start = yield from _first_with_a_number(locator, line)
        if start is None:
            self.findings.status = "error"
            return None
        self.start = line[start]
        self.has_worsened = yield from has_worsened(judge, (_tree(view, self.start), judge.today))
        for tree in (_tree(view, self.start), judge.today):
            judge.report(tree)
        if self.has_worsened:
            return line[start:]
        # Unless the user chose the old end, the number may have been better in between.
        between = [] if judge.policy.trusts_the_old_end else line[start + 1 : -1]
        for node in list(spread(between))[: tuning.SPOT_CHECKS]:
            if not (yield from locator.measure(node)):
                continue
            pair = (_tree(view, node), judge.today)
            if (yield from has_worsened(judge, pair, patient=False)) and (yield from has_worsened(judge, pair)):
                self.start = node
                self.has_worsened = True
                return line[line.index(node) :]
        self.findings.status = "no_regression"
        return None

    def _search(self, view: View, locator: Locator, line: list[int]) -> Procedure[list[int] | None]:
        """Fill in the findings, or else return the line to search again, if its shift was luck or was taken back."""
        found, judge = self.findings, self.judge
        shifts = yield from locator.shifts_on(line)
        if not shifts:
            self._end_without_a_shift(locator.spans_of(line), (_tree(view, line[0]), judge.today))
            return None
        largest, *others = shifts
        self.logbook.suspects = largest.changes
        prover = Prover(view, judge, largest)
        parts = yield from prover.parts_at_fault()
        if parts:
            yield from prover.undo_today(found, parts)
        if not (found.cure or (yield from prover.shows_again())) or not locator.stands(largest):
            return line
        confidence = locator.chance_of(largest)
        if not found.cure and (rest := (yield from self._after_a_return(view, locator, line, largest))):
            return rest
        if not parts:
            found.status = "ambiguous"
            found.suspects = largest.changes
            return None

        self.shifts = {parts[0].node: largest.trees}
        for shift in filter(locator.stands, others):
            for part in (yield from self._still_standing(view, shift))[:1]:
                self.shifts[part.node] = shift.trees
                found.other_parts.append(Part(part.node))
        found.status = "found"
        found.culprit = parts[0].node
        found.confidence = confidence
        yield from prover.shrink(found)
        return None

    def _still_standing(self, view: View, shift: Span) -> Procedure[list[Part]]:
        """The parts behind a further shift, unless they are gone from today's tree."""
        parts = yield from Prover(view, self.judge, shift).parts_at_fault()
        return [] if view.today_without(parts) == self.judge.today else parts

    def _after_a_return(
        self, view: View, locator: Locator, line: list[int], shift: Span
    ) -> Procedure[list[int] | None]:
        """The line from a later state that is about as good as the one before the shift, and better than today."""
        judge, change = self.judge, shift.nodes[-1]
        later = [node for node in line[1:-1] if node != change and view.graph.contains(node, change)]
        hinted = [stretch[0] for stretch in self.space.possible_mends(change, view.clues) if stretch]
        hinted = [node for node in (*hinted, *self.space.rewriters(change)) if node in later]
        seen = [node for node in reversed(later) if view.was_visited(node)]
        unseen = [*hinted[: tuning.MAX_MEND_LOOKS], *list(spread(later))[: tuning.SPOT_CHECKS]]
        for node in dict.fromkeys([*seen, *unseen]):
            if not (yield from locator.measure(node)):
                continue
            tree = _tree(view, node)
            is_back = yield from makes_up(judge, (tree, shift.trees[1]), 0.5, of=shift.trees, sure=tuning.SURE_OF_HUNKS)
            if is_back and (yield from has_worsened(judge, (tree, judge.today))):
                return line[line.index(node) :]
        return None

    def _end_without_a_shift(self, spans: list[Span], ends: Pair) -> None:
        """Either it crept up, or the ends only differed by chance."""
        found, judge = self.findings, self.judge
        if judge.rise(ends).chance_above(0) < judge.policy.confidence or not judge.is_large_enough(ends):
            self.has_worsened = False
            found.status = "no_regression"
            return
        found.status = "ambiguous"
        found.suspects = [node for span in spans if judge.hopeful_size(span.trees) > 0 for node in span.changes]
        self.has_crept = True


def _first_with_a_number(locator: Locator, line: list[int]) -> Procedure[int | None]:
    """Its place on the line. The oldest states may lack what is measured, so the steps double."""
    place = 0
    while place < max(len(line) - 1, 1):
        if (yield from locator.measure(line[place])):
            return place
        place = max(2 * place, 1)
    return None


def _tree(view: View, node: int) -> str:
    tree = view.tree(node)
    assert tree, "It has been measured."
    return tree
