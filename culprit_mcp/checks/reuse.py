"""Earlier searches' runs steer a search for free, but fresh runs must bear its answer out."""

from abc import ABC, abstractmethod
from typing import Generic

from culprit_mcp.histories.states import States
from culprit_mcp.ledger.ledger import StoredRun
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.ledger.records import DISTRUSTED, Records
from culprit_mcp.running.attempt import Attempt, J
from culprit_mcp.running.driver import Driver

DID_NOT_MATCH = "Earlier searches' runs did not match fresh ones, so they were not used."


class Stale(Exception):
    """The runs of earlier searches no longer say what the check does."""


class ReuseRule(ABC, Generic[J]):
    """Chooses the stored runs that an attempt may use, and judges whether its answer stands."""

    def __init__(self, plan: SearchPlan, records: Records) -> None:
        self._plan = plan
        self._records = records
        self._always_fresh: set[str] = set()  # Trees.

    @property
    def allows_other_searches(self) -> bool:
        return self._plan.request.reuse and not self._records.has(DISTRUSTED)

    def may_use(self, stored: StoredRun, states: States) -> bool:
        return stored.own or stored.job.tree not in self._always_fresh

    def watch(self, driver: Driver) -> None:
        """Have the attempt end with `Stale` as soon as its fresh runs show that."""

    async def confirms(self, attempt: Attempt[J]) -> bool:
        """Whether the answer stands. If not, the next attempt relies on fewer stored runs."""
        if not attempt.reused_trees:
            return await self._confirms_own_runs(attempt)
        if attempt.accused:
            return await self._confirms_reused_runs(attempt)
        return self._needs_no_reused_run(attempt)

    def stands_unconfirmed(self, attempt: Attempt[J]) -> bool:
        """Whether the answer may be given, though the search stopped before `confirms` did."""
        return False

    async def _confirms_own_runs(self, attempt: Attempt[J]) -> bool:
        return True

    @abstractmethod
    async def _confirms_reused_runs(self, attempt: Attempt[J]) -> bool:
        """Run afresh the states on which the blame rests."""

    def _needs_no_reused_run(self, attempt: Attempt[J]) -> bool:
        """That all passes today rests on today's runs alone. Any other answer without a suspect rests on every run."""
        today = attempt.states.today
        passes = all(run.outcome == "pass" for run in attempt.driver.evidence.on(today))
        if not passes or attempt.findings.status != "no_regression":
            self._distrust(None)
            return False
        self._always_fresh.add(today)
        return today not in attempt.reused_trees

    def _distrust(self, note: str | None) -> None:
        """Use no run of another search from now on."""
        self._records.add(DISTRUSTED, note)
