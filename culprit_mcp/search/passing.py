"""Looks for passing states that a plain "good, then bad" search would step over."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.view import View

MAX_SCANNED = 40
_MAX_MEND_LOOKS = 6
# The prior chance that a state after the culprit passes: in general, and where the diffs hint at a mend.
_UNEXPECTED, _HINTED = 0.005, 0.1


def find_any_pass(view: View) -> Procedure[int | None]:
    """The latest state seen to do better than today, after trying more of them in ever finer steps."""

    def best() -> int | None:
        seen = (node for node, tree in view.trees.items() if tree and view.judge.is_better(tree))
        return max((node for node in seen if view.floor < node < view.graph.today), default=None)

    # The state after an inert change is as good as the one before it, so those come last.
    changes = [node for node in range(view.floor + 1, view.graph.today) if view.clues.weights[node] > 0]
    order = [
        *(node for node in changes if node == view.clues.seen_passing),
        *_spread([node for node in changes if not view.clues.inert[node]]),
        *_spread([node for node in changes if view.clues.inert[node]]),
    ]
    pending = deque(order[:MAX_SCANNED])
    while best() is None and pending:
        batch = [pending.popleft() for _ in range(min(view.judge.width, len(pending)))]
        yield from view.look([node for node in batch if not view.has_seen(node)])
    return best()


def find_later_pass(view: View, culprit: int, stretches: Sequence[range]) -> Procedure[int | None]:
    """A state that holds `culprit` and yet passes, which makes it breakage that was mended."""
    later = [node for node in view.trees if view.graph.contains(node, culprit) and node != view.graph.today]
    for node in sorted(later, reverse=True):
        counts = view.counts(node)
        only_passed = counts[:, 0].any() and not counts[:, 1].any()
        if only_passed and (yield from view.settle(view.tree(node), _UNEXPECTED, culprit)):
            return node
    looks = 0
    for stretch in stretches:
        nodes = [node for node in stretch if view.graph.contains(node, culprit)]
        for node in nodes[:3]:  # More than one only when they are half-finished.
            if looks == _MAX_MEND_LOOKS:
                return None
            if not view.has_seen(node):
                looks += 1
                yield from view.look([node])
            passes = yield from view.settle(view.tree(node), _HINTED, culprit, patient=False)
            if passes:
                return node
            if passes is False:
                break
    return None


def spot_checks(view: View, culprit: int) -> list[range]:
    """A few states between `culprit` and today, for when undoing it has proved nothing."""
    later = [node for node in range(culprit + 1, view.graph.today) if view.graph.contains(node, culprit)]
    return [range(node, node + 1) for node in islice(_spread(later), 3)]


def _spread(nodes: list[int]) -> Iterator[int]:
    """The middle, then the quarters, and so on."""
    spans = deque([(0, len(nodes))])
    while spans:
        start, end = spans.popleft()
        if start < end:
            middle = (start + end) // 2
            yield nodes[middle]
            spans += [(middle + 1, end), (start, middle)]
