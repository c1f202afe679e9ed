"""A measured number's part of a search's result."""

from collections.abc import Iterator

from culprit_mcp.checks.number.reading import OF_THE_PROCESS, OUTPUT, gives_a_number, printed_number
from culprit_mcp.checks.printed_json import objects_in
from culprit_mcp.checks.summary import CheckSummary
from culprit_mcp.figures import amount, how_it_moved
from culprit_mcp.request import Request
from culprit_mcp.results import Change, Measured, SearchResult, Shift, State
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.search.judges.number import NumberJudge, Pair
from culprit_mcp.search.shifts.engine import ShiftSearch
from culprit_mcp.text import inline_code, last_line, listed, percent

_MOST_OF_THE_WHOLE = 0.5  # If the named shifts add up to less, the user is told.


class NumberSummary(CheckSummary[NumberJudge]):
    """Gives the number at each state that was run, and the size of each shift."""

    def __init__(self, attempt: Attempt[NumberJudge], request: Request) -> None:
        super().__init__(attempt)
        assert isinstance(attempt.search, ShiftSearch) and request.measure
        self._search = attempt.search
        self._request = request
        self._measured = Measured(name=request.measure, higher_is_better=request.higher_is_better)

    def add_evidence(self, result: SearchResult) -> None:
        judge, found, measured = self._judge, self._attempt.findings, self._measured
        result.measured = measured
        result.output = next((run.output for run in judge.failures()), "")
        printed = printed_number(result.output, OUTPUT) if measured.name == OUTPUT else None
        measured.unit = printed.unit if printed else OF_THE_PROCESS.get(measured.name, "")
        if ends := self._ends():
            measured.overall = self._shift(ends)
        if found.cure:
            measured.undone = judge.number(found.cure)
        if found.culprit is not None:
            result.shift = self._shift(self._search.shifts[found.culprit])

    def add_runs(self, state: State, tree: str) -> None:
        super().add_runs(state, tree)
        state.other = self._judge.looks(tree) - state.passed - state.failed
        if self._judge.is_usable(tree):
            state.value = self._judge.number(tree)

    def describe_other(self, node: int) -> Change:
        return super().describe_other(node).model_copy(update={"shift": self._shift(self._search.shifts[node])})

    def headline(self, result: SearchResult) -> str | None:
        measured = self._measured
        if result.culprit and result.shift:
            moved = how_it_moved(result.shift, measured)
            sentence = f"The culprit is {result.culprit.name} ({percent(result.confidence)} confidence): {moved}."
            if result.others:
                sentence += f" It also worsened at {listed([other.name for other in result.others])}."
            return sentence
        if self._search.has_crept and measured.overall:
            return (
                f"No one change stands out from the noise, though {how_it_moved(measured.overall, measured)}. "
                "Search a shorter range, or measure a steadier number."
            )
        return None

    def proof(self, result: SearchResult) -> str:
        found, measured = self._attempt.findings, self._measured
        assert result.shift and found.view and found.culprit is not None
        before, after = amount(result.shift.before, measured), amount(result.shift.after, measured)
        is_next_to_it = self._search.shifts[found.culprit][1] == found.view.trees.get(found.culprit)
        seen = f"gave {before} before {'it' if is_next_to_it else 'the half-finished states'}, {after} after"
        if measured.undone is not None:
            undone = "it" if found.undo == "passes" else "its responsible hunks"
            return f"{seen}, and gives {amount(measured.undone, measured)} today without {undone}"
        if found.undo == "conflicts":
            return f"{seen}, but it cannot be undone alone today, since later changes touch the same lines"
        return f"{seen}, but undoing it today does not bring the number back, so later work depends on it"

    def shows_a_regression(self, result: SearchResult) -> bool:
        return self._search.has_worsened

    def why_no_regression(self, result: SearchResult) -> str:
        overall, ends = self._measured.overall, self._ends()
        assert overall and ends
        moved = how_it_moved(overall, self._measured)
        has_moved = overall.interval[0] * overall.interval[1] > 0
        if has_moved and self._judge.is_large_enough((ends[1], ends[0])):
            remedy = "drop" if self._measured.higher_is_better else "add"
            return f"It got better, not worse: {moved}. If that is the wrong way, {remedy} --higher-is-better."
        return f"Nothing moved: {moved}."

    def why_error(self) -> str:
        judge, name = self._judge, self._measured.name
        if judge.is_usable(judge.today):
            older = next((run for run in judge.evidence.on(judge.old)), None)
            ending = f" ({inline_code(last_line(older.output))})" if older else ""
            return f"No earlier state gives the number{ending}; --pin what measures it, or begin later."
        run = judge.evidence.on(judge.today)[0]
        if run.outcome == "skip" or run.unrunnable:
            return super().why_error()
        if not gives_a_number(run):
            reason = inline_code(run.mistake or last_line(run.output))
            return f"It breaks off today ({reason}), so it has no number; bisect that first, without --measure."
        if name == OUTPUT:
            return "It prints no number today; print one last, or measure its time or memory."
        keys = [key for printed in objects_in(run.output) for key in printed.fields][-12:]
        offered = f"one of {listed(keys)}" if keys else "time, memory or output"
        return f"It prints no JSON with a number at {inline_code(name)} today; give --measure {offered}."

    def notes(self, result: SearchResult) -> list[str]:
        return list(self._notes(result))

    def _notes(self, result: SearchResult) -> Iterator[str]:
        search, overall = self._search, self._measured.overall
        if search.start:
            reason = "was no better" if self._judge.is_usable(self._judge.old) else "gives no number"
            start = self._attempt.states.history.label(search.start)
            yield f"The range's start {reason}, so today was compared with {start}."
        if result.culprit and overall and (ends := self._ends()):
            named = sum(self._judge.size(pair) for pair in search.shifts.values())
            if named < _MOST_OF_THE_WHOLE * self._judge.size(ends):
                yield f"Smaller steps make up most of it: in all, {how_it_moved(overall, self._measured)}."
        if any(run.kind == "timeout" for run in self._judge.failures()):
            yield "Today's run timed out, so the true number is larger; raise --timeout to see it."
        if (self._request.workers or 1) > 1:
            yield "Measured runs are made one at a time, whatever --workers says."

    def _ends(self) -> Pair | None:
        view, start = self._attempt.findings.view, self._search.start
        tree = view.tree(start) if view and start is not None else None
        return (tree, self._judge.today) if tree else None

    def _shift(self, pair: Pair) -> Shift:
        judge = self._judge
        return Shift(before=judge.number(pair[0]), after=judge.number(pair[1]), interval=judge.size_interval(pair))
