"""Compares the copy with the project. A search in a copy that behaves otherwise is long, and can blame wrongly."""

from culprit_mcp.checks.causes.causes import Causes
from culprit_mcp.checks.causes.complaints import misses_something
from culprit_mcp.checks.command.likeness import fails_otherwise
from culprit_mcp.checks.command.seen import AgentsRuns
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.running.stops import Mismatch
from culprit_mcp.search.judges.command import CommandJudge

_RUNS_BEFORE_STOPPING = 3  # A search that is of no use should say so quickly.


class CopyComparison:
    """Raises `Mismatch` where the copy's runs contradict the agent's. After a resume it only looks."""

    def __init__(
        self, attempt: Attempt[CommandJudge], plan: SearchPlan, agents_runs: AgentsRuns, causes: Causes
    ) -> None:
        self._attempt = attempt
        self._judge = attempt.judge
        self._request = plan.request
        # A narrowed command may differ from what the agent saw by itself, and then falls back on the whole.
        self._may_stop = plan.is_held and not plan.selection
        self._agents_runs = agents_runs
        self._causes = causes

    async def require_the_agents_failure(self) -> None:
        """Stop if today's state fails for a reason that the project does not have."""
        evidence, today = self._judge.evidence, self._judge.today
        if not self._may_stop or not any(run.outcome == "fail" for run in evidence.of(today)):
            return
        first = next(run for run in evidence.of(today) if run.outcome != "pass")
        seen = self._agents_runs.failure_today
        seen_output = seen.output if seen else ""
        if self._request.pin or not fails_otherwise(first, seen_output):
            # Otherwise the agent's own run tells nothing, or its filter let too little through.
            is_shown_alike = seen_output and (first.failed_tests or misses_something(seen_output))
            if not is_shown_alike and self._causes.missing_path(first):
                raise Mismatch("The check misses something in the copy that the project has.", first)
            return
        if len(evidence.of(today)) == 1 and not self._request.deterministic:
            await self._attempt.run_state(today, self._attempt.states.today_node)
        # A check whose failures vary by themselves cannot be compared.
        if all(run.signature == first.signature for run in evidence.of(today)):
            raise Mismatch("Today's state fails in another way in the copy than it did for you.", first)

    async def passes_where_the_agent_saw_it(self) -> bool:
        """For when the old end does no better than today. Stop if the copy may be why nothing passes."""
        judge, states = self._judge, self._attempt.states
        node = states.space.shape.seen_passing
        if node is not None and not self._request.pin and (tree := states.space.tree(node)):
            if not judge.has_seen(tree):
                await self._attempt.run_state(tree, node)
            if any(run.outcome == "pass" and run.mistake for run in judge.evidence.of(tree)):
                return False  # What the agent took for a pass ran no test.
            if not judge.is_better(tree) and self._has_a_run_left():
                await self._attempt.run_state(tree, node)
            if judge.is_better(tree):
                return True
            if self._may_stop and not self._agents_runs.has_flaked:
                sentence = f"The check passed for you at {states.history.label(node)}, but does not in the copy."
                raise Mismatch(sentence, judge.evidence.of(tree)[-1])
        failure = judge.failures()[0]
        if self._may_stop and (self._causes.named_variable(failure) or self._causes.stale_code(failure)):
            raise Mismatch("The check fails at both ends of the range, and the copy may be why.", failure)
        return False

    def require_a_fair_new_test(self) -> None:
        """A new test that never passed is no answer while today's generated code was in every state."""
        found, failures = self._attempt.findings, self._judge.failures()
        if self._may_stop and found.test_never_passed and failures and self._causes.stale_code(failures[0]):
            found.culprit = None
            raise Mismatch("A new test fails on every earlier state too, and the copy may be why.", failures[0])

    def _has_a_run_left(self) -> bool:
        if self._request.deterministic:
            return False
        return min(self._attempt.driver.runs, len(self._judge.evidence)) < _RUNS_BEFORE_STOPPING
