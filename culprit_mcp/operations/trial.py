"""Runs a repaired tree and the baselines, and puts the results through the gates."""

import time

from culprit_mcp.checks.metrics import intended_gain, mean_of, means
from culprit_mcp.operations.recheck import runs_against_luck
from culprit_mcp.operations.workbench import Workbench
from culprit_mcp.operations.workspace import Control
from culprit_mcp.repair import gates
from culprit_mcp.results import Gate, Progress, SearchResult, State
from culprit_mcp.running.driver import Account, Driver, Runner
from culprit_mcp.running.stops import Budget
from culprit_mcp.search.command_judge import Target
from culprit_mcp.search.evidence import Batch, Job, Run
from culprit_mcp.search.statistics import Rate
from culprit_mcp.search.task_judge import planned_repetitions
from culprit_mcp.text import clipped, counted
from shadow.errors import UserError

_RUNS_AGAINST_A_FLAKY_BASELINE = 30


class Trial:
    def __init__(self, workbench: Workbench, result: SearchResult, control: Control, runner: Runner | None) -> None:
        """With no runner, it is a replay: only the ledger's runs are used."""
        assert result.culprit
        self.workbench, self.result, self.culprit, self.request = workbench, result, result.culprit, workbench.request
        plan, ledger = workbench.plan, workbench.workspace.ledger
        if runner:
            ledger.note(plan.id, "verified in", [time.time(), workbench.scope])
        scope = ledger.notes(plan.id, "verified in")[-1][1]
        # The baselines are reused. A repair is run afresh.
        stored = workbench.stored_runs(scope, ("search", "verify"), others=plan.request.reuse)
        ends = (workbench.old, workbench.today)
        stored = [run for run in stored if run.job.tree in ends or (not runner and run.purpose == "verify")]
        self._runs_before, self._cost_before = ledger.spent(plan.id, "verify")
        usd = self.request.budget_usd and self._cost_before + self.request.budget_usd
        account, budget = Account(ledger, plan.id, "verify", scope), Budget(usd=usd, cancelled=control.cancelled)
        workers = 1 if ledger.notes(plan.id, "crowded") else workbench.workers
        self.driver = Driver(runner or _refuse, account, budget, stored, workers)
        self.driver.on_change = lambda: control.on_progress(self._progress())
        self.evidence = self.driver.evidence

    @property
    def runs(self) -> int:
        return self.driver.runs - self._runs_before

    @property
    def cost(self) -> float:
        return round(self.driver.cost - self._cost_before, 6)

    async def gates(self, tree: str) -> list[Gate]:
        request, workbench, tasks = self.request, self.workbench, self.workbench.check.tasks
        await self._run_up_to(workbench.today, tasks, 1)
        quality, failing = await (self._try_command if request.kind == "command" else self._try_tasks)(tree)
        before, after = (means(self.evidence, end, tasks) for end in (workbench.old, workbench.today))
        gain = intended_gain(self.culprit.purpose or "", before, after, request.metric, request.tolerance)
        if request.metric and not gain:
            raise UserError(
                f"The check does not report {request.metric}; print it in a last line of JSON, or drop --metric."
            )
        now = mean_of(self.evidence, tree, tasks, gain.metric) if gain else None
        return [
            quality,
            gates.gain_kept(gain, now, request.tolerance),
            gates.no_new_failures(failing, workbench.check.heldout),
        ]

    def failing_output(self, tree: str) -> str:
        """Held-out tasks are named but never shown, or they would stop being held out."""
        tasks = self.workbench.check.tasks
        failed = {
            task: run.output[-1500:] for task in tasks for run in self.evidence.of(tree, task) if run.outcome != "pass"
        }
        return clipped(
            "\n".join(f"[{task}] {output}" if task else output for task, output in list(failed.items())[:5]), 3000
        )

    async def _try_tasks(self, tree: str) -> tuple[Gate, list[str]]:
        evidence, old, check = self.evidence, self.workbench.old, self.workbench.check
        tasks = check.tasks + check.heldout
        k = 1 if self.request.deterministic else planned_repetitions(len(tasks), self.request.k)
        await self._run_up_to(old, tasks, k)
        await self._run_up_to(tree, tasks, k)
        steady = [task for task in tasks if all(run.outcome == "pass" for run in evidence.of(old, task))]
        failing = [task for task in steady if not evidence.tally(tree, [task])[0]]
        return gates.quality(evidence.tally(tree, tasks), evidence.tally(old, tasks)), failing

    async def _try_command(self, tree: str) -> tuple[Gate, list[str]]:
        """The baselines are all the states that the search ran on either side of the culprit."""
        timeline, workbench, request = self.result.timeline, self.workbench, self.request
        at = next(index for index, state in enumerate(timeline) if state.commit == self.culprit.commit)
        good, bad = _pooled([state for state in timeline[:at] if state.passed]), _pooled(timeline[at:])
        runs = max(1 if request.deterministic else request.k, runs_against_luck(self.result, request.confidence))
        await self._run_up_to(workbench.old, [""], 1)
        await self._run_up_to(tree, [""], max(runs, _RUNS_AGAINST_A_FLAKY_BASELINE) if good[0] < good[1] else runs)
        old, now = self.evidence.of(workbench.old), self.evidence.of(tree)
        target = Target(self.evidence.of(workbench.today), old)
        always = {test for run in old for test in run.failed_tests} - set(self.result.failing_tests)
        clean = sum(target.read(run) == "pass" and always.issuperset(run.failed_tests) for run in now)
        # An unrelated flake that the search met too is not the repair's doing.
        met_a_flake = any(state.other and state.passed + state.failed for state in timeline)
        strays = sum(target.read(run) == "other" for run in now) if clean and met_a_flake else 0
        rate = clean, len(now) - strays
        failing = sorted(set.intersection(*(set(run.failed_tests) for run in now)) - always)
        return gates.luck_ruled_out(gates.quality(rate, good), rate, good, bad), failing if failing or clean else [
            "the command"
        ]

    async def _run_up_to(self, tree: str, tasks: list[str], repetitions: int) -> None:
        def can_be_set_up(job: Job) -> bool:
            return all(run.signature != "set-up" for run in self.evidence.on(tree))

        await self.driver.run(Batch(self.evidence.missing([tree], tasks, repetitions), can_be_set_up))

    def _progress(self) -> Progress:
        elapsed = time.monotonic() - self.driver.budget.started
        message = f"verifying · {counted(self.runs, 'run')} · {elapsed:.0f} s"
        return Progress(message=message, steps_left=0, range="", elapsed=elapsed, runs=self.runs)


def _pooled(states: list[State]) -> Rate:
    return sum(state.passed for state in states), sum(state.passed + state.failed for state in states)


async def _refuse(job: Job, repeat: int) -> Run:
    raise UserError("The ledger lacks a run that --replay needs; run it once without --replay.")
