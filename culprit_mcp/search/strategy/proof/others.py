"""Finds the further changes that must be undone when the first culprit is not all."""

from dataclasses import dataclass, field

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.space import Part, nodes_of, parts_except, whole_changes
from culprit_mcp.search.strategy.hidden import suspects_of
from culprit_mcp.search.strategy.locate import locate
from culprit_mcp.search.strategy.proof.undoing import Undoing
from culprit_mcp.search.view import View


@dataclass
class FurtherCulprits:
    """What a search for more culprits found."""

    parts: list[Part] = field(default_factory=list)  # What to undo as well.
    suspects: list[int] = field(default_factory=list)  # The changes that were still in question.


def find_others(undoing: Undoing, culprit: int, along_with: list[int]) -> Procedure[FurtherCulprits]:
    """Search the history again with `culprit` and `along_with` undone in every state, until today passes.

    The result has parts only if today passed without them, and suspects only if it never did.
    """
    view = undoing.view
    first = whole_changes([culprit, *along_with])
    shown_posterior = view.logbook.posterior
    if along_with and (yield from undoing.passes_without(first)):
        return FurtherCulprits()
    parts: list[Part] = []
    suspects: list[int] = []
    try:
        for _ in range(tuning.MAX_OTHERS):
            rest = yield from _view_without(view, culprit, first + parts)
            if rest is None:
                break
            further = yield from _next_culprit(rest)
            suspects = further.suspects
            if not further.parts:
                break
            parts += further.parts
            if (yield from undoing.passes_without(first + parts)):
                return FurtherCulprits(parts)
        return FurtherCulprits(suspects=sorted({*suspects, *nodes_of(parts)}))
    finally:
        view.logbook.posterior = shown_posterior  # The user is shown the chances of the first culprit.


def culprit_behind(view: View, held: list[Part]) -> Procedure[int | None]:
    """What brought the failure that today's tree has without `held`, if a plain bisection finds that."""
    shown_posterior = view.logbook.posterior
    try:
        rest = yield from _view_without(view, view.floor, held)
        if rest is None:
            return None
        rest.judge.say = lambda tree, text: view.judge.report(tree)  # To the user, "fails" means as today does.
        posterior = yield from locate(rest, until=lambda _: _has_met_another_failure(rest))
        return posterior.leader if posterior.leader_chance >= rest.judge.policy.confidence else None
    finally:
        view.logbook.posterior = shown_posterior


def _has_met_another_failure(view: View) -> bool:
    visited = [node for node in view.trees if view.was_visited(node)]
    return view.judge.has_met_a_flake() or not all(map(view.has_result, visited))


def without_mended_changes(undoing: Undoing, first: int, others: list[Part]) -> Procedure[list[Part]]:
    """The parts that must be undone. A change is cleared if undoing the rest is enough: its fault was mended since."""
    parts = [Part(first), *others]
    last_found = others[-1].node  # Today failed until this one was undone, so it is needed.
    for node in nodes_of(parts_except([last_found], parts)):
        rest = parts_except([node], parts)
        if (yield from undoing.passes_without(rest)):
            parts = rest
    return parts


def _view_without(view: View, floor: int, held: list[Part]) -> Procedure[View | None]:
    """The history from `floor` on with `held` undone, if its ends can be made and leave something to search for."""
    old = view.tree_without(floor, held)
    today = view.today_without(held)
    if old is None or today is None:
        return None
    judge = view.judge.aimed_at(old, today)
    ending = yield from judge.open()
    if ending:
        return None
    return View(view.space, judge, view.logbook, floor, held)


def _next_culprit(view: View) -> Procedure[FurtherCulprits]:
    """What to undo next. That is a whole change, unless it is hidden or cannot be undone whole."""
    confidence = view.judge.policy.confidence
    posterior = yield from locate(view)
    if posterior.no_culprit >= confidence:
        return FurtherCulprits()

    undoing = Undoing(view, posterior.leader)
    if posterior.leader_chance >= confidence:
        further = FurtherCulprits([Part(posterior.leader)], [posterior.leader])
        cures = yield from undoing.passes_without(further.parts)
        if cures or undoing.showed_the_failure(further.parts):
            return further
    else:
        further = FurtherCulprits(suspects=suspects_of(posterior))

    if view.judge.sees_through and len(further.suspects) <= tuning.MAX_HIDDEN_SUSPECTS:
        pieces = yield from undoing.curing_pieces(further.suspects)
        if pieces:
            further.parts = pieces
    return further
