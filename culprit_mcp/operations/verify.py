"""Judges a repair."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio

from culprit_mcp.checks.metrics import intended_gain, mean_of, means
from culprit_mcp.operations.recheck import runs_against_luck
from culprit_mcp.operations.searches import search_with_culprit
from culprit_mcp.operations.workbench import Workbench, open_workbench
from culprit_mcp.operations.workspace import Control, Workspace
from culprit_mcp.repair import gates
from culprit_mcp.repair.candidate import Candidate, examine, weakened_tests
from culprit_mcp.results import Gate, Progress, SearchResult, Verification
from culprit_mcp.running.driver import Account, Driver, Runner
from culprit_mcp.running.stops import Budget, Stop
from culprit_mcp.search.command_judge import Target
from culprit_mcp.search.evidence import Batch, Job, Run
from culprit_mcp.search.space import Part
from culprit_mcp.search.task_judge import planned_repetitions
from culprit_mcp.text import clipped, counted, listed
from shadow.errors import UserError

_RUNS_AGAINST_A_FLAKY_BASELINE = 30


def verify_fix(workspace: Workspace, search: str | None, options: dict[str, Any], control: Control) -> Verification:
    result = search_with_culprit(workspace, search)
    plan = workspace.ledger.plan(result.search)
    plan.request = plan.request.model_copy(update={"budget_usd": None}).updated(options)
    today = workspace.snapshot().tree
    earlier = workspace.ledger.notes(plan.id, "verification")
    refused = [note["result"]["message"] for note in earlier if note["result"]["status"] == "unverified"]

    async def verify() -> Verification:
        async with open_verifier(workbench, result, control) as verifier:
            verdict = await verifier.judge(today, len(refused) + 1)
            verdict.rejected = refused
            if verdict.status == "unverified" and verdict.attempt >= verdict.attempts:
                return await verifier.fall_back(today, verdict)
            return verdict

    with open_workbench(workspace, plan) as workbench:
        try:
            verdict = anyio.run(verify)
        except Stop as stop:
            raise UserError(f"The verification stopped because {stop}; try it again.") from None
    keep_verdict(workspace, verdict)
    return verdict


def keep_verdict(workspace: Workspace, verdict: Verification) -> None:
    workspace.ledger.note(verdict.search, "verification", {"time": time.time(), "result": verdict.model_dump()})


@asynccontextmanager
async def open_verifier(
    workbench: Workbench, result: SearchResult, control: Control, *, replay: bool = False
) -> AsyncIterator["Verifier"]:
    async def refuse(job: Job, repeat: int) -> Run:
        raise UserError("The ledger lacks a run that --replay needs; run it once without --replay.")

    if replay:
        yield Verifier(workbench, result, control, refuse, replay=True)
    else:
        async with workbench.runner() as runner:
            yield Verifier(workbench, result, control, runner)


class Verifier:
    def __init__(
        self, workbench: Workbench, result: SearchResult, control: Control, runner: Runner, *, replay: bool = False
    ) -> None:
        assert result.culprit
        self.workbench, self.result, self.culprit, self.request = workbench, result, result.culprit, workbench.request
        self.space, plan, ledger = workbench.space, workbench.plan, workbench.workspace.ledger
        nodes = {node.commit: index for index, node in enumerate(workbench.history.nodes)}
        self.node = nodes[self.culprit.commit]
        self.parts = [Part(self.node, hunk.index) for hunk in self.culprit.hunks]
        self.parts += [hunk for other in result.others for hunk in self.space.hunks(nodes[other.commit])]
        files = [self.space.hunk(part).file for part in self.parts]
        self.responsible = sorted({path for file in files for path in (file.old_path, file.path)})
        self.untracked = {path for paths in ledger.notes(plan.id, "untracked") for path in paths}
        self.tasks = workbench.check.tasks + workbench.check.heldout

        if not replay:
            ledger.note(plan.id, "verified in", workbench.scope)
        scope = (ledger.notes(plan.id, "verified in") or [plan.scope])[-1] if replay else workbench.scope
        # The baselines are reused. A repair is always run afresh.
        stored = ledger.stored_runs(plan, scope, ("search", "verify"), others=plan.request.reuse)
        stored = [
            run
            for run in stored
            if run.job.tree in (workbench.old, workbench.today) or (replay and run.purpose == "verify")
        ]
        self._runs_before, self._cost_before = ledger.spent(plan.id, "verify")
        usd = self.request.budget_usd and self._cost_before + self.request.budget_usd
        workers = 1 if ledger.notes(plan.id, "crowded") else workbench.workers
        self.driver = Driver(
            runner,
            Account(ledger, plan.id, "verify", scope),
            Budget(usd=usd, cancelled=control.cancelled),
            stored,
            workers,
        )
        self.driver.on_change = lambda: control.on_progress(self._progress())
        self.evidence = self.driver.evidence

    def examine(self, tree: str) -> Candidate:
        return examine(self.space, tree, self.responsible, self.untracked)

    def verdict(self, candidate: Candidate, attempt: int) -> Verification:
        return Verification(
            status="unverified",
            search=self.result.search,
            attempt=attempt,
            attempts=self.request.attempts,
            files=candidate.files,
            outside_files=candidate.outside,
            changed_tests=candidate.tests,
            runs=self.driver.runs - self._runs_before,
            cost_usd=round(self.driver.cost - self._cost_before, 6),
        )

    async def judge(self, tree: str, attempt: int) -> Verification:
        candidate = self.examine(tree)
        checked = await self._gates(candidate.tree)
        if weakened := weakened_tests(self.space, tree, self.node, self.responsible):
            checked[0].passed, checked[0].detail = (
                False,
                f"{listed(weakened)} asserts less than it did before the culprit",
            )
        verdict = self.verdict(candidate, attempt)
        verdict.gates, verdict.patch = checked, self._patch(self.space.nodes[-1].tree, tree, candidate.files)
        restored = (
            f"The repair changed tests or their settings ({listed(candidate.tests)}), "
            "and was judged with them put back."
        )
        verdict.notes += [restored] * bool(candidate.tests)
        verdict.notes += [f"It changed files outside the responsible ones: {listed(candidate.outside)}."] * bool(
            candidate.outside
        )
        if self.result.culprit_is_a_test:
            verdict.notes.append("The culprit was itself an edit to a test, so that test was run as it is now.")
        if failed := [gate for gate in checked if not gate.passed]:
            reasons = "; ".join(f"{gate.name}: {gate.detail}" for gate in failed)
            verdict.message = f"Attempt {attempt} is not a fix. {reasons}." + f" {restored}" * bool(candidate.tests)
            verdict.feedback = f"{verdict.message}\n{self._failing_output(candidate.tree)}".strip()
        else:
            verdict.status, verdict.message = "verified_fix", "The repair passes all three gates."
        return verdict

    async def fall_back(self, tree: str, last: Verification) -> Verification:
        """Verify the revert of the responsible hunks instead. It gives up the gain, so that gate only informs."""
        objects = self.space.objects
        last.rejected = [*last.rejected, last.message]
        if not (undone := self.space.undone(self.space.nodes[-1].tree, self.parts)):
            last.notes.append("The responsible hunks cannot be reverted cleanly either.")
            return last
        # The failed attempts go too, as far as they lie in the responsible files and the tests.
        overlay = (
            dict.fromkeys(self.responsible) | objects.entries(undone, self.responsible) | self.examine(tree).restored
        )
        reverted = objects.overlay(tree, overlay)
        candidate = self.examine(reverted)
        checked = await self._gates(candidate.tree)
        if not all(gate.passed for gate in checked if gate.name != "gain_kept"):
            last.notes.append("A revert of the responsible hunks does not pass either.")
            return last
        verdict = self.verdict(candidate, last.attempt)
        verdict.status, verdict.gates, verdict.rejected, verdict.feedback = (
            "verified_revert",
            checked,
            last.rejected,
            last.feedback,
        )
        verdict.message = (
            f"No repair was verified in {counted(last.attempt, 'attempt')}, "
            f"but a revert of the responsible hunks of {self.culprit.name} was."
        )
        self.offer(verdict, tree, reverted)
        return verdict

    def offer(self, verdict: Verification, old: str, new: str) -> None:
        """Save the patch from `old` to `new`. Nothing is applied."""
        patch = self.space.objects.diff(old, new, "--binary")
        verdict.patch = patch.decode(errors="replace")
        if patch:
            file = Path(self.workbench.workspace.store.folder, "patches", f"{verdict.search}.patch")
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(patch)
            verdict.patch_file = str(file)

    async def _gates(self, tree: str) -> list[Gate]:
        request, workbench, evidence = self.request, self.workbench, self.evidence
        is_command = request.kind == "command"
        k = 1 if request.deterministic else request.k if is_command else planned_repetitions(len(self.tasks), request.k)
        await self._run_up_to({workbench.old: 1 if is_command else k}, self.tasks)
        await self._run_up_to({workbench.today: 1}, workbench.check.tasks)
        if is_command:
            quality, failing = await self._command_gates(tree, k)
        else:
            await self._run_up_to({tree: k}, self.tasks)
            now = (
                sum(evidence.tally(tree, [task])[0] for task in self.tasks),
                sum(max(len(evidence.of(tree, task)), 1) for task in self.tasks),
            )
            quality = gates.quality(now, evidence.tally(workbench.old, self.tasks))
            steady = [
                task for task in self.tasks if all(run.outcome == "pass" for run in evidence.of(workbench.old, task))
            ]
            failing = [task for task in steady if not evidence.tally(tree, [task])[0]]
        before, after = (means(evidence, end, workbench.check.tasks) for end in (workbench.old, workbench.today))
        gain = intended_gain(self.culprit.purpose or "", before, after, request.metric, request.tolerance)
        if request.metric and not gain:
            raise UserError(
                f"The check does not report {request.metric}; print it in a last line of JSON, or drop --metric."
            )
        kept = gates.gain_kept(
            gain, mean_of(evidence, tree, workbench.check.tasks, gain.metric) if gain else None, request.tolerance
        )
        return [quality, kept, gates.no_new_failures(failing, workbench.check.heldout)]

    async def _command_gates(self, tree: str, k: int) -> tuple[Gate, list[str]]:
        """The baselines are all the states that the search ran on either side of the culprit."""
        timeline, workbench = self.result.timeline, self.workbench
        at = next(index for index, state in enumerate(timeline) if state.commit == self.culprit.commit)
        earlier = [state for state in timeline[:at] if state.passed]
        good, bad = (
            (sum(state.passed for state in states), sum(state.passed + state.failed for state in states))
            for states in (earlier, timeline[at:])
        )
        runs = max(k, runs_against_luck(self.result, self.request.confidence))
        await self._run_up_to({tree: max(runs, _RUNS_AGAINST_A_FLAKY_BASELINE) if good[0] < good[1] else runs}, [""])
        old, now = self.evidence.of(workbench.old), self.evidence.of(tree)
        target = Target(self.evidence.of(workbench.today), old)
        always = {test for run in old for test in run.failed_tests} - set(self.result.failing_tests)
        clean = [
            run
            for run in now
            if run.outcome == "pass" or (target.read(run) == "pass" and always.issuperset(run.failed_tests))
        ]
        # An unrelated flake that the search met too is not the repair's doing.
        met_a_flake = any(state.other and state.passed + state.failed for state in timeline)
        strays = sum(target.read(run) == "other" for run in now) if clean and met_a_flake else 0
        rate = len(clean), len(now) - strays
        failing = sorted(set.intersection(*(set(run.failed_tests) for run in now)) - always)
        quality = gates.luck_ruled_out(gates.quality(rate, good), rate, good, bad)
        return quality, failing or ["the command"] * (not clean)

    async def _run_up_to(self, repetitions: dict[str, int], tasks: list[str]) -> None:
        missing = {
            Job(tree, task): count - len(self.evidence.of(tree, task))
            for tree, count in repetitions.items()
            for task in tasks
        }
        jobs = [job for job, count in missing.items() for _ in range(count)]
        await self.driver.run(
            Batch(jobs, lambda job: not any(run.signature == "set-up" for run in self.evidence.on(job.tree)))
        )

    def _failing_output(self, tree: str) -> str:
        """Held-out tasks are named but never shown, or they would stop being held out."""
        failed = {
            task: run
            for task in self.workbench.check.tasks
            for run in self.evidence.of(tree, task)
            if run.outcome != "pass"
        }
        return clipped(
            "\n".join(f"[{task}] " * bool(task) + run.output[-1500:] for task, run in list(failed.items())[:5]), 3000
        )

    def _patch(self, old: str, new: str, files: list[str]) -> str:
        objects = self.space.objects
        limited = objects.overlay(old, dict.fromkeys(files) | objects.entries(new, files))
        return objects.diff(old, limited, "--binary").decode(errors="replace")

    def _progress(self) -> Progress:
        runs, elapsed = self.driver.runs - self._runs_before, time.monotonic() - self.driver.budget.started
        return Progress(
            message=f"verifying · {counted(runs, 'run')} · {elapsed:.0f} s",
            steps_left=0,
            range="",
            elapsed=elapsed,
            runs=runs,
        )
