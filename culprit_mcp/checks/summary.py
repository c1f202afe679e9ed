"""The parts of a search's result that depend on its kind of check."""

from abc import ABC, abstractmethod
from typing import Generic

from culprit_mcp.results import Change, SearchResult, State
from culprit_mcp.running.attempt import Attempt, J
from culprit_mcp.search.evidence import Run
from culprit_mcp.text import inline_code, last_line


class CheckSummary(ABC, Generic[J]):
    """Puts what one attempt's runs showed into the user's terms."""

    def __init__(self, attempt: Attempt[J]) -> None:
        self._attempt = attempt
        self._judge = attempt.last_judge

    @abstractmethod
    def add_evidence(self, result: SearchResult) -> None:
        """Fill in what fails, its output, and any figures of this kind."""

    def add_runs(self, state: State, tree: str) -> None:
        """Fill in a state of the timeline that was run."""
        tally = self._judge.tally(tree)
        state.passed = tally.passes
        state.failed = tally.failures
        if state.failed:
            state.verdict = "bad"
        elif state.passed:
            state.verdict = "good"
        else:
            state.verdict = "untestable"

    def describe_other(self, node: int) -> Change:
        """A further culprit."""
        return self._attempt.states.describe(node)

    def headline(self, result: SearchResult) -> str | None:
        """The message of a search that was not stopped, if the usual one does not fit."""
        return None

    def proof(self, result: SearchResult) -> str | None:
        """What showed the culprit, if the usual words do not fit."""
        return None

    def shows_a_regression(self, result: SearchResult) -> bool:
        """For a search that has not named the culprit, or several suspects that hide it."""
        has_passed = any(state.verdict == "good" for state in result.timeline)
        return has_passed and not result.is_flaky and result.timeline[-1].verdict == "bad"

    def rest_may_be_needed(self) -> bool:
        """Whether undoing more than the culprit's responsible hunks may break something that was not run."""
        return False

    @abstractmethod
    def why_no_regression(self, result: SearchResult) -> str:
        """The message of that status."""

    def why_error(self) -> str:
        """The message of that status: why one of the two ends could not be tested."""
        end = self._untestable_end()
        run = next(run for run in self._judge.evidence.on(end) if run.outcome != "pass")
        where = self._name_of_end(end)
        ending = inline_code(last_line(run.output))
        if run.set_up_failed:
            return f"The set-up failed on {where} ({ending}); correct --setup, or choose other ends."
        if run.unrunnable:
            remedy = "correct the command, or install what it needs with --setup"
            return f"The check cannot be run on {where} ({ending}); {remedy}."
        return f"The check says that {where} cannot be tested (exit 125); make it testable, then search again."

    @abstractmethod
    def notes(self, result: SearchResult) -> list[str]: ...

    def explain(self, result: SearchResult) -> None:
        """Give a result that is otherwise complete its likeliest cause, and the call that would mend it."""

    def _telling_output(self) -> str:
        """Of today's failure; or else of a run that could not test an end; or else of today's pass."""
        judge = self._judge
        untested = [run for run in self._runs_of_the_ends() if run.outcome == "skip"]
        runs = [*judge.failures(), *untested, *judge.evidence.of(judge.today)]
        return runs[0].output if runs else ""

    def _runs_of_the_ends(self) -> list[Run]:
        return [*self._judge.evidence.on(self._judge.today), *self._judge.evidence.on(self._judge.old)]

    def _name_of_end(self, tree: str) -> str:
        return "today's state" if tree == self._judge.today else "the good end"

    def _untestable_end(self) -> str:
        for end in (self._judge.today, self._judge.old):
            for run in self._judge.evidence.on(end):
                if run.outcome == "skip" or (run.outcome == "fail" and run.unrunnable):
                    return end
        return self._judge.today
