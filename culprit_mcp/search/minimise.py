"""Delta debugging."""

import itertools
from collections.abc import Callable
from typing import TypeVar

from culprit_mcp.search.evidence import Procedure

T = TypeVar("T")


def minimise(
    items: list[T], is_enough: Callable[[list[T]], Procedure[bool]], limit: int
) -> Procedure[tuple[list[T], bool]]:
    """Shrink `items`, which are enough together, to a subset from which no single item can be spared.

    The current set is always enough. It is cut into pieces; a piece that is enough alone replaces it,
    and so does the set less one piece. When neither helps the pieces are halved, until they are single
    items. One item of n costs about 2·log2(n) questions, and the worst case is quadratic, so after
    `limit` questions the best set so far is returned. The flag says whether the shrinking finished.
    """
    refused: set[tuple[T, ...]] = set()
    asked, pieces = 0, 2
    while len(items) > 1:
        cuts = [len(items) * index // pieces for index in range(pieces + 1)]
        spans = list(itertools.pairwise(cuts))
        # Once halves have failed, several items are needed, and leaving a piece out is the likelier step.
        trials = [(items[:start] + items[end:], max(pieces - 1, 2)) for start, end in spans]
        trials += [(items[start:end], 2) for start, end in spans]
        for subset, next_pieces in trials:
            if tuple(subset) in refused:
                continue
            if asked == limit:
                return items, False
            asked += 1
            if (yield from is_enough(subset)):
                items, pieces = subset, min(next_pieces, len(subset))
                break
            refused.add(tuple(subset))
        else:
            if pieces == len(items):
                break
            pieces = min(2 * pieces, len(items))
    return items, True
