"""Notices an outage that a suite or a model reported as ordinary failures, which would blame an innocent change."""

from collections.abc import Collection
from itertools import takewhile

from culprit_mcp.operations.attempts import Attempt
from culprit_mcp.running.ledger import Ledger, StoredRun
from culprit_mcp.running.stops import Outage
from culprit_mcp.search.reruns import CHANGED, anything_still_passes, good_end_still_passes, odds_unchanged
from culprit_mcp.search.task_judge import TaskJudge
from culprit_mcp.text import one_line


class DriftCheck:
    """Reruns the culprit, for an outage that is over, and last the good end, for one that is not."""

    def __init__(self, ledger: Ledger, search: str) -> None:
        self.ledger, self.search = ledger, search
        self._has_started_over = False

    async def is_absent(self, attempt: Attempt, checked: Collection[str] = ()) -> bool:
        """False when the search must be made again. The trees in `checked` have just been rerun."""
        judge, before = _judge_of(attempt), list(attempt.driver.used)
        if attempt.search.findings.status == "error":
            return True
        if not await self.culprit_fails_still(attempt, checked):
            self._discard_all_but([], attempt)
            if self._has_started_over:
                raise Outage("the same state both failed and passed, twice, as if a service came and went")
            self._has_started_over = True
            self.ledger.note(self.search, "drift", "A state that had failed passed later, so the search started over.")
            return False
        if await attempt.afresh(good_end_still_passes(judge) if attempt.accused else anything_still_passes(judge)):
            return True
        raise self.outage(attempt, before)

    def outage(self, attempt: Attempt, before: list[StoredRun]) -> Outage:
        """Discard the runs that it may have touched. `before` are those that the answer was based on."""
        self._discard_all_but(_before_the_outage(before, _judge_of(attempt)), attempt)
        ending = one_line(attempt.driver.used[-1].run.output[-200:])
        what = "the good end" if attempt.accused else "a task that passed"
        return Outage(f"{what} no longer passes, as when credit runs out or a service is down (it printed {ending!r})")

    async def culprit_fails_still(self, attempt: Attempt, checked: Collection[str]) -> bool:
        tree, judge = attempt.first_failing_tree(), _judge_of(attempt)
        if not tree or tree in checked or judge.asks:  # A person's verdict on a state needs no second run.
            return True
        return await attempt.afresh(odds_unchanged(judge, tree)) > CHANGED

    def _discard_all_but(self, kept: list[StoredRun], attempt: Attempt) -> None:
        self.ledger.discard([run.id for run in attempt.driver.used[len(kept) :] if run.own])
        attempt.search.logbook.posterior = None


def _before_the_outage(used: list[StoredRun], judge: TaskJudge) -> list[StoredRun]:
    """The first runs of the ends, up to the good end's last pass among them."""
    opening = list(takewhile(lambda run: run.job.tree in (judge.old, judge.today), used))
    telling = judge.telling or judge.tasks
    passes = [
        count
        for count, stored in enumerate(opening, 1)
        if stored.job.tree == judge.old and stored.job.task in telling and stored.run.outcome == "pass"
    ]
    return opening[: max(passes, default=0)]


def _judge_of(attempt: Attempt) -> TaskJudge:
    assert isinstance(attempt.search.judge, TaskJudge)
    return attempt.search.judge
