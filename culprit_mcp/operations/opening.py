"""Settles a command's search before it begins: what the command means, what it needs, and how far back to look.

Each step uses runs that the search needs anyway, unless something is wrong. Afterwards, an answer that points
beyond the range changes the plan once more.
"""

from collections.abc import Callable

from culprit_mcp.histories.recorded import EditHistory
from culprit_mcp.operations.attempts import Attempt
from culprit_mcp.operations.causes import Causes
from culprit_mcp.operations.holding import fails_otherwise, hold_answer, hold_past, hold_today
from culprit_mcp.operations.ranges import Start, earlier_starts
from culprit_mcp.operations.workbench import Workbench
from culprit_mcp.running.stops import Mismatch
from culprit_mcp.search.evidence import Run
from shadow.errors import UserError

# Widening ends after this many starts in a row at which the check fails in another way: it is too new for them.
_UNTESTABLE_STARTS = 3


class Opening:
    def __init__(self, workbench: Workbench, new_attempt: Callable[[], Attempt]) -> None:
        self.workbench, self.plan, self._new_attempt = workbench, workbench.plan, new_attempt

    async def settle(self) -> None:
        attempt = await self._open(await self._choose_reading())
        if attempt and not self._has_a_late_test(attempt) and not await self._has_a_pass(attempt) and self.plan.widens:
            await self._widen(attempt)
        self.plan.is_opened = True

    async def revise(self, attempt: Attempt) -> bool:
        """Whether the plan has changed in the light of the answer, so that the search must be made again."""
        found = attempt.search.findings
        if self.plan.is_held:
            hold_answer(self.workbench, attempt)
        if found.culprit is not None and await self._follow_restored(attempt, found.culprit):
            return True
        was_flaky_already = found.status == "no_regression" and attempt.command_judge.failures()
        if not (self.plan.widens and (found.test_never_passed or was_flaky_already)):
            return False
        self.plan.widens = False
        if (arrival := found.culprit or found.exposed_by) and found.test_never_passed:
            await self._widen_for_a_new_test(arrival)
            return True
        # Each try costs a whole search, so go once, as far as HEAD.
        starts = self._earlier_starts()
        wider = next((start for start in starts if start.commit), starts[-1] if starts else None)
        return bool(wider and self._move_to(wider))

    async def _choose_reading(self) -> Attempt:
        """The first reading of the command under which today fails, or else the likeliest."""
        readings = self.plan.readings
        for index in range(len(readings)):
            self.plan.readings = readings[index:] + readings[:index]
            attempt = await self._first_look(rebuild=index > 0)
            if any(run.outcome != "pass" for run in _todays_runs(attempt)) or len(readings) == 1:
                return attempt
        self.plan.readings = readings[:1]
        return self._replanned()

    async def _first_look(self, *, rebuild: bool) -> Attempt:
        """Run today's state, and again if it missed something that can be supplied."""
        while True:
            attempt = self._replanned(rebuild=rebuild)
            await attempt.driver.follow(attempt.command_judge.first_look())
            run = _todays_runs(attempt)[0]
            if missed := self._missed_by(run):
                self.plan.missed += missed
                rebuild = True
            # If the same command has passed, it is an edit that took its option or its tests away.
            elif run.mistake and not (run.outcome == "fail" and self.workbench.seen.passes):
                raise Mismatch(f"The command tests nothing on today's state: {run.mistake.rstrip('.')}.", run)
            else:
                return attempt

    def _missed_by(self, run: Run) -> list[str]:
        if (run.outcome == "pass" and not run.mistake) or self.workbench.request.scheduler:
            return []
        seen = self.workbench.seen.failure_today
        is_odd = bool(run.mistake or (seen and fails_otherwise(run, seen.output)))
        return [path for path in Causes(self.workbench, run).suppliable(is_odd) if path not in self.plan.missed]

    async def _open(self, attempt: Attempt) -> Attempt | None:
        """Run the two ends. None when that alone ends the search."""
        judge = attempt.command_judge
        if self.plan.is_held and any(run.outcome == "fail" for run in _todays_runs(attempt)):
            await hold_today(self.workbench, attempt)
        return None if await attempt.driver.follow(judge.open()) else attempt

    def _has_a_late_test(self, attempt: Attempt) -> bool:
        """The old end has no test to run yet. The search gives it the test, and only that tells whether it passes."""
        missing = attempt.command_judge.tests_missing_at_the_old_end()
        return bool(missing) and self.workbench.space.arrival_of(missing) is not None

    async def _has_a_pass(self, attempt: Attempt) -> bool:
        judge = attempt.command_judge
        return judge.is_better(judge.old) or await hold_past(self.workbench, attempt)

    async def _widen(self, attempt: Attempt) -> None:
        """Move the start back until the check passes there.

        If it never does, it may still have passed between two starts. That is likeliest after the first one at
        which it fails in another way, so the range ends up there.
        """
        first = self._start
        fallback, untestable = (None, 0) if _fails_as_today(attempt) else (first, 1)
        reached, tried = "", {self.workbench.old}
        for start in self._earlier_starts():
            if not self._move_to(start):
                break
            if self.workbench.old in tried:
                continue
            tried.add(self.workbench.old)
            reached = self.workbench.history.label(0)
            if not (wider := await self._open(await self._first_look(rebuild=False))) or await self._has_a_pass(wider):
                self.plan.notes.append(
                    f"It did not pass where the session began, so the search went back to {reached}."
                )
                return
            untestable = 0 if _fails_as_today(wider) else untestable + 1
            fallback = fallback or (start if untestable else None)
            if untestable >= _UNTESTABLE_STARTS:
                break
        self.plan.widens = False
        self.plan.reached = reached or None
        self._move_to(fallback or first)

    async def _widen_for_a_new_test(self, node: int) -> None:
        """The test may show a bug that is older than the range. Move the start back until it passes there."""
        workbench, first = self.workbench, self._start
        tests = workbench.space.late_tests(node)
        tried = {workbench.space.with_tests(tests, workbench.old)}
        for start in self._earlier_starts():
            if not self._move_to(start) or not (tree := workbench.space.with_tests(tests, workbench.old)):
                break
            if tree in tried:
                continue
            tried.add(tree)
            attempt = await self._first_look(rebuild=False)
            await attempt.run_state(tree, 0)
            if attempt.command_judge.is_better(tree):
                reached = workbench.history.label(0)
                self.plan.notes.append(
                    f"The new test fails all through the session, so the search went back to {reached}."
                )
                return
            if "fail" not in attempt.command_judge.readings(tree):
                break
        self._move_to(first)

    async def _follow_restored(self, attempt: Attempt, culprit: int) -> bool:
        """When git restored content that had failed before, the culprit is whoever wrote that content."""
        history = self.workbench.history
        edit = history.snapshot(culprit)
        if not (isinstance(history, EditHistory) and edit and edit.by_git) or edit.number in self.plan.followed:
            return False
        snapshot = history.trips.last_seen_at(edit.number)
        node = None if snapshot is None else history.node_of(snapshot)
        if node is None or not (tree := self.workbench.space.tree(node)):
            return False
        if not attempt.command_judge.has_seen(tree):
            await attempt.run_state(tree, node)
        if "fail" not in attempt.command_judge.readings(tree):
            return False
        self.plan.followed.append(edit.number)
        self.plan.notes.append(f"In edit {edit.number} git brought the failing content back, after it had been mended.")
        self.plan.is_opened = False
        self.workbench.follow_plan()
        return True

    @property
    def _start(self) -> Start:
        assert self.plan.edits
        return Start(self.plan.edits[0], self.plan.base)

    def _earlier_starts(self) -> list[Start]:
        workbench, start = self.workbench, self._start
        starts = earlier_starts(workbench.workspace.store.timeline, workbench.repository, start)
        # Where the agent saw it pass is the best guess.
        seen = next((Start(number) for number in workbench.seen.passes if number < start.snapshot), None)
        return [seen, *(other for other in starts if other.commit or other < seen)] if seen else starts

    def _move_to(self, start: Start) -> bool:
        """False, with the range as it was, if the history up to there cannot be had."""
        assert self.plan.edits
        before = self._start
        if start == before:
            return True
        self.plan.edits, self.plan.base = (start.snapshot, self.plan.edits[1]), start.commit
        try:
            self.workbench.follow_plan()
        except UserError:  # A shallow clone ends, or merges brought too many commits.
            self._move_to(before)
            return False
        return True

    def _replanned(self, *, rebuild: bool = True) -> Attempt:
        if rebuild:
            self.workbench.follow_plan()
        return self._new_attempt()


def _todays_runs(attempt: Attempt) -> list[Run]:
    return attempt.driver.evidence.of(attempt.search.judge.today)


def _fails_as_today(attempt: Attempt) -> bool:
    return "fail" in attempt.command_judge.readings(attempt.command_judge.old)
