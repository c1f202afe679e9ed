"""Asks what undoing some hunks does to a state that fails."""

from collections import deque
from collections.abc import Sequence

from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.minimise import minimise
from culprit_mcp.search.space import Part
from culprit_mcp.search.view import View

MAX_HUNK_QUESTIONS, MAX_HIDDEN_SUSPECTS = 60, 64
_MAX_GROUPS_RUN, _MAX_PIECES = 40, 300
_TRIED_ONE_BY_ONE = 3  # A group this small is not worth halving.


class Undoing:
    """`leader` is the likeliest culprit, whose failure rates say how many runs settle a question.

    The parts in `also` are undone as well in every question.
    """

    def __init__(self, view: View, leader: int, also: Sequence[Part] = ()) -> None:
        self.view, self.leader, self.also, self.today = view, leader, also, view.graph.today
        self.dispensable: dict[Part, None] = {}  # Undoing these broke nothing else, and did not help.

    def passes_without(self, parts: list[Part], node: int | None = None) -> Procedure[bool]:
        """Whether today's tree, or the one at `node`, passes with `parts` undone."""
        tree = self._tree(parts, node)
        passes = yield from self.view.settle(tree, 0.5, self.leader, patient=False)
        return bool(passes and tree and (node is not None or self.view.judge.is_clean(tree)))

    def showed_the_failure(self, parts: list[Part], node: int | None = None) -> bool:
        """Whether that tree has been run, and failed as today's does."""
        tree = self._tree(parts, node)
        return bool(tree and self.view.judge.counts(tree)[:, 1].any())

    def curing_pieces(self, suspects: list[int], node: int | None = None) -> Procedure[list[Part]]:
        """A smallest set of one suspect's changes whose undoing is enough. Empty if none is found.

        Each suspect's changes are undone together, as far as they do not conflict. A group that leaves the failure
        in place is innocent, and one that breaks something else is split. A change that is repeated elsewhere, as
        in a rename, can seldom be undone alone, so those wait for a second round. Tests come last, since taking
        one out only silences it.
        """
        space = self.view.space
        pieces = [
            piece for suspect in suspects for hunk in space.hunks(suspect) for piece in space.pieces(hunk) or [hunk]
        ]
        repeated = space.repeated(pieces)
        code = [piece for piece in pieces if not space.is_in_a_test(piece)]
        tests = [piece for piece in pieces if space.is_in_a_test(piece)]
        asked = 0
        for chosen in ([piece for piece in code if piece not in repeated], code, tests):
            undoable = [piece for piece in chosen[:_MAX_PIECES] if space.can_undo(self._at(node), piece)]
            groups = deque([piece for piece in undoable if piece.node == suspect] for suspect in suspects)
            while groups and asked < _MAX_GROUPS_RUN:
                if not (group := groups.popleft()):
                    continue
                tree = self._tree(group, node)
                asked += bool(tree) and not self.view.judge.has_seen(tree or "")
                if (yield from self.passes_without(group, node)):
                    return (yield from self.smallest(group, node))[0]
                if self.showed_the_failure(group, node):
                    self.dispensable |= dict.fromkeys(group)
                else:
                    groups += _split(group)
        return []

    def smallest(self, parts: list[Part], node: int | None = None) -> Procedure[tuple[list[Part], bool]]:
        """Of `parts`, which are enough, a set from which none can be spared; and whether that was shown."""
        return (yield from minimise(parts, lambda fewer: self.passes_without(fewer, node), MAX_HUNK_QUESTIONS))

    def _tree(self, parts: list[Part], node: int | None) -> str | None:
        return self.view.named(self._at(node), [*self.also, *parts])

    def _at(self, node: int | None) -> int:
        return self.today if node is None else node


def _split(group: list[Part]) -> list[list[Part]]:
    if len(group) > _TRIED_ONE_BY_ONE:
        return [group[: len(group) // 2], group[len(group) // 2 :]]
    return [[piece] for piece in group] if len(group) > 1 else []
