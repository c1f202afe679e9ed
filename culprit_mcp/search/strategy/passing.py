"""Looks for passing states that a plain "good, then bad" search would step over."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.strategy.looking import look_at
from culprit_mcp.search.strategy.settling import settle
from culprit_mcp.search.view import View


def find_any_pass(view: View) -> Procedure[int | None]:
    """The latest state seen to do better than today, after trying more of them in ever finer steps."""
    order = _scanning_order(view)[: tuning.MAX_SCANNED]
    width = view.judge.width
    for start in range(0, len(order), width):
        if _latest_better_state(view) is not None:
            break
        yield from look_at(view, [node for node in order[start : start + width] if not view.has_seen(node)])
    return _latest_better_state(view)


def _scanning_order(view: View) -> list[int]:
    """Where the agent saw a pass comes first. An inert change leaves the check as it was, so those come last."""
    clues = view.clues
    changes = [node for node in range(view.floor + 1, view.graph.today) if clues.weights[node] > 0]
    return [
        *(node for node in changes if node == clues.seen_passing),
        *spread([node for node in changes if not clues.inert[node]]),
        *spread([node for node in changes if clues.inert[node]]),
    ]


def _latest_better_state(view: View) -> int | None:
    better = [node for node, tree in view.trees.items() if tree and view.judge.is_better(tree)]
    return max((node for node in better if view.floor < node < view.graph.today), default=None)


def find_later_pass(view: View, culprit: int, stretches: Sequence[range]) -> Procedure[int | None]:
    """A state that holds `culprit` and yet passes, which shows that its breakage was mended.

    The states that were seen to pass are tried first, and then the `stretches` in which a mend is suspected.
    """
    node = yield from _confirm_a_seen_pass(view, culprit)
    if node is not None:
        return node
    return (yield from _try_stretches(view, culprit, stretches))


def _confirm_a_seen_pass(view: View, culprit: int) -> Procedure[int | None]:
    later = [node for node in view.trees if view.graph.contains(node, culprit) and node != view.graph.today]
    for node in sorted(later, reverse=True):
        if view.has_passed(node) and not view.has_failed(node):
            passes = yield from settle(view, view.tree(node), tuning.UNEXPECTED_PASS, culprit)
            if passes:
                return node
    return None


def _try_stretches(view: View, culprit: int, stretches: Sequence[range]) -> Procedure[int | None]:
    looks = 0
    for stretch in stretches:
        nodes = [node for node in stretch if view.graph.contains(node, culprit)]
        for node in nodes[: tuning.MAX_LOOKS_IN_A_STRETCH]:
            if looks == tuning.MAX_MEND_LOOKS:
                return None
            if not view.has_seen(node):
                looks += 1
                yield from look_at(view, [node])
            passes = yield from settle(view, view.tree(node), tuning.HINTED_PASS, culprit, patient=False)
            if passes:
                return node
            if passes is False:  # None means that it is half-finished, and then the next state may tell.
                break
    return None


def spot_checks(view: View, culprit: int) -> list[int]:
    """A few states between `culprit` and today, for when undoing it has proved nothing."""
    later = [node for node in view.graph.descendants(culprit) if node != view.graph.today]
    return list(islice(spread(later), tuning.SPOT_CHECKS))


def spread(nodes: list[int]) -> Iterator[int]:
    """The middle, then the quarters, and so on."""
    spans = deque([(0, len(nodes))])
    while spans:
        start, end = spans.popleft()
        if start < end:
            middle = (start + end) // 2
            yield nodes[middle]
            spans += [(middle + 1, end), (start, middle)]
