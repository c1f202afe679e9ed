"""Finds the further changes that must be undone when the first culprit is not all."""

from dataclasses import dataclass, field

from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.locate import locate
from culprit_mcp.search.space import Part
from culprit_mcp.search.undoing import MAX_HIDDEN_SUSPECTS, Undoing
from culprit_mcp.search.view import View

_MAX_OTHERS = 4


@dataclass
class Others:
    parts: list[Part] = field(default_factory=list)  # Today passes without these too. Empty if it never did.
    suspects: list[int] = field(default_factory=list)  # In that case, the changes that were still in question.

    @property
    def nodes(self) -> list[int]:
        return sorted({part.node for part in self.parts})


def find_others(undoing: Undoing, culprit: int, along_with: list[int]) -> Procedure[Others]:
    """Search the history again with `culprit` taken out, until today passes."""
    view = undoing.view
    shown = view.logbook.posterior
    first, found, suspects = [Part(node) for node in (culprit, *along_with)], list[Part](), list[int]()
    if along_with and (yield from undoing.passes_without(first)):
        return Others()
    try:
        for _ in range(_MAX_OTHERS):
            held = first + found
            old, today = view.named(culprit, held), view.named(view.graph.today, held)
            if not (old and today):
                break
            judge = view.judge.aimed_at(old, today)
            if (yield from judge.open()):
                break
            parts, suspects = yield from _next_other(View(view.space, judge, view.logbook, culprit, held))
            if not parts:
                break
            found += parts
            if (yield from undoing.passes_without(first + found)):
                return Others(found)
        return Others(suspects=sorted({*suspects, *(part.node for part in found)}))
    finally:
        view.logbook.posterior = shown


def _next_other(view: View) -> Procedure[tuple[list[Part], list[int]]]:
    """What to undo next, and the suspects. That is a whole change, unless it is hidden or cannot be undone whole."""
    posterior = yield from locate(view)
    top = int(posterior.chances.argmax())
    undoing = Undoing(view, top)
    if posterior.no_culprit >= view.judge.policy.confidence:
        return [], []
    is_located = posterior.chances[top] >= view.judge.policy.confidence
    suspects, whole = ([top], [Part(top)]) if is_located else (posterior.likeliest(0.95), [])
    if whole and ((yield from undoing.passes_without(whole)) or undoing.showed_the_failure(whole)):
        return whole, suspects
    if not view.judge.sees_through or len(suspects) > MAX_HIDDEN_SUSPECTS:
        return whole, suspects
    return (yield from undoing.curing_pieces(suspects)) or whole, suspects
