"""Finds the shifts on a line."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.judges.number import NumberJudge, Pair, difference
from culprit_mcp.search.shifts.comparing import has_worsened, least_looks, makes_up, most_looks
from culprit_mcp.search.shifts.lines import lines_merged_by
from culprit_mcp.search.view import View


@dataclass(frozen=True)
class Span:
    """A part of a line, whose two ends have given a number."""

    nodes: tuple[int, ...]
    trees: Pair

    @property
    def changes(self) -> list[int]:
        return list(self.nodes[1:])


class Locator:
    """Measures states of one view, until the spans that rose are shifts."""

    def __init__(self, view: View, judge: NumberJudge) -> None:
        self._view = view
        self._judge = judge
        self._turns: Counter[Pair] = Counter()  # How often each span's ends were run one right after the other.

    def measure(self, node: int) -> Procedure[bool]:
        """Whether the state gives a number."""
        tree = self._view.tree(node)
        if tree is None:
            return False
        was_seen = self._judge.has_seen(tree)
        is_usable = yield from self._judge.try_once(tree)
        self._view.logbook.steps[node] = tree
        if not was_seen:
            self._judge.report(tree)
        return is_usable

    def shifts_on(self, line: list[int]) -> Procedure[list[Span]]:
        """Largest first. The line's ends are known to differ. Empty if no one change stands out."""
        shifts: list[Span] = []
        parts = [line]  # Of the line, around the shifts so far.
        rising: list[int] | None = line
        while rising and len(shifts) <= tuning.MAX_OTHERS:
            shift = yield from self._shift_in(rising)
            if shift is None:
                break
            part = next(part for part in parts if shift.nodes[0] in part and shift.nodes[-1] in part)
            parts.remove(part)
            parts += [part[: part.index(shift.nodes[0]) + 1], part[part.index(shift.nodes[-1]) :]]
            shifts += yield from self._inside_a_merge(shift)
            rising = yield from self._next_rise(parts, max(self._judge.size(own.trees) for own in shifts))
        return (yield from self._ranked(shifts))

    def spans_of(self, line: list[int]) -> list[Span]:
        places = [place for place, node in enumerate(line) if self._tree_with_a_number(node)]
        return [self._span(line[start : end + 1]) for start, end in pairwise(places)]

    def chance_of(self, shift: Span) -> float:
        """That its change did worsen the number. It was picked for looking so, which makes luck likelier."""
        if self._judge.levels.is_exact:
            return 1
        return max(0, 1 - tuning.SPANS_PICKED_FROM * (1 - self._judge.rise(shift.trees).chance_above(0)))

    def stands(self, shift: Span) -> bool:
        """In the light of the runs since it was found."""
        return self.chance_of(shift) >= self._judge.policy.confidence and self._judge.is_large_enough(shift.trees)

    def _shift_in(self, line: list[int]) -> Procedure[Span | None]:
        judge = self._judge
        repeats = 0
        while repeats < most_looks(judge) * tuning.PATIENCE_IN_LOCATING:
            span = max(self.spans_of(line), key=lambda own: judge.hopeful_size(own.trees))
            self._view.logbook.suspects = span.changes
            middle = self._middle_of(span)
            if middle is not None and self._is_worth_splitting(span):
                yield from self.measure(middle)
                continue
            repeats += 1
            if middle is not None:
                yield from judge.look_where_it_tells(difference(span.trees))
            elif not self._is_beyond_doubt(span):
                self._turns[span.trees] += 1
                yield from judge.look_at_both(span.trees)
            else:
                return span if judge.is_large_enough(span.trees) else None
        return None

    def _is_worth_splitting(self, span: Span) -> bool:
        return self._judge.levels.is_exact or self._judge.rise(span.trees).chance_above(0) >= tuning.RISE_WORTH_A_SPLIT

    def _is_beyond_doubt(self, span: Span) -> bool:
        """Whatever the model makes of the drift, a shift must show in runs that lie side by side."""
        judge = self._judge
        turns = 1 if judge.levels.is_exact else tuning.LEAST_TURNS_AT_A_SHIFT
        has_had_its_turns = self._turns[span.trees] >= turns or judge.policy.deterministic
        has_its_looks = min(map(judge.looks, span.trees)) >= least_looks(judge, 1)
        return has_had_its_turns and has_its_looks and self.chance_of(span) >= judge.policy.confidence

    def _middle_of(self, span: Span) -> int | None:
        """The state that best halves the clues' weight, and is not next to half-finished ones. None if none is left."""
        view = self._view
        weights = view.clues.weights[span.changes]
        shares = (np.cumsum(weights) / weights.sum())[:-1]
        worth = np.minimum(shares, 1 - shares)
        broken = [place for place, node in enumerate(span.changes[:-1]) if view.was_visited(node)]
        for place in broken:
            worth *= 1 - tuning.STRETCH_GOES_ON ** np.abs(np.arange(len(worth)) - place)
        if len(broken) == len(worth) or len(broken) >= tuning.MAX_FRUITLESS_ROUNDS:
            return None
        worth[broken] = -1
        return span.changes[int(worth.round(tuning.DECIMALS_RANKED).argmax())]

    def _inside_a_merge(self, shift: Span) -> Procedure[list[Span]]:
        """The shifts on the branch that it merged, or else itself. Two branches may only be slow together."""
        if len(shift.changes) > 1:
            return [shift]
        for line in lines_merged_by(self._view, *shift.nodes):
            if not ((yield from self.measure(line[0])) and (yield from self.measure(line[-1]))):
                continue
            branch = self._span(line).trees
            is_most_of_it = yield from makes_up(self._judge, branch, 0.5, of=shift.trees, sure=tuning.SURE_OF_HUNKS)
            if is_most_of_it and (shifts := (yield from self.shifts_on(line))):
                return shifts
        return [shift]

    def _next_rise(self, parts: list[list[int]], largest: float) -> Procedure[list[int] | None]:
        """A stretch of these parts that worsened too, by enough to be named beside a shift of the size `largest`."""
        judge = self._judge
        stretches = []
        for part in parts:
            places = [place for place, node in enumerate(part) if self._tree_with_a_number(node)]
            stretches += [self._span(part[start : end + 1]) for start, end in combinations(places, 2)]
        stretches = [own for own in stretches if judge.size(own.trees) >= tuning.LEAST_OTHER_SHIFT * largest]
        if not stretches:
            return None
        best = max(stretches, key=lambda own: (judge.rise(own.trees).chance_above(0), judge.size(own.trees)))
        return list(best.nodes) if (yield from has_worsened(judge, best.trees, patient=False)) else None

    def _ranked(self, shifts: list[Span]) -> Procedure[list[Span]]:
        judge = self._judge

        def largest_first() -> list[Span]:
            return sorted(shifts, key=lambda shift: (-judge.size(shift.trees), shift.nodes))

        if len(shifts) > 1:
            first, second, *_ = largest_first()
            yield from makes_up(judge, first.trees, 1, of=second.trees, sure=judge.policy.confidence)
        ranked = largest_first()
        least = tuning.LEAST_OTHER_SHIFT * judge.size(ranked[0].trees) if ranked else 0
        return [shift for shift in ranked if judge.size(shift.trees) >= least]

    def _span(self, nodes: list[int]) -> Span:
        before, after = self._tree_with_a_number(nodes[0]), self._tree_with_a_number(nodes[-1])
        assert before and after
        return Span(tuple(nodes), (before, after))

    def _tree_with_a_number(self, node: int) -> str | None:
        tree = self._view.trees.get(node)
        return tree if tree and self._judge.is_usable(tree) else None
