"""Turns what a search for a fix saw in its mirror the right way round."""

from collections.abc import Iterator
from typing import Any

from culprit_mcp.checks.summary import CheckSummary
from culprit_mcp.results import MAX_LISTED, Evaluation, Rate, SearchResult, State
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.search.judges.judge import Judge
from culprit_mcp.text import counted, inline_code, last_line, listed, percent

_OPPOSITE: dict[Any, Any] = {"good": "bad", "bad": "good"}
_TODAY_WITHOUT_IT = {
    "passes": "fails today without it",
    "passes_with_others": "fails today without it and the other fixes",
    "passes_without_hunks": "fails today without its responsible hunks",
    "still_fails": "but does not fail in that way today without it",
    "conflicts": "but it cannot be undone alone today, since later changes touch the same lines",
}


class FixSummary(CheckSummary[Judge]):
    """`mirrored` is the check's own summary, which takes passes for failures."""

    def __init__(self, attempt: Attempt[Judge], mirrored: CheckSummary[Any]) -> None:
        super().__init__(attempt)
        self._mirrored = mirrored
        self._real = attempt.driver.evidence

    def add_evidence(self, result: SearchResult) -> None:
        self._mirrored.add_evidence(result)
        if result.evaluation:
            _turn_round(result.evaluation)
        shown = self._judge.old if result.status in ("found", "ambiguous", "inconclusive") else self._judge.today
        failures = [run for run in self._real.on(shown) if run.outcome != "pass" or run.mistake]
        result.output = failures[0].output if failures else ""
        if failures and not result.evaluation:
            today = {test for run in self._real.on(self._judge.today) for test in run.failed_tests}
            tests = [test for test in failures[0].failed_tests if shown == self._judge.today or test not in today]
            result.failing_tests = tests[:MAX_LISTED]

    def add_runs(self, state: State, tree: str) -> None:
        self._mirrored.add_runs(state, tree)
        state.passed, state.failed = state.failed, state.passed
        state.verdict = _OPPOSITE.get(state.verdict, state.verdict)
        if state.interval:
            state.interval = (1 - state.interval[1], 1 - state.interval[0])
        elif state.failed:  # One failure of a command shows that it was not fixed yet.
            state.verdict = "bad"

    def headline(self, result: SearchResult) -> str | None:
        if result.culprit:
            sentence = f"The fix is {result.culprit.name} ({percent(result.confidence)} confidence)"
            if result.others:
                sentence += f"; it also passes by {listed([other.name for other in result.others])}"
            return f"{sentence}."
        if result.status == "never_passed":
            return "It does not pass today, so there is no fix to find; drop --find-fix to find what broke it."
        return None

    def proof(self, result: SearchResult) -> str:
        return ", ".join(self._seen())

    def why_no_regression(self, result: SearchResult) -> str:
        if evaluation := result.evaluation:
            return f"No fix shows: {evaluation.good} passed at the older end, and {evaluation.bad} at the newer."
        if self._attempt.findings.view:
            return "It is flaky, and was no flakier at the start, so no fix shows."
        states = counted(result.steps + 2, "state")
        if any(run.mistake for run in self._real.on(self._judge.old)):
            return f"It fails in none of the {states} that were run, and older ones lack its tests; --pin their file."
        return f"It fails in none of the {states} that were run; give --good a commit at which it failed."

    def why_error(self) -> str:
        ends = [*self._real.on(self._judge.today), *self._real.on(self._judge.old)]
        run = next(run for run in ends if run.outcome != "pass" or run.mistake)
        what = "The set-up failed" if run.set_up_failed else "The check cannot be run"
        return f"{what} at an end ({inline_code(run.mistake or last_line(run.output))}); correct it, then search again."

    def notes(self, result: SearchResult) -> list[str]:
        if result.culprit and result.is_flaky and not result.evaluation:
            return ["The failure was flaky."]
        return []

    def explain(self, result: SearchResult) -> None:
        if result.failure_rate is not None:
            result.failure_rate = round(1 - result.failure_rate, 3)

    def _seen(self) -> Iterator[str]:
        found, history = self._attempt.findings, self._attempt.states.history
        view, fix = found.view, found.culprit
        assert view and fix is not None
        failed = [
            node for node in view.trees if node != fix and view.graph.contains(fix, node) and view.has_passed(node)
        ]
        passed = view.first_failing_state([fix]) or view.graph.today
        if failed:
            yield (
                "failed before it"
                if max(failed) in view.graph.parents[fix]
                else f"failed at {history.label(max(failed))}"
            )
        yield "passed after it" if passed == fix else f"passed at {history.label(passed)}"
        if found.undo in _TODAY_WITHOUT_IT:
            yield _TODAY_WITHOUT_IT[found.undo]


def _turn_round(evaluation: Evaluation) -> None:
    rates = [evaluation.good, evaluation.bad]
    if evaluation.retest:
        rates += [evaluation.retest.good, evaluation.retest.bad]
    for task in evaluation.flipped:
        rates += [task.before, task.after]
    for rate in rates:
        _count_the_rest(rate)
    evaluation.never_passed = []  # Those always passed.


def _count_the_rest(rate: Rate) -> None:
    rate.passed = rate.runs - rate.passed
    if rate.interval:
        rate.interval = (1 - rate.interval[1], 1 - rate.interval[0])
