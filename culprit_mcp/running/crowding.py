"""Notices a check that fails only when it runs beside itself, as when its tests share a port."""

import re

from culprit_mcp.running.driver import Driver
from culprit_mcp.running.ledger import StoredRun
from culprit_mcp.search.evidence import Batch

_CONTENTION = re.compile(r"(?i)address already in use|EADDRINUSE|database is locked|already (?:running|locked|in use)")
_SOLO_RUNS = 4


class Crowded(Exception):
    """The failures of runs that were made side by side cannot be trusted."""


class CrowdingWatch:
    """A failure in a crowd is doubted when the same job has come out otherwise. The job is then run alone."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.can_share = False
        self.cleared: set[str] = set()

    async def __call__(self, batch: list[StoredRun]) -> None:
        crowd = [stored for stored in batch if stored.crowded]
        # A shared resource lets at most one run through. Only the first few of a batch surely overlapped.
        passes = sum(stored.run.outcome == "pass" for stored in crowd)
        self.can_share |= passes > max(1, len(crowd) // 2) or passes == 2 <= len(crowd) <= self.driver.workers
        for stored in crowd:
            run = stored.run
            if run.outcome == "pass" or run.signature in self.cleared:
                continue
            differs = any(
                other.signature != run.signature for other in self.driver.evidence.of(stored.job.tree, stored.job.task)
            )
            if _CONTENTION.search(run.output):
                await self._audit(stored, 1)
            elif differs and not self.can_share and not stored.job.task:
                await self._audit(stored, _SOLO_RUNS)

    async def _audit(self, doubted: StoredRun, tries: int) -> None:
        def alone() -> list[str]:
            return [
                stored.run.signature for stored in self.driver.used if stored.job == doubted.job and not stored.crowded
            ]

        while doubted.run.signature not in alone():
            if len(alone()) >= tries:
                failures = (stored for stored in self.driver.used if stored.crowded and stored.run.outcome != "pass")
                self.driver.account.ledger.discard([stored.id for stored in failures])
                raise Crowded
            await self.driver.run(Batch([doubted.job]))
        self.cleared.add(doubted.run.signature)
