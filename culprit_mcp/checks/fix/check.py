"""Searches any check for the change that made it pass."""

from dataclasses import replace
from typing import NoReturn

from culprit_mcp.checks.aimed import AimedCheck
from culprit_mcp.checks.fix.summary import FixSummary
from culprit_mcp.ledger.ledger import StoredRun
from culprit_mcp.results import SearchResult
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.running.driver import Driver
from culprit_mcp.search.evidence import Evidence
from culprit_mcp.search.fixes import FixSearch, Mirror
from culprit_mcp.search.judges.judge import Judge, Policy
from shadow.errors import UserError


class FixCheck(AimedCheck[Judge]):
    """The check's own judge reads the runs, in a mirror."""

    engine = FixSearch
    nothing_found = "It did not fail in the range"

    def policy(self) -> Policy:
        return replace(self._inner.policy(), trusts_the_old_end=False, failures_seen=0)

    def judge(self, evidence: Evidence, policy: Policy) -> Judge:
        judge: Judge = self._inner.judge(Mirror(evidence), policy)
        return judge

    def summary(self, attempt: Attempt[Judge]) -> FixSummary:
        return FixSummary(attempt, self._inner.summary(attempt))

    def repair_rule(self, result: SearchResult, searched: list[StoredRun]) -> NoReturn:
        raise UserError(f"Search {result.search} looked for a fix, so it has nothing to repair; name another search.")

    async def passes_on(self, tree: str, result: SearchResult, driver: Driver) -> bool | None:
        return await self._inner.passes_on(tree, result, driver)
