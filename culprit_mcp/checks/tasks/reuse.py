"""Which runs of earlier searches a suite's or a prompt's search may rest on."""

import math

from culprit_mcp.checks.reuse import DID_NOT_MATCH, ReuseRule
from culprit_mcp.checks.tasks.drift import DriftCheck
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.ledger.records import Records
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.running.stops import Outage
from culprit_mcp.search.judges.reruns import odds_unchanged
from culprit_mcp.search.judges.tasks import TaskJudge


class TaskReuse(ReuseRule[TaskJudge]):
    """A model or a service changes with time, so the deciding states are rerun even when no run was reused."""

    def __init__(self, plan: SearchPlan, records: Records) -> None:
        super().__init__(plan, records)
        self._drift = DriftCheck(records)
        confidence = plan.request.confidence
        self._enough = math.log(confidence / (1 - confidence))  # As log odds.

    def stands_unconfirmed(self, attempt: Attempt[TaskJudge]) -> bool:
        """An outage only makes runs fail, so it cannot be why today's tree passed without the culprit."""
        return bool(attempt.findings.cure) and not attempt.reused_trees and not isinstance(attempt.stop, Outage)

    async def _confirms_own_runs(self, attempt: Attempt[TaskJudge]) -> bool:
        return await self._drift.is_absent(attempt)

    async def _confirms_reused_runs(self, attempt: Attempt[TaskJudge]) -> bool:
        judge = attempt.judge
        deciding = attempt.reused_trees & {judge.today, *attempt.deciding_trees()}
        agrees = await self._are_unchanged(attempt, sorted(deciding - {judge.old}))
        if judge.old in attempt.reused_trees:
            agrees = agrees and await self._drift.culprit_fails_still(attempt, checked=deciding)
            return await self._confirms_a_reused_good_end(attempt, others_agree=agrees)
        if not agrees:
            self._distrust(DID_NOT_MATCH)
            return False
        return await self._drift.is_absent(attempt, checked=deciding)

    async def _confirms_a_reused_good_end(self, attempt: Attempt[TaskJudge], *, others_agree: bool) -> bool:
        before = list(attempt.driver.used)
        odds = await self._odds_unchanged(attempt, attempt.judge.old)
        if others_agree and odds >= self._enough:
            return True
        self._distrust(DID_NOT_MATCH)
        # If nothing has passed in this search, the good end may have been failing since the last one.
        if odds <= 0 and any(stored.own and stored.run.outcome == "pass" for stored in before):
            raise self._drift.outage(attempt, before)
        return False

    async def _are_unchanged(self, attempt: Attempt[TaskJudge], trees: list[str]) -> bool:
        for tree in trees:
            if await self._odds_unchanged(attempt, tree) < self._enough:
                return False
        return True

    async def _odds_unchanged(self, attempt: Attempt[TaskJudge], tree: str) -> float:
        return await attempt.driver.follow(odds_unchanged(attempt.judge, tree, self._enough), fresh=True)
