"""Finds the further changes that must be undone when the first culprit is not all."""

from culprit_mcp.search.evidence import Plan
from culprit_mcp.search.locate import locate
from culprit_mcp.search.space import Part
from culprit_mcp.search.undoing import Undoing
from culprit_mcp.search.view import View

_MAX_OTHERS = 4


def find_others(undoing: Undoing, culprit: int, along_with: list[int]) -> Plan[list[int]]:
    """Search the history again with `culprit` taken out, until today passes. Empty if it never does."""
    view = undoing.view
    shown = view.trail.posterior
    held, others = [Part(node) for node in (culprit, *along_with)], list[int]()
    if along_with and (yield from undoing.passes_without(held)):
        return []
    try:
        while len(others) < _MAX_OTHERS:
            old, today = view.named(culprit, held), view.named(view.graph.today, held)
            if not (old and today):
                break
            judge = view.judge.aimed_at(old, today)
            if (yield from judge.open()):
                break
            posterior = yield from locate(View(view.space, judge, view.trail, culprit, held))
            other = int(posterior.chances.argmax())
            if posterior.chances[other] < judge.policy.confidence:
                break
            others.append(other)
            held.append(Part(other))
            if (yield from undoing.passes_without(held)):
                return sorted(others)
        return []
    finally:
        view.trail.posterior = shown
