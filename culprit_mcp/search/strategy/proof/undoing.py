"""Asks what undoing some parts does to a state that fails."""

from collections import deque
from collections.abc import Sequence

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.space import Part, parts_of
from culprit_mcp.search.strategy.proof.minimise import Minimised, find_the_one, minimise
from culprit_mcp.search.strategy.settling import settle
from culprit_mcp.search.view import View


class Undoing:
    """Experiments that undo parts on today's tree, or at an earlier `place`.

    `leader` is the likeliest culprit, whose failure rates say how many runs settle a question. The parts in `also`
    are undone as well in every experiment.
    """

    def __init__(self, view: View, leader: int, also: Sequence[Part] = ()) -> None:
        self.view = view
        self.leader = leader
        self.also = also
        self.dispensable: list[Part] = []  # Undoing these broke nothing else, and did not help.

    @property
    def confidence_for_hunks(self) -> float:
        """For a question that only makes a cure smaller."""
        judge = self.view.judge
        if judge.has_met_a_flake():
            return judge.policy.confidence
        return min(judge.policy.confidence, tuning.SURE_OF_HUNKS)

    def tree_without(self, parts: list[Part], place: int | None = None) -> str | None:
        return self.view.tree_without(self._node_at(place), [*self.also, *parts])

    def passes_without(
        self, parts: list[Part], place: int | None = None, confidence: float | None = None
    ) -> Procedure[bool]:
        """Whether the failure is gone with `parts` undone. On today's tree, nothing else may break either."""
        tree = self.tree_without(parts, place)
        if tree is None:
            return False
        is_good = yield from settle(
            self.view, tree, tuning.EVEN_ODDS, self.leader, patient=False, confidence=confidence
        )
        if not is_good:
            return False
        return place is not None or self.view.judge.is_clean(tree)

    def showed_the_failure(self, parts: list[Part], place: int | None = None) -> bool:
        """Whether that tree has been run, and failed as today's does."""
        tree = self.tree_without(parts, place)
        return tree is not None and self.view.judge.has_failed(tree)

    def likeliest_first(self, hunks: list[Part]) -> list[Part]:
        """Of one change."""
        return self.view.space.likeliest_first(hunks, self.view.judge.failures())

    def smallest(self, parts: list[Part], place: int | None = None) -> Procedure[Minimised[Part]]:
        """Shrink `parts`, whose undoing is enough."""
        return (yield from minimise(parts, lambda fewer: self.passes_without(fewer, place), tuning.MAX_HUNK_QUESTIONS))

    def curing_pieces(self, suspects: list[int], place: int | None = None) -> Procedure[list[Part]]:
        """A smallest set of one suspect's pieces whose undoing is enough. Empty if none is found.

        Each suspect's pieces are undone together, as far as they do not conflict. A group that leaves the failure
        in place is innocent, and one that breaks something else is split.
        """
        suspects = sorted(suspects, key=lambda node: -self.view.clues.weights[node])
        trees_run = 0
        for pieces in self._rounds_of_pieces(suspects):
            groups = deque(self._undoable_groups(suspects, pieces, place))
            while groups and trees_run < tuning.MAX_GROUPS_RUN:
                group = groups.popleft()
                tree = self.tree_without(group, place)
                if tree and not self.view.judge.has_seen(tree):
                    trees_run += 1
                if (yield from self.passes_without(group, place)):
                    return (yield from self._fewest_of(group, place))
                if self.showed_the_failure(group, place):
                    self.dispensable += [piece for piece in group if piece not in self.dispensable]
                else:
                    groups += _split(group)
        return []

    def _fewest_of(self, pieces: list[Part], place: int | None) -> Procedure[list[Part]]:
        """Of one suspect's pieces, which are enough together and have the likeliest first."""

        def is_enough(fewer: list[Part]) -> Procedure[bool]:
            return (yield from self.passes_without(fewer, place, self.confidence_for_hunks))

        one = yield from find_the_one(pieces, is_enough, lambda fewer: self.showed_the_failure(fewer, place), size=1)
        if one is not None:
            return [one]
        smallest = yield from minimise(pieces, is_enough, tuning.MAX_HUNK_QUESTIONS)
        return smallest.items

    def _rounds_of_pieces(self, suspects: list[int]) -> list[list[Part]]:
        """The pieces to try first, second and last.

        A piece that is repeated elsewhere, as in a rename, can seldom be undone alone, so those wait for the second
        round. Tests come last, since taking one out only silences it.
        """
        space = self.view.space
        hunks = [hunk for suspect in suspects for hunk in space.hunks(suspect)]
        pieces = [piece for hunk in hunks for piece in space.pieces(hunk) or [hunk]]
        repeated = space.repeated(pieces)
        code = [piece for piece in pieces if not space.is_in_a_test(piece)]
        tests = [piece for piece in pieces if space.is_in_a_test(piece)]
        return [[piece for piece in code if piece not in repeated], code, tests]

    def _undoable_groups(self, suspects: list[int], pieces: list[Part], place: int | None) -> list[list[Part]]:
        """For each suspect that has any, its pieces that come out without a conflict."""
        node = self._node_at(place)
        undoable = [piece for piece in pieces[: tuning.MAX_PIECES] if self.view.space.can_undo(node, piece)]
        groups = [parts_of(suspect, undoable) for suspect in suspects]
        return [self.likeliest_first(group) for group in groups if group]

    def _node_at(self, place: int | None) -> int:
        return self.view.graph.today if place is None else place


def _split(group: list[Part]) -> list[list[Part]]:
    if len(group) == 1:
        return []
    if len(group) <= tuning.TRIED_ONE_BY_ONE:
        return [[piece] for piece in group]
    likeliest, *rest = group
    middle = len(rest) // 2
    return [[likeliest], rest[:middle], rest[middle:]]
