"""Chooses the narrowest selection of tests that fails today as the whole command does."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from culprit_mcp.checks.command.narrowing.failures import fail_alike, seen_by_the_agent, shown_by
from culprit_mcp.ledger.plans import Narrowing, SearchPlan
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.search.evidence import Batch, Job, Procedure, Run
from culprit_mcp.search.judges.command import CommandJudge

if TYPE_CHECKING:
    from culprit_mcp.checks.command.check import CommandCheck

CommandAttempt = Attempt[CommandJudge]
# A selection that passes may need its neighbours, or be flaky. With no sign of a flake it gets this many tries,
# as long as they take less than that share of one run of the whole.
_TRIES_ON_A_HUNCH = 4
_SHARE_FOR_A_HUNCH = 0.5


def awaits_the_whole(plan: SearchPlan) -> bool:
    """Whether a run of the whole command is to say which tests fail."""
    if plan.is_opened or not plan.request.narrow:
        return False
    return plan.narrowing is None or (plan.narrowing.is_from_the_agent and not plan.narrowing.selections)


class Chooser:
    """Moves the plan along its selections. Each step can be taken again, and then replays the runs that it made."""

    def __init__(self, check: "CommandCheck", new_attempt: Callable[[], CommandAttempt]) -> None:
        self._check = check
        self._plan = check.plan
        self._new_attempt = new_attempt

    async def resume_or_follow_the_agent(self) -> bool:
        """Whether there is a narrowed command that needs no run of the whole."""
        is_the_first_time = self._plan.narrowing is None and self._plan.request.narrow
        if is_the_first_time and (seen := self._check.agents_runs.failure_on(self._check.states)):
            self._plan.narrowing = seen_by_the_agent(seen)
        return await self._choose()

    async def follow_the_whole(self, attempt: CommandAttempt) -> None:
        """`attempt` is the whole command's."""
        judge = attempt.judge
        await attempt.driver.follow(_until_today_fails(judge))
        runs = judge.evidence.of(judge.today)
        if not any(run.outcome == "fail" for run in runs):
            return
        seen, shown = self._plan.narrowing, shown_by(runs)
        if seen and seen.failures and not seen.may_be_more and seen.failures.keys().isdisjoint(shown.failures):
            shown.selections = []  # The failure moves from test to test.
        self._plan.narrowing = shown
        await self._choose()

    async def _choose(self) -> bool:
        narrowing = self._plan.narrowing
        tried = {self._check.whole}  # It may be as narrow already.
        while narrowing and narrowing.selections:
            command = self._check.narrowed
            if command and command.text not in tried:
                tried.add(command.text)
                if await self._fails_alike(narrowing):
                    is_a_part = len(narrowing.selections[0].tests) < len(narrowing.failures)
                    narrowing.may_be_more |= command.hides_failures or is_a_part
                    narrowing.is_from_the_agent = False
                    return True
            narrowing.selections.pop(0)
        return False

    async def _fails_alike(self, narrowing: Narrowing) -> bool:
        attempt = self._new_attempt()
        judge = attempt.judge
        runs: list[Run] = []
        while not runs or self._deserves_another_try(narrowing, runs, judge):
            await attempt.driver.run(Batch([Job(judge.today)]))
            runs = judge.evidence.of(judge.today)
            if fail_alike(narrowing, runs):
                narrowing.has_flaked |= any(run.outcome == "pass" for run in runs)
                return True
        return False

    def _deserves_another_try(self, narrowing: Narrowing, runs: list[Run], judge: CommandJudge) -> bool:
        """A flaky check needs the most runs, so it gains the most from a quick command."""
        last = runs[-1]
        ran_the_tests = not last.mistake and (last.outcome == "pass" or bool(last.failed_tests))
        if not ran_the_tests or self._plan.request.deterministic:
            return False
        varies = len({run.signature for run in runs}) > 1
        if varies or narrowing.has_flaked or self._check.agents_runs.has_flaked:
            return len(runs) < judge.passes_needed
        seconds = sum(run.seconds for run in runs) + last.seconds
        return len(runs) < _TRIES_ON_A_HUNCH and seconds < _SHARE_FOR_A_HUNCH * narrowing.whole_seconds


def _until_today_fails(judge: CommandJudge) -> Procedure[None]:
    """The judge's opening, short of its run of the old end."""
    for batch in judge.open():
        if any(run.outcome == "fail" for run in judge.evidence.of(judge.today)):
            return
        yield batch
