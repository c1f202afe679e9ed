"""Searches any check for the change that worsened a number."""

import fcntl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

import anyio

from culprit_mcp.checks.aimed import AimedCheck
from culprit_mcp.checks.number.reading import OF_THE_PROCESS, OUTPUT
from culprit_mcp.checks.number.repair_rule import NumberRepairRule
from culprit_mcp.checks.number.summary import NumberSummary
from culprit_mcp.figures import shown
from culprit_mcp.ledger.ledger import StoredRun
from culprit_mcp.results import SearchResult
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.running.driver import Driver
from culprit_mcp.search.evidence import Evidence, Job, Run
from culprit_mcp.search.judges.judge import Policy
from culprit_mcp.search.judges.number import ENDED_AT, NumberJudge, Scale
from culprit_mcp.search.shifts.engine import ShiftSearch
from culprit_mcp.workspace.control import Control

# Any edit moves a process's time and memory a little, through the layout of its code and its files.
_LEAST_SHIFT_OF_A_PROCESS = 0.02
_POLL = 0.05  # Seconds.


class NumberCheck(AimedCheck[NumberJudge]):
    """The check's runs bring their numbers with them. This makes them one at a time, and notes their order."""

    engine = ShiftSearch
    nothing_found = "The number did not worsen in the range"

    @property
    def workers(self) -> int:
        return 1

    async def run(self, job: Job, repeat: int) -> Run:
        async with self._alone():
            return _with_the_time(await super().run(job, repeat))

    async def run_for(self, attempt: Attempt[NumberJudge], control: Control, job: Job, repeat: int) -> Run:
        async with self._alone():
            return _with_the_time(await super().run_for(attempt, control, job, repeat))

    def policy(self) -> Policy:
        return replace(super().policy(), trusts_the_old_end=bool(self.plan.commits))

    def judge(self, evidence: Evidence, policy: Policy) -> NumberJudge:
        measure = self.request.measure
        scale = Scale(
            self.request.higher_is_better,
            least_shift=_LEAST_SHIFT_OF_A_PROCESS if measure in OF_THE_PROCESS else 0,
            # A task that fails has still been worked on to its end.
            needs_a_whole_run=measure in (*OF_THE_PROCESS, OUTPUT) and not any(self.tasks),
            shown=lambda number: f"{shown(number)} {OF_THE_PROCESS.get(measure or '', '')}".rstrip(),
        )
        return NumberJudge(evidence, policy, self.states.old, self.states.today, self.tasks, scale)

    def summary(self, attempt: Attempt[NumberJudge]) -> NumberSummary:
        return NumberSummary(attempt, self.request)

    def repair_rule(self, result: SearchResult, searched: list[StoredRun]) -> NumberRepairRule:
        return NumberRepairRule(self.states, self.request, result, lambda runs: self.judge(runs, self.policy()))

    async def passes_on(self, tree: str, result: SearchResult, driver: Driver) -> bool | None:
        return await self.repair_rule(result, []).is_back(driver, tree)

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """Two searches of one project take turns, or each would time the other's load."""
        with (self.workspace.ledger.folder / "measuring").open("w") as lock:
            while True:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    await anyio.sleep(_POLL)
            yield


def _with_the_time(run: Run) -> Run:
    return replace(run, metrics=run.metrics | {ENDED_AT: time.time()})
