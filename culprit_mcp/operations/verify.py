"""Judges a repair."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio

from culprit_mcp.operations.disclosure import announce, settings_notes
from culprit_mcp.operations.searches import search_with_culprit
from culprit_mcp.operations.trial import Trial, Tried
from culprit_mcp.operations.workbench import Workbench, open_workbench
from culprit_mcp.operations.workspace import Control, Workspace
from culprit_mcp.repair.candidate import Candidate, examine, responsible_files, weakened_tests
from culprit_mcp.results import Gate, SearchResult, Verification
from culprit_mcp.running.stops import Mismatch, Stop
from culprit_mcp.search.space import Part
from culprit_mcp.text import counted, inline_code, listed
from shadow.errors import UserError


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
        except Mismatch as mismatch:
            raise UserError(str(mismatch)) from None
        except Stop as stop:
            raise UserError(f"The verification stopped because {stop}; try it again.") from None
    keep_verdict(workspace, verdict)
    return verdict


def keep_verdict(workspace: Workspace, verdict: Verification) -> None:
    verdict.notes[:0] = settings_notes(workspace.ledger.plan(verdict.search), workspace.root)
    workspace.ledger.note(verdict.search, "verification", {"time": time.time(), "result": verdict.model_dump()})


@asynccontextmanager
async def open_verifier(
    workbench: Workbench, result: SearchResult, control: Control, *, replay: bool = False
) -> AsyncIterator["Verifier"]:
    if replay:
        yield Verifier(Trial(workbench, result, control, None))
    else:
        announce(settings_notes(workbench.plan, workbench.workspace.root), control)
        async with workbench.runner() as runner:
            yield Verifier(Trial(workbench, result, control, runner))


class Verifier:
    def __init__(self, trial: Trial) -> None:
        self.trial, self.culprit, self.request = trial, trial.culprit, trial.request
        self.workbench, self.result = workbench, result = trial.workbench, trial.result
        self.space, plan, ledger = workbench.space, workbench.plan, workbench.workspace.ledger
        nodes = {node.commit: index for index, node in enumerate(workbench.history.nodes)}
        self.node = nodes[self.culprit.commit]
        self.parts = [Part(self.node, hunk.index) for hunk in self.culprit.hunks]
        self.parts += [hunk for other in result.others for hunk in self.space.hunks(nodes[other.commit])]
        self.responsible = responsible_files(self.space, self.parts)
        self.untracked = {path for paths in ledger.notes(plan.id, "untracked") for path in paths}

    def examine(self, tree: str) -> Candidate:
        return examine(self.space, tree, self.parts, self.untracked)

    def verdict(self, candidate: Candidate, attempt: int) -> Verification:
        return Verification(
            status="unverified",
            search=self.result.search,
            attempt=attempt,
            attempts=self.request.attempts,
            files=candidate.files,
            outside_files=candidate.outside,
            changed_tests=candidate.tests,
            runs=self.trial.runs,
            cost_usd=self.trial.cost,
        )

    async def judge(self, tree: str, attempt: int) -> Verification:
        candidate = self.examine(tree)
        tried = await self.trial.run(candidate.tree, attempt)
        checked = tried.gates
        if weakened := weakened_tests(self.space, tree, self.node, self.responsible):
            detail = f"{listed(weakened)} asserts less than it did before the culprit"
            checked[0] = Gate(name="quality", passed=False, detail=detail)
        if self.trial.wider and all(gate.passed for gate in checked):
            await self.trial.run_wider(tried, candidate.tree, self._unrepaired_trees())
        verdict = self._verdict_on(tried, candidate, attempt)
        verdict.patch = self._patch(self.space.today, tree, candidate.files)
        if candidate.tests:
            tests = listed(candidate.tests)
            verdict.notes.append(
                f"The repair changed tests or their settings ({tests}), and was judged with them put back."
            )
        if candidate.outside:
            verdict.notes.append(f"It changed files outside the responsible ones: {listed(candidate.outside)}.")
        if self.result.culprit_is_a_test:
            verdict.notes.append("The culprit was itself an edit to a test, so that test was run as it is now.")
        if failed := [gate for gate in checked if not gate.passed]:
            reasons = "; ".join(f"{gate.name}: {gate.detail}" for gate in failed)
            verdict.message = f"Attempt {attempt} is not a fix. {reasons}."
            if candidate.tests:
                verdict.message += f" {verdict.notes[0]}"
            verdict.feedback = f"{verdict.message}\n{tried.output}".strip()
        else:
            verdict.status, verdict.message = "verified_fix", "The repair passes all three gates."
            if verdict.next_check:
                verdict.message += f" Next, run {inline_code(verdict.next_check)} yourself."
        return verdict

    async def fall_back(self, tree: str, last: Verification) -> Verification:
        """Verify the revert of the responsible hunks instead. It gives up the gain, so that gate only informs."""
        objects = self.space.objects
        last.rejected = [*last.rejected, last.message]
        if not (undone := self.space.undone(self.space.today, self.parts)):
            last.notes.append("The responsible hunks cannot be reverted cleanly either.")
            return last
        # The failed attempts go too, as far as they lie in the responsible files and the tests.
        overlay = (
            dict.fromkeys(self.responsible) | objects.entries(undone, self.responsible) | self.examine(tree).restored
        )
        reverted = objects.overlay(tree, overlay)
        candidate = self.examine(reverted)
        tried = await self.trial.run(candidate.tree, 1)
        if not all(gate.passed for gate in tried.gates if gate.name != "gain_kept"):
            last.notes.append("A revert of the responsible hunks does not pass either.")
            return last
        verdict = self._verdict_on(tried, candidate, last.attempt)
        verdict.status = "verified_revert"
        verdict.rejected, verdict.feedback = last.rejected, last.feedback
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

    def _verdict_on(self, tried: Tried, candidate: Candidate, attempt: int) -> Verification:
        verdict, wider, result = self.verdict(candidate, attempt), self.trial.wider, tried.wider
        verdict.gates, verdict.ran, verdict.not_run = tried.gates, list(tried.ran), list(tried.not_run)
        if wider:
            (verdict.ran if result.has_run else verdict.not_run).append(f"{wider.from_the_root}: {result.said}")
            verdict.next_check = None if result.is_settled else wider.from_the_root
        elif self.request.kind == "command":
            verdict.not_run.append("Any test beyond that command: the agent was seen to run no wider one")
        return verdict

    def _unrepaired_trees(self) -> list[str]:
        """Today's tree as it was at the search, and without the responsible hunks. What passes on either must pass."""
        undone = self.space.undone(self.space.today, self.parts)
        return [self.workbench.today, *([self.space.shaped(undone)] if undone else [])]

    def _patch(self, old: str, new: str, files: list[str]) -> str:
        objects = self.space.objects
        limited = objects.overlay(old, dict.fromkeys(files) | objects.entries(new, files))
        return objects.diff(old, limited, "--binary").decode(errors="replace")
