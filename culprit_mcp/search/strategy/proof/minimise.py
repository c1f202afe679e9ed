"""Shrinks a set to what is needed: a bet on one item, and delta debugging."""

from collections.abc import Callable
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure

T = TypeVar("T")


class Minimised(NamedTuple, Generic[T]):
    """The smallest set that was seen to be enough."""

    items: list[T]
    is_minimal: bool  # No single item can be spared. False if the questions ran out first.


def find_the_one(
    items: list[T], is_enough: Callable[[list[T]], Procedure[bool]], is_innocent: Callable[[list[T]], bool], size: int
) -> Procedure[T | None]:
    """Bet that one of `items` is enough alone, and return it. The likeliest come first.

    It asks about the first `size` items, then twice as many of the next, and halves the first group that is enough.
    A half that is innocent leaves the other, with no question. After a group that is neither, it goes on one by one.
    """
    spoiled = 0
    while items and spoiled < tuning.MAX_SPOILED_BETS:
        size = max(1, min(size, len(items) // 2))
        group = items[:size]
        if (yield from is_enough(group)):
            if len(group) == 1:
                return group[0]
            items = group
        elif is_innocent(group):
            items = items[size:]
        else:
            spoiled += 1
            size = 1
            if len(group) == 1:
                items = items[1:]
            continue
        size *= 2
    return None


def minimise(items: list[T], is_enough: Callable[[list[T]], Procedure[bool]], limit: int) -> Procedure[Minimised[T]]:
    """Shrink `items`, which are enough together, to a subset from which no single item can be spared.

    The current set is always enough. It is cut into pieces; a piece that is enough alone replaces it,
    and so does the set less one piece. When neither helps the pieces are halved, until they are single
    items. One item of n costs about 2·log2(n) questions, and the worst case is quadratic, so after
    `limit` questions the best set so far is returned.
    """
    refused: set[tuple[T, ...]] = set()
    asked = 0
    pieces = 2
    while len(items) > 1:
        for subset, next_pieces in _subsets(items, pieces):
            if tuple(subset) in refused:
                continue
            if asked == limit:
                return Minimised(items, is_minimal=False)
            asked += 1
            if (yield from is_enough(subset)):
                items = subset
                pieces = min(next_pieces, len(subset))
                break
            refused.add(tuple(subset))
        else:  # No subset was enough.
            if pieces == len(items):
                break
            pieces = min(2 * pieces, len(items))
    return Minimised(items, is_minimal=True)


def _subsets(items: list[T], pieces: int) -> list[tuple[list[T], int]]:
    """The subsets to try, each with the number of pieces to cut it into if it is enough."""
    spans = list(pairwise(len(items) * index // pieces for index in range(pieces + 1)))
    less_one_piece = [(items[:start] + items[end:], max(pieces - 1, 2)) for start, end in spans]
    one_piece = [(items[start:end], 2) for start, end in spans]
    # Once halves have failed, several items are needed, and leaving a piece out is the likelier step.
    return less_one_piece + one_piece
