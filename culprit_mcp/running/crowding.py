"""Notices a check that fails only when it runs beside itself, as when its tests share a port."""

import re

from culprit_mcp.ledger.ledger import StoredRun
from culprit_mcp.running.driver import Driver
from culprit_mcp.search.evidence import Batch, Job

_CONTENTION = re.compile(r"(?i)address already in use|EADDRINUSE|database is locked|already (?:running|locked|in use)")
_SOLO_RUNS = 4  # A flake that shows in none of this many runs alone is put down to the crowd.


class Crowded(Exception):
    """The failures of runs that were made side by side cannot be trusted."""


class CrowdingWatch:
    """A failure in a crowd is doubted when the same job has come out otherwise. The job is then run alone."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._can_share = False
        self._also_seen_alone: set[str] = set()  # Signatures of failures.

    async def __call__(self, batch: list[StoredRun]) -> None:
        crowd = [stored for stored in batch if stored.crowded]
        if self._passed_side_by_side(crowd):
            self._can_share = True
        for stored in crowd:
            if stored.run.outcome == "pass" or stored.run.signature in self._also_seen_alone:
                continue
            if _CONTENTION.search(stored.run.output):
                await self._require_it_alone(stored, 1)
            # Named tasks are noisy by nature, so only a whole command is doubted for varying.
            elif self._has_come_out_otherwise(stored) and not self._can_share and not stored.job.task:
                await self._require_it_alone(stored, _SOLO_RUNS)

    def _passed_side_by_side(self, crowd: list[StoredRun]) -> bool:
        """A shared resource lets at most one run through. Runs surely overlapped if each had a worker at once."""
        passes = sum(stored.run.outcome == "pass" for stored in crowd)
        if passes == 2 and len(crowd) <= self._driver.workers:
            return True
        return passes > max(1, len(crowd) // 2)

    def _has_come_out_otherwise(self, stored: StoredRun) -> bool:
        same_job = self._driver.evidence.of(stored.job.tree, stored.job.task)
        return any(other.signature != stored.run.signature for other in same_job)

    async def _require_it_alone(self, doubted: StoredRun, tries: int) -> None:
        """Run the job alone until it fails in the same way. If it never does, the crowd was at fault."""
        driver = self._driver
        while doubted.run.signature not in self._signatures_alone(doubted.job):
            if len(self._signatures_alone(doubted.job)) >= tries:
                driver.discard(stored for stored in driver.used if stored.crowded and stored.run.outcome != "pass")
                raise Crowded
            await driver.run(Batch([doubted.job]))
        self._also_seen_alone.add(doubted.run.signature)

    def _signatures_alone(self, job: Job) -> list[str]:
        return [stored.run.signature for stored in self._driver.used if stored.job == job and not stored.crowded]
