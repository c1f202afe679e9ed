"""Lets an agent repair the culprit, unattended, in a scratch worktree. The outcome is a patch."""

import secrets
from contextlib import closing
from typing import Any

import anyio

from culprit_mcp.checks.metrics import last_line_report
from culprit_mcp.checks.suite import SuiteCheck
from culprit_mcp.operations.frozen import pack, unpack
from culprit_mcp.operations.searches import search_with_culprit
from culprit_mcp.operations.verify import Verifier, keep_verdict, open_verifier
from culprit_mcp.operations.workbench import open_workbench
from culprit_mcp.operations.workspace import Control, Workspace
from culprit_mcp.reports.brief import brief
from culprit_mcp.results import Verification
from culprit_mcp.running.stops import Mismatch, Stop
from culprit_mcp.running.trespass import READ
from culprit_mcp.running.worker import LocalWorkers, Order
from culprit_mcp.text import listed, one_line
from culprit_mcp.trees.objects import Overlay
from shadow.errors import UserError

DEFAULT_BUDGET_USD = 2.0
_AGENT_TIMEOUT = 30 * 60


def fix(
    workspace: Workspace,
    search: str | None,
    agent: str | None,
    options: dict[str, Any],
    control: Control,
    *,
    replay: bool = False,
) -> Verification:
    result, ledger = search_with_culprit(workspace, search), workspace.ledger
    plan = ledger.plan(result.search)
    proposals = ledger.notes(plan.id, "proposal") if replay else []
    if replay and not proposals:
        raise UserError(f"The ledger holds no proposal for search {plan.id}; run `fix` once without --replay.")
    if not replay and not (agent or "").strip():
        raise UserError('No agent is named; give --agent COMMAND, such as --agent "claude -p".')
    plan.request = plan.request.model_copy(update={"budget_usd": DEFAULT_BUDGET_USD}).updated(options)
    recorded = [proposal for proposal in proposals if proposal["loop"] == proposals[-1]["loop"]]
    today = recorded[0]["base"] if replay else workspace.snapshot().tree if plan.edits else None

    async def repair() -> Verification:
        async with open_verifier(workbench, result, control, replay=replay) as verifier:
            loop = _Loop(verifier, today or workbench.space.today, agent or "", recorded if replay else None)
            with closing(loop.workers):
                return await loop.run()

    with open_workbench(workspace, plan) as workbench:
        verdict = anyio.run(repair)
    keep_verdict(workspace, verdict)
    return verdict


class _Loop:
    def __init__(self, verifier: Verifier, base: str, agent: str, recorded: list[dict[str, Any]] | None) -> None:
        self.verifier, self.base, self.agent, self.recorded = verifier, base, agent, recorded
        self.workbench, self.objects, self.name = verifier.workbench, verifier.space.objects, secrets.token_hex(4)
        self.workers = LocalWorkers(self.objects, lambda: self.workbench.surroundings)

    async def run(self) -> Verification:
        verifier = self.verifier
        attempts = (
            verifier.request.attempts if self.recorded is None else min(verifier.request.attempts, len(self.recorded))
        )
        verdict = verifier.verdict(verifier.examine(self.base), 0)
        try:
            for attempt in range(1, attempts + 1):
                rejected = [*verdict.rejected, verdict.message] if attempt > 1 else []
                verdict = await self._attempt(attempt, verdict.feedback)
                verdict.rejected = rejected
                if verdict.status == "verified_fix":
                    return verdict
            verdict.patch = ""
            return await verifier.fall_back(self.base, verdict)
        except Stop as stop:
            stopped = verifier.verdict(verifier.examine(self.base), verdict.attempt)
            stopped.rejected = [*verdict.rejected, verdict.message] if verdict.attempt else []
            stopped.message = f"The repair stopped because {stop}; run it again to start over."
            if isinstance(stop, Mismatch):  # Its text is a whole sentence, with a remedy of its own.
                stopped.message = str(stop)
            return stopped

    async def _attempt(self, attempt: int, feedback: str) -> Verification:
        verifier = self.verifier
        if self.recorded is None:
            overlay, ending = await self._propose(brief(verifier.result, feedback, unattended=True))
            proposal = {
                "loop": self.name,
                "attempt": attempt,
                "base": self.base,
                "files": pack(self.objects, overlay),
                "ending": ending,
            }
            self.workbench.workspace.ledger.note(verifier.result.search, "proposal", proposal)
        else:
            overlay, ending = (
                unpack(self.objects, self.recorded[attempt - 1]["files"]),
                self.recorded[attempt - 1]["ending"],
            )
        tree = self.objects.overlay(self.base, overlay)
        forbidden = [path for path in overlay if path not in verifier.responsible]
        if tree != self.base and not forbidden:
            verdict = await verifier.judge(tree, attempt)
            if verdict.status == "verified_fix":
                verifier.offer(verdict, self.base, tree)
            return verdict
        verdict = verifier.verdict(verifier.examine(tree), attempt)
        tests = [path for path in forbidden if path in verdict.changed_tests]
        reason = f"it touches the tests ({listed(tests)})" if tests else f"it touches other files ({listed(forbidden)})"
        verdict.message = verdict.feedback = (
            f"Attempt {attempt} was rejected: {reason if forbidden else f'the agent changed nothing ({ending})'}."
        )
        return verdict

    async def _propose(self, text: str) -> tuple[Overlay, str]:
        """The files that the agent changed, and how it ended."""
        workbench, driver = self.workbench, self.verifier.trial.driver
        if stop := driver.budget.exhaustion(0, driver.cost):
            raise stop
        check = workbench.check
        hidden = [check.paths[task] for task in check.heldout] if isinstance(check, SuiteCheck) else []
        tree = self.objects.overlay(self.base, dict.fromkeys(hidden))
        file = self.objects.folder / "brief.md"
        file.write_text(text, encoding="utf-8")
        command = self.agent.replace("{brief}", '"$CULPRIT_BRIEF"')
        order = Order(
            tree,
            workbench.commit_of(tree),
            f'exec <"$CULPRIT_BRIEF"\n{command}',
            ".",
            _AGENT_TIMEOUT,
            variables={"CULPRIT_BRIEF": str(file)},
            apart=True,
        )
        worker = self.workers.take(tree)
        worktree = worker.worktree
        outcome = await driver.interruptibly(lambda: worker.carry_out(order))
        done = outcome.exit
        self.workers.give_back(worker)
        last_line = one_line(done.output.strip().rpartition("\n")[2], 200)
        if done.code in (126, 127):
            raise UserError(f"The agent cannot be run ({last_line}); correct --agent.")
        report = last_line_report(done.stdout)
        driver.cost += next(
            (cost for name in ("total_cost_usd", "cost") if isinstance(cost := report.get(name), int | float)), 0
        )
        changed = worktree.changed_files()
        worktree.redirects.take_back(changed)
        if any(trespass.act != READ for trespass in outcome.trespasses):
            ending = "it was stopped when it went from its copy to your own files"
        elif done.code is None:
            ending = "it timed out"
        else:
            ending = f"exit {done.code}: {last_line}" if last_line else f"exit {done.code}"
        before, after = self.objects.entries(tree, changed), self.objects.from_disk(str(worktree.root), changed)
        return {path: after.get(path) for path in changed if after.get(path) != before.get(path)}, ending
