"""Judges a repair, and failing that a revert of the responsible hunks."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from culprit_mcp.bisecting.disclosure import announce, settings_notes
from culprit_mcp.checks.check import Check
from culprit_mcp.ledger.records import UNTRACKED_FILES, VERDICT, StoredVerdict
from culprit_mcp.repair.candidate import Candidate, examine, responsible_files, weakened_tests
from culprit_mcp.repair.repair_runs import RepairRuns, Tested
from culprit_mcp.results import Gate, SearchResult, Verification
from culprit_mcp.running.stops import Mismatch, Stop
from culprit_mcp.search.space import Part
from culprit_mcp.text import counted, inline_code, listed
from culprit_mcp.trees.objects import Entry
from culprit_mcp.workspace.control import Control
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError


async def verify(check: Check[Any], result: SearchResult, tree: str, control: Control) -> Verification:
    """Judge `tree` as the next attempt at a repair. After the last that is allowed, judge a revert."""
    refusals = [stored.result.message for stored in check.records.read(VERDICT) if stored.result.status == "unverified"]
    try:
        async with open_verifier(check, result, control) as verifier:
            verdict = await verifier.judge(tree, len(refusals) + 1)
            verdict.rejected = refusals
            if verdict.status == "unverified" and verdict.attempt >= verdict.attempts:
                return await verifier.fall_back(tree, verdict)
            return verdict
    except Mismatch as mismatch:
        raise UserError(str(mismatch)) from None
    except Stop as stop:
        raise UserError(f"The verification stopped because {stop}; try it again.") from None


def keep_verdict(workspace: Workspace, verdict: Verification) -> None:
    """Add what the project's settings made it run, and store it."""
    verdict.notes = [*settings_notes(workspace.ledger.plan(verdict.search), workspace.root), *verdict.notes]
    workspace.ledger.records(verdict.search).add(VERDICT, StoredVerdict(time=time.time(), result=verdict))


@asynccontextmanager
async def open_verifier(
    check: Check[Any], result: SearchResult, control: Control, *, replay: bool = False
) -> AsyncIterator["Verifier"]:
    async with AsyncExitStack() as stack:
        if not replay:
            announce(settings_notes(check.plan, check.workspace.root), control)
            await stack.enter_async_context(check.running())
        yield Verifier(check, result, RepairRuns(check, check.workspace.ledger, result, control, replay=replay))


class Verifier:
    """Gives verdicts on trees that claim to repair one search's culprit."""

    def __init__(self, check: Check[Any], result: SearchResult, runs: RepairRuns) -> None:
        assert result.culprit
        self.runs = runs
        self._result = result
        self._culprit = result.culprit
        self._attempts = check.request.attempts
        self._states = check.states
        self._space = check.states.space
        self._objects = check.states.objects
        self._patch_file = check.workspace.ledger.patch_file(result.search)
        self._untracked = {path for paths in check.records.read(UNTRACKED_FILES) for path in paths}
        nodes = check.states.nodes_by_commit()
        self._node = nodes[result.culprit.commit]
        self._parts = [Part(self._node, hunk.index) for hunk in result.culprit.hunks]
        if result.aim == "failure":  # A number's further shifts are regressions of their own.
            self._parts += [hunk for other in result.others for hunk in self._space.hunks(nodes[other.commit])]
        self.responsible = responsible_files(self._space, self._parts)

    def unverified(self, tree: str, attempt: int) -> Verification:
        """A verdict that says what `tree` changed, and nothing else yet."""
        return self._unverified(self._examine(tree), attempt)

    async def judge(self, tree: str, attempt: int) -> Verification:
        candidate = self._examine(tree)
        tested = await self.runs.test(candidate.tree, attempt)
        if weakened := weakened_tests(self._space, tree, self._node, self.responsible):
            detail = f"{listed(weakened)} asserts less than it did before the culprit"
            tested.quality = Gate(name="quality", passed=False, detail=detail)
        if self.runs.wider and all(gate.passed for gate in tested.gates):
            await self.runs.test_wider(tested, candidate.tree, self._unrepaired_trees())
        verdict = self._verdict_on(tested, candidate, attempt)
        verdict.patch = self._patch(tree, candidate.files)
        verdict.notes = self._notes_on(candidate)
        if failed := [gate for gate in tested.gates if not gate.passed]:
            reasons = "; ".join(f"{gate.name}: {gate.detail}" for gate in failed)
            verdict.message = f"Attempt {attempt} is not a fix. {reasons}."
            if candidate.tests:
                verdict.message += f" {_tests_were_put_back(candidate)}"
            verdict.feedback = f"{verdict.message}\n{tested.output}".strip()
            return verdict
        verdict.status = "verified_fix"
        verdict.message = "The repair passes all three gates."
        if verdict.next_check:
            verdict.message += f" Next, run {inline_code(verdict.next_check)} yourself."
        return verdict

    async def fall_back(self, tree: str, last: Verification) -> Verification:
        """Verify the revert of the responsible hunks instead. It gives up the gain, so that gate only informs."""
        last.rejected = [*last.rejected, last.message]
        undone = self._space.trees.undone(self._space.trees.today, self._parts)
        if not undone:
            last.notes.append("The responsible hunks cannot be reverted cleanly either.")
            return last
        # The failed attempts go too, as far as they lie in the responsible files and the tests.
        reverted = self._objects.overlay(tree, self._files_of(undone, self.responsible) | self._examine(tree).restored)
        candidate = self._examine(reverted)
        tested = await self.runs.test(candidate.tree, 1)
        if not (tested.quality.passed and tested.no_new_failures.passed):
            last.notes.append("A revert of the responsible hunks does not pass either.")
            return last
        verdict = self._verdict_on(tested, candidate, last.attempt)
        verdict.status = "verified_revert"
        verdict.rejected = last.rejected
        verdict.feedback = last.feedback
        verdict.message = (
            f"No repair was verified in {counted(last.attempt, 'attempt')}, "
            f"but a revert of the responsible hunks of {self._culprit.name} was."
        )
        self.offer(verdict, tree, reverted)
        return verdict

    def offer(self, verdict: Verification, old: str, new: str) -> None:
        """Save the patch from `old` to `new`. Nothing is applied."""
        patch = self._objects.diff(old, new, "--binary")
        verdict.patch = patch.decode(errors="replace")
        if patch:
            self._patch_file.parent.mkdir(exist_ok=True)
            self._patch_file.write_bytes(patch)
            verdict.patch_file = str(self._patch_file)

    def _examine(self, tree: str) -> Candidate:
        return examine(self._space, tree, self._parts, self._untracked)

    def _unverified(self, candidate: Candidate, attempt: int) -> Verification:
        return Verification(
            status="unverified",
            search=self._result.search,
            attempt=attempt,
            attempts=self._attempts,
            files=candidate.files,
            outside_files=candidate.outside,
            changed_tests=candidate.tests,
            runs=self.runs.runs,
            cost_usd=self.runs.cost,
        )

    def _verdict_on(self, tested: Tested, candidate: Candidate, attempt: int) -> Verification:
        verdict = self._unverified(candidate, attempt)
        verdict.gates = tested.gates
        verdict.ran = list(tested.ran)
        verdict.not_run = list(tested.not_run)
        if wider := self.runs.wider:
            lines = verdict.ran if tested.wider.has_run else verdict.not_run
            lines.append(f"{wider.from_the_root}: {tested.wider.said}")
            if not tested.wider.is_settled:
                verdict.next_check = wider.from_the_root
        elif self.runs.has_a_searched_command:
            verdict.not_run.append("Any test beyond that command: the agent was seen to run no wider one")
        return verdict

    def _notes_on(self, candidate: Candidate) -> list[str]:
        notes = []
        if candidate.tests:
            notes.append(_tests_were_put_back(candidate))
        if candidate.outside:
            notes.append(f"It changed files outside the responsible ones: {listed(candidate.outside)}.")
        if self._result.culprit_is_a_test:
            notes.append("The culprit was itself an edit to a test, so that test was run as it is now.")
        return notes

    def _unrepaired_trees(self) -> list[str]:
        """Today's tree as it was at the search, and without the responsible hunks. What passes on either must pass."""
        trees = [self._states.today]
        if undone := self._space.trees.undone(self._space.trees.today, self._parts):
            trees.append(self._space.trees.shaped(undone))
        return trees

    def _patch(self, tree: str, files: list[str]) -> str:
        """What `tree` changed in those files since the search."""
        searched = self._space.trees.today
        changed = self._objects.overlay(searched, self._files_of(tree, files))
        return self._objects.diff(searched, changed, "--binary").decode(errors="replace")

    def _files_of(self, tree: str, paths: list[str]) -> dict[str, Entry | None]:
        """An overlay that makes those paths as they are in `tree`, where some may be absent."""
        return dict.fromkeys(paths) | self._objects.entries(tree, paths)


def _tests_were_put_back(candidate: Candidate) -> str:
    return f"The repair changed tests or their settings ({listed(candidate.tests)}), and was judged with them put back."
