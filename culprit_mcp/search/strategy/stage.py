"""One stage: a search from one floor, and what to do with each way in which locating can end.

Each procedure here fills in the findings and returns None, or else returns the floor for another stage.
"""

from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.model.posterior import Posterior
from culprit_mcp.search.strategy.locate import locate
from culprit_mcp.search.strategy.passing import find_any_pass
from culprit_mcp.search.strategy.proof.conclude import conclude, untangle
from culprit_mcp.search.strategy.proof.undoing import Undoing
from culprit_mcp.search.strategy.shortcuts import SHORTCUTS, Shortcut
from culprit_mcp.search.view import View


def run_stage(view: View, found: Findings) -> Procedure[int | None]:
    judge = view.judge
    shortcuts = list(SHORTCUTS) if judge.sees_through else []

    def due(posterior: Posterior) -> list[Shortcut]:
        return [shortcut for shortcut in shortcuts if shortcut.is_due(view, posterior)]

    posterior = yield from locate(view, until=lambda now: bool(due(now)))
    while waiting := due(posterior):
        shortcuts.remove(waiting[0])
        found.posterior = posterior
        undoing = Undoing(view, posterior.leader)
        pieces = yield from waiting[0].take(undoing, found, posterior)
        if pieces:
            return (yield from conclude(undoing, found, pieces[0].node, pieces))
        if found.suspects:
            return (yield from untangle(undoing, found))
        posterior = yield from locate(view, until=lambda now: bool(due(now)))

    if _was_always_flaky(view, posterior):
        # The failure that today showed first may be an old flake, with a new failure behind it.
        yield from judge.confirm_target(thoroughly=True)
        posterior = yield from locate(view)

    found.posterior = posterior
    if posterior.leader_chance >= judge.policy.confidence:
        found.confidence = posterior.leader_chance
        return (yield from conclude(Undoing(view, posterior.leader), found, posterior.leader))
    return (yield from _end_without_a_leader(view, found, posterior))


def _end_without_a_leader(view: View, found: Findings, posterior: Posterior) -> Procedure[int | None]:
    confidence = view.judge.policy.confidence
    if _was_always_flaky(view, posterior):
        _report_no_regression(found, posterior)
        return None

    has_no_culprit = posterior.no_culprit >= confidence
    nothing_passed = not any(view.has_passed(node) for node in view.trees)
    if has_no_culprit or nothing_passed:
        # Both ends may fail although the check passed in between.
        floor = yield from find_any_pass(view)
        if floor is not None:
            return floor
    if nothing_passed:
        if (yield from view.judge.look_for_a_rarer_failure()):
            return view.floor  # The same range again, for that failure.
        if not _some_undo_helped(view):
            found.status = "never_passed"
            return None
    if has_no_culprit:
        _report_no_regression(found, posterior)
        return None

    found.suspects = posterior.likeliest(confidence)
    return (yield from untangle(Undoing(view, posterior.leader), found))


def _was_always_flaky(view: View, posterior: Posterior) -> bool:
    """Whether no change is to blame, although the old end does sometimes pass."""
    judge = view.judge
    return posterior.no_culprit >= judge.policy.confidence and judge.is_better(judge.old)


def _some_undo_helped(view: View) -> bool:
    return any(view.judge.is_better(undo.tree) for undo in view.undos.values() if undo.tree)


def _report_no_regression(found: Findings, posterior: Posterior) -> None:
    found.status = "no_regression"
    found.confidence = posterior.no_culprit
