"""Settles a command's search before it begins: what the command means, what it needs, and how far back to look.

Each step uses runs that the search needs anyway, unless something is wrong. Afterwards, an answer that points
beyond the range changes the plan once more.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from culprit_mcp.checks.causes.causes import Causes
from culprit_mcp.checks.command.comparison import CopyComparison
from culprit_mcp.checks.command.likeness import fails_otherwise
from culprit_mcp.checks.command.narrowing.choosing import Chooser, awaits_the_whole
from culprit_mcp.checks.command.narrowing.doubts import Doubts
from culprit_mcp.histories.ranges import Start, earlier_starts, start_of
from culprit_mcp.histories.recorded import EditHistory
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.running.stops import Mismatch
from culprit_mcp.search.evidence import Run
from culprit_mcp.search.judges.command import CommandJudge

if TYPE_CHECKING:
    from culprit_mcp.checks.command.check import CommandCheck

CommandAttempt = Attempt[CommandJudge]
# Widening ends after this many starts in a row at which the check fails in another way: it is too new for them.
_UNTESTABLE_STARTS = 3


class Opening:
    """Changes a command's plan, and has its check follow, until its range leads from a pass to a failure."""

    def __init__(self, check: "CommandCheck", new_attempt: Callable[[], CommandAttempt]) -> None:
        self._check = check
        self._plan = check.plan
        self._new_attempt = new_attempt

    async def settle(self) -> None:
        while True:
            attempt = await self._choose_command()
            if not await self._run_ends(attempt) or _has_a_late_test(attempt):
                break
            if not attempt.judge.has_seen(attempt.judge.old):  # Another tree has passed in its place.
                break
            if self._plan.selection and await Doubts(self._check, attempt).about_the_old_end():
                continue
            if not await self._has_a_pass(attempt) and self._plan.widens:
                await self._widen(attempt)
            break
        self._plan.is_opened = True

    async def revise(self, attempt: CommandAttempt) -> bool:
        """Whether the plan has changed in the light of the answer, so that the search must be made again."""
        found = attempt.findings
        self._comparison(attempt).require_a_fair_new_test()
        if found.culprit is not None and await self._follow_restored(attempt, found.culprit):
            return True
        if self._plan.selection:
            return await Doubts(self._check, attempt).about_the_answer()
        was_flaky_already = found.status == "no_regression" and attempt.judge.failures()
        if not (self._plan.widens and (found.test_never_passed or was_flaky_already)):
            return False
        self._plan.widens = False
        arrival = found.culprit or found.exposed_by
        if arrival and found.test_never_passed:
            await self._widen_for_a_new_test(arrival)
            return True
        return self._widen_to_head()

    # What the command means, and what it needs.

    async def _choose_command(self) -> CommandAttempt:
        """A reading of the command, narrowed to its failing tests if it then fails in the same way."""
        chooser = Chooser(self._check, self._new_attempt)
        if not await chooser.resume_or_follow_the_agent():
            attempt = await self._choose_reading()
            if not awaits_the_whole(self._plan):
                return attempt
            await self._comparison(attempt).require_the_agents_failure()
            await chooser.follow_the_whole(attempt)
        return await self._run_today()

    async def _choose_reading(self) -> CommandAttempt:
        """The first reading of the command under which today fails, or else the likeliest."""
        readings = self._plan.readings
        for index in range(len(readings)):
            if index:
                self._use_readings(readings[index:] + readings[:index])
            attempt = await self._run_today()
            if len(readings) == 1 or any(run.outcome != "pass" for run in _todays_runs(attempt)):
                return attempt
        self._use_readings(readings[:1])
        return self._new_attempt()

    def _use_readings(self, readings: list[str]) -> None:
        self._plan.readings = readings
        self._check.follow_plan()

    async def _run_today(self) -> CommandAttempt:
        """In a new attempt, and again if the run missed something that can be supplied."""
        while True:
            attempt = self._new_attempt()
            await attempt.driver.follow(attempt.judge.first_look())
            run = _todays_runs(attempt)[0]
            missed = self._missed_by(run)
            if not missed:
                break
            self._plan.missed += missed
            self._check.follow_plan()
        # If the same command has passed, it is an edit that took its option or its tests away.
        is_a_regression = run.outcome == "fail" and self._check.agents_runs.passes
        if run.mistake and not is_a_regression:
            raise Mismatch(f"The command tests nothing on today's state: {run.mistake.rstrip('.')}.", run)
        return attempt

    def _missed_by(self, run: Run) -> list[str]:
        if (run.outcome == "pass" and not run.mistake) or self._plan.request.scheduler:
            return []
        seen = self._check.agents_runs.failure_today
        is_odd = bool(run.mistake) or (seen is not None and fails_otherwise(run, seen.output))
        return [path for path in Causes(self._check).suppliable(run, is_odd) if path not in self._plan.missed]

    async def _run_ends(self, attempt: CommandAttempt) -> bool:
        """Returns whether there is a failure to search for."""
        await self._comparison(attempt).require_the_agents_failure()
        ending = await attempt.driver.follow(attempt.search.open())
        return ending is None

    async def _has_a_pass(self, attempt: CommandAttempt) -> bool:
        judge = attempt.judge
        return judge.is_better(judge.old) or await self._comparison(attempt).passes_where_the_agent_saw_it()

    def _comparison(self, attempt: CommandAttempt) -> CopyComparison:
        return CopyComparison(attempt, self._plan, self._check.agents_runs, Causes(self._check))

    # How far back to look.

    async def _widen(self, attempt: CommandAttempt) -> None:
        """Move the start back until the check passes there.

        If it never does, it may still have passed between two starts. That is likeliest after the first one at
        which it fails in another way, so the range ends up there.
        """
        first = start_of(self._plan)
        untestable = [] if _fails_as_today(attempt) else [first]
        untestable_in_a_row = len(untestable)
        tried = {attempt.states.old}
        reached = None
        for start in self._earlier_starts():
            if not self._check.move_to(start):
                break
            states = self._check.states
            if states.old in tried:
                continue
            tried.add(states.old)
            reached = states.history.label(0)
            wider = await self._run_today()
            if not await self._run_ends(wider) or await self._has_a_pass(wider):
                self._plan.notes.append(
                    f"It did not pass where the session began, so the search went back to {reached}."
                )
                return
            if _fails_as_today(wider):
                untestable_in_a_row = 0
                continue
            untestable.append(start)
            untestable_in_a_row += 1
            if untestable_in_a_row >= _UNTESTABLE_STARTS:
                break
        self._plan.widens = False
        self._plan.reached = reached
        self._check.move_to(untestable[0] if untestable else first)

    async def _widen_for_a_new_test(self, node: int) -> None:
        """The test may show a bug that is older than the range. Move the start back until it passes there."""
        first = start_of(self._plan)
        tests = self._check.states.space.diffs.late_tests(node)

        def old_end_with_the_tests() -> str | None:
            states = self._check.states
            return states.space.trees.with_tests(tests, states.old)

        tried = {old_end_with_the_tests()}
        for start in self._earlier_starts():
            if not self._check.move_to(start):
                break
            tree = old_end_with_the_tests()
            if not tree:
                break
            if tree in tried:
                continue
            tried.add(tree)
            attempt = await self._run_today()
            await attempt.run_state(tree, 0)
            if attempt.judge.is_better(tree):
                reached = attempt.states.history.label(0)
                note = f"The new test fails all through the session, so the search went back to {reached}."
                self._plan.notes.append(note)
                return
            if "fail" not in attempt.judge.readings(tree):
                break
        self._check.move_to(first)

    def _widen_to_head(self) -> bool:
        """For a flake. Each start that is tried would cost a whole search, so go back once, and far."""
        starts = self._earlier_starts()
        if not starts:
            return False
        commits = [start for start in starts if start.commit]
        return self._check.move_to(commits[0] if commits else starts[-1])

    async def _follow_restored(self, attempt: CommandAttempt, culprit: int) -> bool:
        """When git restored content that had failed before, the culprit is whoever wrote that content."""
        history = attempt.states.history
        edit = history.snapshot(culprit)
        if not (isinstance(history, EditHistory) and edit and edit.by_git) or edit.number in self._plan.followed:
            return False
        snapshot = history.trips.last_seen_at(edit.number)
        node = None if snapshot is None else history.node_of(snapshot)
        if node is None or not (tree := attempt.states.space.tree(node)):
            return False
        if not attempt.judge.has_seen(tree):
            await attempt.run_state(tree, node)
        if "fail" not in attempt.judge.readings(tree):
            return False
        plan = self._plan
        plan.followed.append(edit.number)
        plan.notes.append(f"In edit {edit.number} git brought the failing content back, after it had been mended.")
        plan.is_opened = False
        self._check.follow_plan()
        return True

    def _earlier_starts(self) -> list[Start]:
        check = self._check
        starts = earlier_starts(check.workspace.store.timeline, check.repository, start_of(self._plan))
        passes = [snapshot for snapshot in check.agents_runs.passes if snapshot < start_of(self._plan).snapshot]
        if not passes:
            return starts
        # Where the agent saw it pass is the best guess.
        return [Start(passes[0]), *(start for start in starts if start.commit or start.snapshot < passes[0])]


def _todays_runs(attempt: CommandAttempt) -> list[Run]:
    return attempt.driver.evidence.of(attempt.judge.today)


def _fails_as_today(attempt: CommandAttempt) -> bool:
    """At the old end."""
    return "fail" in attempt.judge.readings(attempt.judge.old)


def _has_a_late_test(attempt: CommandAttempt) -> bool:
    """The old end has no test to run yet. The search gives it the test, and only that tells whether it passes."""
    missing = attempt.judge.tests_missing_at_the_old_end()
    return bool(missing) and attempt.states.space.arrival_of(missing) is not None
