"""A command's part of a search's result."""

from culprit_mcp.checks.causes.causes import Cause, Causes
from culprit_mcp.checks.causes.explaining import explain
from culprit_mcp.checks.command.narrowing.needed import later_work_needs_the_rest
from culprit_mcp.checks.command.seen import AgentsRuns
from culprit_mcp.checks.summary import CheckSummary
from culprit_mcp.results import MAX_LISTED, SearchResult, State
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.search.evidence import Run
from culprit_mcp.search.judges.command import CommandJudge
from culprit_mcp.text import counted
from shadow.shell.verdict import passed_by_output


class CommandSummary(CheckSummary[CommandJudge]):
    """Says which tests fail, and whether they do so every time."""

    def __init__(
        self,
        attempt: Attempt[CommandJudge],
        causes: Causes,
        agents_runs: AgentsRuns,
        ran: str | None,
        narrowed: str | None,
    ) -> None:
        """`ran` is the whole command, if that is not the one that was typed. `narrowed` was run in its place."""
        super().__init__(attempt)
        self._causes = causes
        self._agents_runs = agents_runs
        self._ran = ran
        self._narrowed = narrowed

    def add_evidence(self, result: SearchResult) -> None:
        result.ran = self._ran
        result.narrowed = self._narrowed
        result.output = self._telling_output()
        result.failing_tests = list(self._judge.target.tests)[:MAX_LISTED]

    def add_runs(self, state: State, tree: str) -> None:
        super().add_runs(state, tree)
        state.other = len(self._judge.evidence.on(tree)) - state.passed - state.failed

    def rest_may_be_needed(self) -> bool:
        found = self._attempt.findings
        if not self._narrowed or not found.cure or found.culprit is None:
            return False
        return later_work_needs_the_rest(self._attempt.states, found.culprit, found.hunks)

    def why_no_regression(self, result: SearchResult) -> str:
        today = self._judge.evidence.on(self._judge.today)
        if all(run.outcome != "fail" for run in today):
            return f"It passes now ({counted(len(today), 'run')}), so there is nothing to find."
        return f"It is flaky, and was as flaky at the start: about {result.failure_rate:.0%} of runs fail at both ends."

    def notes(self, result: SearchResult) -> list[str]:
        if result.culprit and result.is_flaky:
            return [f"The failure is flaky: about {result.failure_rate:.0%} of today's runs show it."]
        if result.status == "no_regression" and not result.is_flaky:
            return ["To find what made it slower or larger, add --measure time or --measure memory."]
        return []

    def explain(self, result: SearchResult) -> None:
        explain(result, self._attempt, self._causes, self._cause_of_a_pass)

    def _cause_of_a_pass(self, run: Run) -> Cause | None:
        if passed_by_output(run.output) is False:
            return Cause("Its output reports a failure, yet it exits with 0; give the command that the script runs.")
        if self._agents_runs.failure_today:
            return Cause(
                "It failed for you on these very files, so suspect what the copy makes afresh: "
                "out-of-date build output, a cache, or a file that an earlier run left."
            )
        return None
