"""Runs a repaired tree and the baselines, and puts the results through the gates."""

import time
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any

from culprit_mcp.checks.metrics import intended_gain, mean_of, means
from culprit_mcp.operations.baselines import Baselines
from culprit_mcp.operations.recheck import runs_against_luck
from culprit_mcp.operations.wider_trial import WiderResult, find_wider_check, not_run, try_wider, workbench_for
from culprit_mcp.operations.workbench import Workbench
from culprit_mcp.operations.workspace import Control
from culprit_mcp.repair import gates
from culprit_mcp.repair.coverage import tasks_covered
from culprit_mcp.repair.recovery import GOOD, NOW, CommandRecovery, Recovery
from culprit_mcp.results import Gate, Progress, SearchResult
from culprit_mcp.running.driver import Account, Driver, Runner
from culprit_mcp.running.ledger import StoredRun
from culprit_mcp.running.stops import Budget
from culprit_mcp.search.evidence import Batch, Evidence, Job, Run
from culprit_mcp.search.judge import Policy
from culprit_mcp.search.task_judge import planned_repetitions
from culprit_mcp.text import clipped, counted
from shadow.errors import UserError


@dataclass
class Tried:
    """What the runs of one repair showed."""

    gates: list[Gate]
    output: str  # Of its failures.
    ran: list[str] = field(default_factory=list)
    not_run: list[str] = field(default_factory=list)
    wider: WiderResult = field(default_factory=lambda: not_run("it is run only on a repair that passes the gates"))


class Trial:
    """Only the search's own runs serve as baselines. A repair is always run afresh."""

    def __init__(self, workbench: Workbench, result: SearchResult, control: Control, runner: Runner | None) -> None:
        """With no runner, it is a replay: only the ledger's runs are used."""
        assert result.culprit
        self.workbench, self.result, self.culprit, self.request = workbench, result, result.culprit, workbench.request
        self.control, self.is_replay = control, runner is None
        plan, self.ledger = workbench.plan, workbench.workspace.ledger
        began, scope, first_run = self._opening()
        self.wider = find_wider_check(workbench, began)
        self._runs_before, self._cost_before = self.ledger.spent(plan.id, "verify")
        usd = self.request.budget_usd and self._cost_before + self.request.budget_usd
        self._budget = Budget(usd=usd, cancelled=control.cancelled)
        self.baselines = Baselines(workbench, result, workbench.stored_runs(scope, ("search",), others=False))
        self.driver = self._driver(workbench, scope, runner, self.baselines.stored, first_run)

    @property
    def runs(self) -> int:
        return self.ledger.spent(self.workbench.plan.id, "verify")[0] - self._runs_before

    @property
    def cost(self) -> float:
        return round(self.driver.cost - self._cost_before, 6)

    async def run(self, tree: str, attempt: int) -> Tried:
        await self.baselines.load(self.driver)
        recovery, runs = self._recovery(attempt), Evidence()
        for batch in recovery.run():
            for side, place in ((GOOD, self.baselines.good_tree), (NOW, tree)):
                for stored in await self._run(place, [job.task for job in batch.jobs if job.tree == side]):
                    recovery.evidence.add(Job(side, stored.job.task), self.baselines.read(side, stored.run))
                    if side == NOW:
                        runs.add(stored.job, stored.run)
                    else:
                        self.baselines.add(GOOD, stored)
        tried = self._through_the_gates(recovery, runs, tree)
        if tree == self.workbench.today:
            tried.gates[0] = gates.refused(
                tried.gates[0], "nothing that the check can see has changed since the search"
            )
        return tried

    async def run_wider(self, tried: Tried, tree: str, baselines: list[str]) -> None:
        """Add what the agent's wider check shows."""
        assert self.wider
        if self.request.kind != "command":
            tried.wider = not_run("it is run only after a search of a command")
            return
        if not self.wider.is_plain:
            tried.wider = not_run("it may do more than test")
            return
        workbench = workbench_for(self.wider, self.workbench)
        async with AsyncExitStack() as stack:
            runner = None if self.is_replay else await stack.enter_async_context(workbench.runner())
            # In a replay, its runs are those that followed the repair's own.
            driver = self._driver(workbench, workbench.scope, runner, [], self.driver.used[-1].id)
            tried.wider = await try_wider(driver, tree, baselines)
        if tried.wider.newly_failing:
            tried.gates[-1] = gates.wider_check_fails(self.wider.from_the_root, tried.wider.newly_failing)
            tried.output = clipped(tried.wider.output, 3000, 0.25)

    def _opening(self) -> tuple[float, str, int]:
        """When it began, its scope, and the number from which its runs count. A replay takes the last loop's."""
        workbench, search = self.workbench, self.workbench.plan.id
        proposals = len(self.ledger.notes(search, "proposal"))
        if not self.is_replay:
            earlier = workbench.stored_runs(workbench.scope, ("search", "verify"), others=False)
            first = max((run.id for run in earlier), default=0) + 1
            self.ledger.note(search, "verified in", [time.time(), workbench.scope, first, proposals])
        # Older ledgers hold only the first two.
        notes: list[list[Any]] = [[*note, 0, 0][:4] for note in self.ledger.notes(search, "verified in")]
        began, scope, first, _ = [note for note in notes if not self.is_replay or note[3] < proposals][-1]
        return began, scope, first

    def _driver(
        self, workbench: Workbench, scope: str, runner: Runner | None, stored: list[StoredRun], first_run: int
    ) -> Driver:
        search = workbench.plan.id
        if self.is_replay:
            verified = workbench.stored_runs(scope, ("verify",), others=False)
            stored = stored + [run for run in verified if run.id >= first_run]
        workers = 1 if self.ledger.notes(search, "crowded") else workbench.workers
        account = Account(self.ledger, search, "verify", scope)
        driver = Driver(runner or _refuse, account, self._budget, stored, workers)
        driver.on_change = lambda: self.control.on_progress(self._progress())
        return driver

    def _recovery(self, attempt: int) -> Recovery:
        request, check, evidence = self.request, self.workbench.check, self.baselines.evidence()
        policy, k = Policy(request.confidence, deterministic=request.deterministic), request.k
        if request.kind == "command":
            runs = max(1 if request.deterministic else k, runs_against_luck(self.result, request.confidence))
            return CommandRecovery(evidence, [""], [""], runs, policy, attempt)
        tasks = check.tasks + check.heldout
        k = 1 if request.deterministic else planned_repetitions(len(tasks), k)
        return Recovery(evidence, tasks, self.result.failing_tests, k, policy, attempt)

    async def _run(self, tree: str, tasks: list[str]) -> list[StoredRun]:
        """The new runs, in the order in which they began, as a replay has them."""
        before = len(self.driver.used)

        def can_be_set_up(job: Job) -> bool:
            return all(stored.run.signature != "set-up" for stored in self.driver.used[before:][-self.driver.workers :])

        await self.driver.run(Batch([Job(tree, task) for task in tasks], can_be_set_up))
        return sorted(self.driver.used[before:], key=lambda stored: stored.id)

    def _through_the_gates(self, recovery: Recovery, runs: Evidence, tree: str) -> Tried:
        check, standings = self.workbench.check, recovery.standings
        gain, output = self._gain_kept(runs, tree), _failing_output(runs, tree, check.tasks)
        if self.request.kind != "command":
            quality = gates.tasks_recovered(gates.quality(recovery.total(NOW), recovery.total(GOOD)), standings)
            checked = [quality, gain, gates.no_new_failures(gates.newly_failing(standings), check.heldout)]
            return Tried(checked, output, *tasks_covered(standings, check.heldout))
        own = runs.of(tree)
        failing = sorted(set.intersection(*(set(run.failed_tests) for run in own)) - self.baselines.always_failing)
        quality, ran = gates.command_recovered(standings[0]), f"{check.description}: {counted(len(own), 'run')}"
        if all(reasons := list(map(_why_nothing_was_tested, own))):
            quality = gates.refused(quality, f"the command verifies nothing, since {reasons[0]}")
            return Tried([quality, gain, gates.no_new_failures([], [])], output, [], [f"Any test: {reasons[0]}"])
        failing = failing if failing or standings[0].now[0] else ["the command"]
        return Tried([quality, gain, gates.no_new_failures(failing, [])], output, [ran])

    def _gain_kept(self, runs: Evidence, tree: str) -> Gate:
        request, workbench, tasks = self.request, self.workbench, self.workbench.check.tasks
        before, after = (means(self.baselines.ends, end, tasks) for end in (workbench.old, workbench.today))
        gain = intended_gain(self.culprit.purpose or "", before, after, request.metric, request.tolerance)
        if request.metric and not gain:
            raise UserError(
                f"The check does not report {request.metric}; print it in a last line of JSON, or drop --metric."
            )
        return gates.gain_kept(gain, mean_of(runs, tree, tasks, gain.metric) if gain else None, request.tolerance)

    def _progress(self) -> Progress:
        elapsed, runs = time.monotonic() - self._budget.started, self.runs
        message = f"verifying · {counted(runs, 'run')} · {elapsed:.0f} s"
        return Progress(message=message, steps_left=0, range="", elapsed=elapsed, runs=runs)


def _why_nothing_was_tested(run: Run) -> str:
    if run.outcome != "skip":
        return run.mistake
    return "its set-up failed" if run.signature == "set-up" else "it says that this state cannot be tested (exit 125)"


def _failing_output(runs: Evidence, tree: str, tasks: list[str]) -> str:
    """Held-out tasks are named but never shown, or they would stop being held out."""
    failed = {
        task: run.output[-1500:]
        for task in tasks
        for run in runs.of(tree, task)
        if run.outcome != "pass" or run.mistake
    }
    lines = [f"[{task}] {output}" if task else output for task, output in failed.items()]
    return clipped("\n".join(lines[:5]), 3000)


async def _refuse(job: Job, repeat: int) -> Run:
    raise UserError("The ledger lacks a run that --replay needs; run it once without --replay.")
