"""Earlier searches' runs steer a search for free, but fresh runs must bear its answer out."""

from culprit_mcp.operations.attempts import Attempt
from culprit_mcp.operations.workbench import Workbench
from culprit_mcp.running.ledger import StoredRun
from culprit_mcp.search.evidence import Batch, Job
from culprit_mcp.search.statistics import share
from culprit_mcp.search.task_judge import TaskJudge


class Reuse:
    def __init__(self, workbench: Workbench) -> None:
        self.workbench, self.plan, self.ledger = workbench, workbench.plan, workbench.workspace.ledger
        self.is_command = self.plan.request.kind == "command"
        self.always_fresh: set[str] = set()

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
        """Whether the answer stands. If not, the next attempt reuses less."""
        used, found = attempt.driver.used, attempt.search.findings
        reused = {run.job.tree for run in used if not run.own}
        # A prompt's runs depend on nothing here, and are paid for.
        if not reused or self.plan.request.kind == "prompt":
            return True
        if found.culprit is None or not found.view:
            return not self.is_command or self._distrust(None)
        edge = (found.culprit, *found.view.graph.parents[found.culprit])
        deciding = reused & {found.cure, *(found.view.trees.get(node) for node in edge)}
        flaky = any(len({run.signature for run in attempt.driver.evidence.on(run.job.tree)}) > 1 for run in used)
        if self.is_command and flaky and deciding:  # One fresh run could not contradict them.
            self.always_fresh |= deciding
            return False
        for tree in sorted(deciding - {run.job.tree for run in used if run.own}):
            if not await self._agrees(attempt, tree):
                return self._distrust("Earlier searches' runs did not match a fresh one, so they were not used.")
        return True

    async def _agrees(self, attempt: Attempt, tree: str) -> bool:
        judge, evidence = attempt.search.judge, attempt.driver.evidence
        tasks = judge.telling if isinstance(judge, TaskJudge) else [""]
        before = evidence.tally(tree, tasks)
        await attempt.driver.run(Batch([Job(tree, task) for task in tasks]), fresh=True)
        if self.is_command:
            return len({run.signature for run in evidence.on(tree)}) == 1
        after = evidence.tally(tree, tasks)
        return abs(share(before) - share((after[0] - before[0], after[1] - before[1]))) <= 0.5

    def _distrust(self, note: str | None) -> bool:
        self.ledger.note(self.plan.id, "stale", note)
        return False
