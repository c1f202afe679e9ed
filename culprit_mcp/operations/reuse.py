"""Earlier searches' runs steer a search for free, but fresh runs must bear its answer out."""

import math

from culprit_mcp.operations.attempts import Attempt
from culprit_mcp.operations.drift import DriftCheck
from culprit_mcp.operations.workbench import Workbench
from culprit_mcp.running.ledger import StoredRun
from culprit_mcp.search.evidence import Batch, Job
from culprit_mcp.search.reruns import odds_unchanged
from culprit_mcp.search.task_judge import TaskJudge

_MISMATCH = "Earlier searches' runs did not match fresh ones, so they were not used."


class Reuse:
    """Chooses the stored runs that an attempt may use, and judges whether its answer stands."""

    def __init__(self, workbench: Workbench) -> None:
        self.workbench, self.plan, self.ledger = workbench, workbench.plan, workbench.workspace.ledger
        self.is_command = self.plan.request.kind == "command"
        self.always_fresh: set[str] = set()
        self.drift = DriftCheck(self.ledger, self.plan.id)

    def stored_runs(self) -> list[StoredRun]:
        allowed = self.plan.request.reuse and not self.ledger.notes(self.plan.id, "stale")
        stored = self.workbench.stored_runs(self.workbench.scope, ("search",), others=allowed)
        fresh = self.always_fresh | ({self.workbench.today} if self.is_command else set())
        # Until the plan is settled, a failure can end the search or widen it, which no reused run may do.
        is_open = not self.plan.is_opened
        return [
            run for run in stored if run.own or not (run.job.tree in fresh or (is_open and run.run.outcome != "pass"))
        ]

    async def holds(self, attempt: Attempt) -> bool:
        """Whether the answer stands. If not, the next attempt relies on fewer stored runs."""
        if not attempt.reused_trees:
            attempt.is_borne_out = self.is_command or await self.drift.is_absent(attempt)
        elif not attempt.accused:
            attempt.is_borne_out = self._needs_no_reused_run(attempt)
        elif self.is_command:
            attempt.is_borne_out = await self._command_repeats(attempt)
        else:
            attempt.is_borne_out = await self._tasks_repeat(attempt)
        return attempt.is_borne_out

    def _needs_no_reused_run(self, attempt: Attempt) -> bool:
        """That all passes today rests on today's runs alone. Any other answer without a suspect rests on every run."""
        today = self.workbench.today
        passes = all(run.outcome == "pass" for run in attempt.driver.evidence.on(today))
        if not passes or attempt.search.findings.status != "no_regression":
            return self._distrust(None)
        self.always_fresh.add(today)
        return today not in attempt.reused_trees

    async def _command_repeats(self, attempt: Attempt) -> bool:
        used, evidence = attempt.driver.used, attempt.driver.evidence
        deciding = attempt.reused_trees & attempt.deciding_trees()

        def varies(tree: str) -> bool:
            return len({run.signature for run in evidence.on(tree)}) > 1

        if deciding and any(varies(run.job.tree) for run in used):  # One fresh run could not contradict them.
            self.always_fresh |= deciding
            return False
        for tree in sorted(deciding - {run.job.tree for run in used if run.own}):
            await attempt.driver.run(Batch([Job(tree)]), fresh=True)
            if varies(tree):
                return self._distrust(_MISMATCH)
        return True

    async def _tasks_repeat(self, attempt: Attempt) -> bool:
        judge, confidence = attempt.search.judge, self.plan.request.confidence
        assert isinstance(judge, TaskJudge)
        enough = math.log(confidence / (1 - confidence))
        deciding = attempt.reused_trees & {judge.today, *attempt.deciding_trees()}
        agrees = True
        for tree in sorted(deciding - {judge.old}):
            agrees = agrees and await attempt.afresh(odds_unchanged(judge, tree, enough)) >= enough
        if judge.old not in attempt.reused_trees:
            return await self.drift.is_absent(attempt, checked=deciding) if agrees else self._distrust(_MISMATCH)
        agrees = agrees and await self.drift.culprit_fails_still(attempt, checked=deciding)
        before = list(attempt.driver.used)
        odds = await attempt.afresh(odds_unchanged(judge, judge.old, enough))
        if agrees and odds >= enough:
            return True
        self._distrust(_MISMATCH)
        # If nothing has passed in this search, the good end may have been failing since the last one.
        if odds <= 0 and any(run.own and run.run.outcome == "pass" for run in before):
            raise self.drift.outage(attempt, before)
        return False

    def _distrust(self, note: str | None) -> bool:
        self.ledger.note(self.plan.id, "stale", note)
        if self.plan.readings:  # A reused pass may have kept the range from widening.
            self.plan.is_opened = False
        return False
