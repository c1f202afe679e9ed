"""Decides whether one tree is free of the failure. With a flaky check, one pass does not show that.

`prior` is the chance of it before the tree's runs. `culprit` is the node that is assumed to be at fault: that says
which states are good and which bad, and so what the two failure rates are.
"""

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.strategy.belief import chance_good
from culprit_mcp.search.view import View


def is_good(view: View, tree: str, prior: float, culprit: int, confidence: float) -> bool | None:
    """What the runs so far say. None while they leave it open."""
    if not view.judge.has_result(tree):
        return None
    chance = chance_good(view, tree, prior, culprit)
    runs_by_task = view.judge.counts(tree).sum(axis=1)
    if runs_by_task.max() >= tuning.ENOUGH_RUNS:
        return chance >= tuning.EVEN_ODDS
    if chance >= confidence:
        return True
    if chance <= min(tuning.SETTLED_AS_BAD, prior / tuning.SETTLED_BELOW_PRIOR):
        return False
    return None


def settle(
    view: View, tree: str | None, prior: float, culprit: int, *, patient: bool = True, confidence: float | None = None
) -> Procedure[bool | None]:
    """Run `tree` until it is clear whether it is good. None when that cannot be told.

    Unless `patient`, a tree that seems half-finished is given up early. `confidence` is the user's by default.
    """
    if tree is None:
        return None
    judge = view.judge
    for _ in range(tuning.MAX_SETTLING_LOOKS):
        if judge.is_exhausted(tree):
            break
        verdict = is_good(view, tree, prior, culprit, confidence or judge.policy.confidence)
        if verdict is not None:
            return verdict
        if not patient and judge.is_unlikely_usable(tree, below=tuning.WORTH_ANOTHER_TRY):
            break
        yield from judge.sample(next_to_settle(view, tree, culprit))
    return None


def next_to_settle(view: View, tree: str, culprit: int) -> str:
    """The tree to run next: `tree` itself, or an end whose rate is too little known for a comparison."""
    judge = view.judge
    runs = _runs_on_each_side(view, tree, culprit)
    own = judge.tally(tree)
    end = judge.today
    if own.passes and own.failures:  # Then both rates matter.
        end = min(runs, key=lambda side: runs[side])
    if own.runs > max(tuning.RUNS_BEFORE_THE_ENDS, runs[end]) and not judge.is_exhausted(end):
        return end
    return tree


def _runs_on_each_side(view: View, leaving_out: str, culprit: int) -> dict[str, int]:
    """The usable runs of good states and of bad ones, under the end that stands for that side."""
    judge = view.judge
    runs = {judge.old: 0, judge.today: 0}
    for node, tree in view.trees.items():
        if tree and tree != leaving_out and view.in_range[node]:
            end = judge.today if view.graph.contains(node, culprit) else judge.old
            runs[end] += judge.tally(tree).runs
    return runs


def undo_verdict(view: View, node: int) -> tuple[str | None, bool | None]:
    """Today's tree without `node`, if there is one, and whether the runs so far show it to be good."""
    if not view.judge.undoes:
        return None, None
    tree = view.add_undo((node,), tuning.FALSE_CURE)
    if tree is None:
        return None, None
    return tree, is_good(view, tree, tuning.CURE_RATE, node, view.judge.policy.confidence)
