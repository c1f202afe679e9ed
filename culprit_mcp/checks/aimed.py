"""A check that is searched for something other than a failure. It runs as ever, and is read in another way."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from culprit_mcp.checks.check import Check
from culprit_mcp.checks.reuse import ReuseRule
from culprit_mcp.histories.ranges import earlier_starts, start_of
from culprit_mcp.running.attempt import Attempt, J
from culprit_mcp.running.calls import CallEstimate
from culprit_mcp.search.evidence import Job, Run
from culprit_mcp.workspace.control import Control

# Of the commits to which a range may be widened, those that are tried: HEAD, and 16 before it. Each costs a comparison.
_COMMIT_STARTS_TRIED = (0, 3)


class AimedCheck(Check[J]):
    """Stands in front of a check of any kind, which says what its states are and how one is run."""

    default_workers = 1
    nothing_found: str  # Why its range was widened, as a clause.

    def __init__(self, inner: Check[Any]) -> None:
        super().__init__(inner.workspace, inner.repository, inner.plan)
        self._inner = inner
        self.copies = inner.copies
        self.meter = inner.meter
        self.states = inner.states
        self.tasks = inner.tasks

    @property
    def description(self) -> str:
        return self._inner.description

    @property
    def workers(self) -> int:
        return self._inner.workers

    @property
    def heldout_files(self) -> list[str]:
        return self._inner.heldout_files

    def running(self) -> AbstractAsyncContextManager[None]:  # type: ignore[override]
        return self._inner.running()

    async def run(self, job: Job, repeat: int) -> Run:
        return await self._inner.run(job, repeat)

    async def run_for(self, attempt: Attempt[J], control: Control, job: Job, repeat: int) -> Run:
        return await self._inner.run_for(attempt, control, job, repeat)

    def estimated_calls(self) -> CallEstimate | None:
        return self._inner.estimated_calls()

    def reuse_rule(self) -> ReuseRule[J]:
        return _OwnRunsOnly(self.plan, self.records)

    async def revise(self, attempt: Attempt[J], new_attempt: Callable[[], Attempt[J]]) -> bool:
        """If the user left the range open and it holds nothing, go further back."""
        if attempt.findings.status != "no_regression" or not self.plan.widens:
            return False
        timeline, here = self.workspace.store.timeline, start_of(self.plan)
        starts = earlier_starts(timeline, self.repository, here._replace(commit=None))
        commits = [start for start in starts if start.commit]
        wider = [commits[min(index, len(commits) - 1)] for index in _COMMIT_STARTS_TRIED] if commits else starts[-1:]
        tried = wider.index(here) + 1 if here in wider else 0
        for start in wider[tried:]:
            old = self.states.old
            if not self._inner.move_to(start):
                break
            self.states = self._inner.states
            if self.states.old != old:
                self.plan.notes = [f"{self.nothing_found}, so the search went back to {self.states.history.label(0)}."]
                return True
        self.plan.widens = False
        return self.states is not attempt.states

    def _identity(self) -> list[object]:
        return [self.request.aim, self.request.measure, *self._inner._identity()]

    def _machine(self) -> str | None:
        return self._inner._machine()


class _OwnRunsOnly(ReuseRule[J]):
    """An earlier search's timing has gone stale, and a fix is seldom searched for twice."""

    @property
    def allows_other_searches(self) -> bool:
        return False

    def stands_unconfirmed(self, attempt: Attempt[J]) -> bool:
        return True

    async def _confirms_reused_runs(self, attempt: Attempt[J]) -> bool:
        raise AssertionError("No run is reused.")
