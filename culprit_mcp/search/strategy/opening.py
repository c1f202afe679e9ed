"""The first runs: today's state, and then either the old end or a better bet."""

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.judges.judge import Ending, Judge
from culprit_mcp.search.logbook import Logbook
from culprit_mcp.search.space import Space
from culprit_mcp.search.strategy.locate import run_one_round
from culprit_mcp.search.view import View


def open_search(space: Space, judge: Judge, logbook: Logbook) -> Procedure[Ending | None]:
    """Show that there is something to search for, or return why not.

    The old end is only run to show that some tree passes. If the user vouches for it, the search begins without it,
    and a tree that passes in the first rounds shows as much.
    """
    if judge.policy.trusts_the_old_end and judge.sees_through:
        ending = yield from judge.wait_for_a_failure()
        if ending:
            return ending
        is_free = judge.has_seen(judge.old) or judge.old in logbook.stored
        if not is_free and (yield from _meets_a_pass(View(space, judge, logbook))):
            return None
    return (yield from judge.open())


def _meets_a_pass(view: View) -> Procedure[bool]:
    """A run that fails in another way ends the bet, since only the old end can tell what failed all along."""
    judge = view.judge
    for _ in range(tuning.ROUNDS_WITHOUT_THE_OLD_END):
        trees = yield from run_one_round(view)
        if any(map(judge.passed_outright, trees)):
            return True
        if not trees or not all(map(judge.has_failed, trees)):
            break
    return False
