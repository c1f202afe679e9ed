"""Notices when a search knows its culprit, which is often before it has the hunks and any further culprits."""

from typing import Generic

from culprit_mcp.checks.check import Check
from culprit_mcp.checks.reuse import ReuseRule
from culprit_mcp.ledger.records import ANSWERED, Answered
from culprit_mcp.running.attempt import Attempt, J
from culprit_mcp.running.stops import Budget

# What comes after the answer may take this many runs of each task, which is enough for four further culprits,
_RUNS_AFTER_THE_ANSWER = 60
# or this many times the answer's own runs, since a flaky check needs more for every question.
_TIMES_THE_ANSWER = 2


class AnswerWatch(Generic[J]):
    """Records how many runs the culprit took, and gives the rest of the search a budget of its own."""

    def __init__(self, check: Check[J], reuse: ReuseRule[J], budget: Budget) -> None:
        self._check = check
        self._reuse = reuse
        self._budget = budget
        self._runs_for_the_answer = budget.runs
        self._runs_for_the_rest: int | None = None

    def known_culprit(self, attempt: Attempt[J]) -> int | None:
        """Its node, if nothing that is still to come is expected to change it."""
        culprit = attempt.findings.culprit
        if culprit is None or not self._is_settled(attempt):
            self._budget.runs = self._runs_for_the_answer
            return None
        answer = Answered(attempt.states.history.nodes[culprit].commit, attempt.driver.runs)
        if runs_to_answer(self._check, answer.commit) is None:
            self._check.records.add(ANSWERED, answer)
        if not self._check.request.max_runs:  # A limit of the user's is on all runs.
            self._runs_for_the_rest = self._runs_for_the_rest or answer.runs + self._allowance(answer.runs)
            self._budget.runs = self._runs_for_the_rest
        return culprit

    def _is_settled(self, attempt: Attempt[J]) -> bool:
        found = attempt.findings
        if found.is_in_doubt or self._check.may_revise(attempt):
            return False
        if not attempt.is_confirmed and not self._reuse.stands_unconfirmed(attempt):
            return False
        return not attempt.search.may_have_exposed_a_bug()

    def _allowance(self, runs_so_far: int) -> int:
        at_a_step = len(self._check.tasks) * self._check.request.runs
        return max(_RUNS_AFTER_THE_ANSWER * at_a_step, _TIMES_THE_ANSWER * runs_so_far)


def runs_to_answer(check: Check[J], commit: str) -> int | None:
    """None if the search went no further once it knew that culprit."""
    return next((answer.runs for answer in check.records.read(ANSWERED) if answer.commit == commit), None)
