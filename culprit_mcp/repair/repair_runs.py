"""Runs a repaired tree and the baselines, and puts the results through the gates."""

import time
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass, field
from typing import Any

from culprit_mcp.checks.check import Check
from culprit_mcp.checks.metrics import intended_gain, mean_of, means
from culprit_mcp.checks.verifying import gates
from culprit_mcp.ledger.ledger import Account, Ledger, StoredRun
from culprit_mcp.ledger.records import PROPOSAL, VERIFICATION_START, VerificationStart
from culprit_mcp.repair.wider_runs import WiderResult, check_for, find_wider_check, not_run, try_wider
from culprit_mcp.results import Gate, Progress, SearchResult
from culprit_mcp.running.driver import Driver
from culprit_mcp.running.stops import Budget
from culprit_mcp.search.evidence import Evidence, Job, Run
from culprit_mcp.text import clipped, counted
from culprit_mcp.workspace.control import Control
from shadow.errors import UserError

_FEEDBACK = 3000  # Bytes of failing output, for the next attempt.
_FEEDBACK_OF_A_TASK = 1500
_TASKS_IN_FEEDBACK = 5


@dataclass
class Tested:
    """What the runs of one repair showed."""

    quality: Gate
    gain_kept: Gate
    no_new_failures: Gate
    output: str  # Of its failures.
    ran: list[str]
    not_run: list[str]
    wider: WiderResult = field(default_factory=lambda: not_run("it is run only on a repair that passes the gates"))

    @property
    def gates(self) -> list[Gate]:
        return [self.quality, self.gain_kept, self.no_new_failures]


class RepairRuns:
    """The runs of one `verify-fix` or `fix`. The search's own serve as baselines, and a repair is run afresh."""

    def __init__(
        self, check: Check[Any], ledger: Ledger, result: SearchResult, control: Control, *, replay: bool
    ) -> None:
        """A replay runs nothing, and uses the ledger's runs of the last `fix`."""
        assert result.culprit
        self._check = check
        self._ledger = ledger
        self._search = result.search
        self._purpose = result.culprit.purpose
        self._control = control
        self._is_replay = replay
        start = self._start_of_the_last_fix() if replay else self._start_now()
        self._rule = check.repair_rule(result, check.stored_runs(start.scope, "search"))
        self.wider = find_wider_check(check, self._rule.searched_command, before=start.time)
        self._runs_before, self._cost_before = ledger.spent(result.search, "verify")
        self._budget = Budget(cancelled=control.cancelled)
        if check.request.budget_usd:
            self._budget.usd = self._cost_before + check.request.budget_usd
        self.driver = self._new_driver(check, start.scope, self._rule.stored, start.first_run)

    @property
    def runs(self) -> int:
        runs, _ = self._ledger.spent(self._search, "verify")
        return runs - self._runs_before

    @property
    def cost(self) -> float:
        return round(self.driver.cost - self._cost_before, 6)

    async def test(self, tree: str, attempt: int) -> Tested:
        assessment, own = await self._rule.try_out(self.driver, tree, attempt)
        quality = assessment.quality
        if tree == self._check.states.today:
            quality = gates.refused(quality, "nothing that the check can see has changed since the search")
        output = _failing_output(own, tree, self._check.tasks)
        gain_kept = self._gain_kept(own, tree)
        return Tested(quality, gain_kept, assessment.no_new_failures, output, assessment.ran, assessment.not_run)

    async def test_wider(self, tested: Tested, tree: str, baselines: list[str]) -> None:
        """Add what the agent's wider check shows."""
        assert self.wider
        if not self.has_a_searched_command:
            tested.wider = not_run("it is run only after a search of a command")
            return
        if not self.wider.is_plain:
            tested.wider = not_run("it may do more than test")
            return
        async with AsyncExitStack() as stack:
            check = stack.enter_context(closing(check_for(self.wider, self._check)))
            if not self._is_replay:
                await stack.enter_async_context(check.running())
            # In a replay, its runs are those that followed the repair's own.
            driver = self._new_driver(check, check.scope, [], first_run=self.driver.used[-1].id)
            tested.wider = await try_wider(driver, tree, baselines)
        if tested.wider.newly_failing:
            tested.no_new_failures = gates.wider_check_fails(self.wider.from_the_root, tested.wider.newly_failing)
            tested.output = clipped(tested.wider.output, _FEEDBACK, head_share=0.25)

    @property
    def has_a_searched_command(self) -> bool:
        return self._rule.searched_command is not None

    def _start_now(self) -> VerificationStart:
        check, scope = self._check, self._check.scope
        earlier = [*check.stored_runs(scope, "search"), *check.stored_runs(scope, "verify")]
        first_run = max((run.id for run in earlier), default=0) + 1
        start = VerificationStart(time.time(), scope, first_run, proposals=len(check.records.read(PROPOSAL)))
        check.records.add(VERIFICATION_START, start)
        return start

    def _start_of_the_last_fix(self) -> VerificationStart:
        """It is the last verification after whose start a proposal was stored."""
        records = self._check.records
        proposals = len(records.read(PROPOSAL))
        return [start for start in records.read(VERIFICATION_START) if start.proposals < proposals][-1]

    def _new_driver(self, check: Check[Any], scope: str, stored: list[StoredRun], first_run: int) -> Driver:
        if self._is_replay:
            stored = stored + [run for run in check.stored_runs(scope, "verify") if run.id >= first_run]
        run_job = _refuse_to_run if self._is_replay else check.run
        account = Account(self._search, "verify", scope)
        driver = Driver(run_job, self._ledger, account, self._budget, stored, check.workers)
        driver.on_change = self._report
        return driver

    def _gain_kept(self, runs: Evidence, tree: str) -> Gate:
        request, states, tasks = self._check.request, self._check.states, self._check.tasks
        before = means(self._rule.as_run, states.old, tasks)
        after = means(self._rule.as_run, states.today, tasks)
        gain = intended_gain(self._purpose, before, after, request)
        if request.metric and not gain:
            raise UserError(
                f"The check does not report {request.metric}; print it in a last line of JSON, or drop --metric."
            )
        now = mean_of(runs, tree, tasks, gain.metric) if gain else None
        return gates.gain_kept(gain, now, request.tolerance)

    def _report(self) -> None:
        elapsed = time.monotonic() - self._budget.started
        runs = self.runs
        message = f"verifying · {counted(runs, 'run')} · {elapsed:.0f} s"
        self._control.on_progress(Progress(message=message, steps_left=0, range="", elapsed=elapsed, runs=runs))


def _failing_output(runs: Evidence, tree: str, tasks: list[str]) -> str:
    """Of each task's last failure. Held-out tasks are named but never shown, or they would stop being held out."""
    outputs = []
    for task in tasks:
        failures = [run for run in runs.of(tree, task) if run.outcome != "pass" or run.mistake]
        if failures:
            output = failures[-1].output[-_FEEDBACK_OF_A_TASK:]
            outputs.append(f"[{task}] {output}" if task else output)
    return clipped("\n".join(outputs[:_TASKS_IN_FEEDBACK]), _FEEDBACK)


async def _refuse_to_run(job: Job, repeat: int) -> Run:
    raise UserError("The ledger lacks a run that --replay needs; run it once without --replay.")
