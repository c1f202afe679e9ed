"""Notices an outage that a suite or a model reported as ordinary failures, which would blame an innocent change."""

from collections.abc import Collection

from culprit_mcp.ledger.ledger import StoredRun
from culprit_mcp.ledger.records import STARTED_OVER, Records
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.running.stops import Outage
from culprit_mcp.search.judges.reruns import anything_still_passes, good_end_still_passes, odds_unchanged
from culprit_mcp.search.judges.tasks import TaskJudge
from culprit_mcp.search.tuning import ODDS_CHANGED
from culprit_mcp.text import one_line


class DriftCheck:
    """Reruns the culprit, for an outage that is over, and last the good end, for one that is not."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._has_started_over = False

    async def is_absent(self, attempt: Attempt[TaskJudge], checked: Collection[str] = ()) -> bool:
        """False when the search must be made again. The trees in `checked` have just been rerun."""
        if attempt.findings.status == "error":
            return True
        before = list(attempt.driver.used)
        if not await self.culprit_fails_still(attempt, checked):
            self._start_over(attempt)
            return False
        still_passes = good_end_still_passes if attempt.accused else anything_still_passes
        if await attempt.driver.follow(still_passes(attempt.judge), fresh=True):
            return True
        raise self.outage(attempt, before)

    def outage(self, attempt: Attempt[TaskJudge], before: list[StoredRun]) -> Outage:
        """Discard the runs that it may have touched. `before` are those that the answer was based on."""
        _discard_runs(attempt, keep=_runs_before_the_outage(before, attempt.judge))
        ending = one_line(attempt.driver.used[-1].run.output[-200:])
        what = "the good end" if attempt.accused else "a task that passed"
        return Outage(f"{what} no longer passes, as when credit runs out or a service is down (it printed {ending!r})")

    async def culprit_fails_still(self, attempt: Attempt[TaskJudge], checked: Collection[str]) -> bool:
        tree = attempt.first_failing_tree()
        if not tree or tree in checked or attempt.judge.asks:  # A person's verdict on a state needs no second run.
            return True
        return await attempt.driver.follow(odds_unchanged(attempt.judge, tree), fresh=True) > ODDS_CHANGED

    def _start_over(self, attempt: Attempt[TaskJudge]) -> None:
        _discard_runs(attempt, keep=0)
        if self._has_started_over:
            raise Outage("the same state both failed and passed, twice, as if a service came and went")
        self._has_started_over = True
        self._records.add(STARTED_OVER, "A state that had failed passed later, so the search started over.")


def _discard_runs(attempt: Attempt[TaskJudge], *, keep: int) -> None:
    """All of this search's but the first `keep`."""
    attempt.driver.discard(stored for stored in attempt.driver.used[keep:] if stored.own)
    attempt.logbook.posterior = None


def _runs_before_the_outage(used: list[StoredRun], judge: TaskJudge) -> int:
    """How many are surely sound: the first runs of the ends, up to the good end's last pass among them."""
    telling = judge.telling or judge.tasks
    sound = 0
    for count, stored in enumerate(used, 1):
        if stored.job.tree not in (judge.old, judge.today):
            break
        if stored.job.tree == judge.old and stored.job.task in telling and stored.run.outcome == "pass":
            sound = count
    return sound
