"""A history in git, as the search sees it."""

from collections.abc import Collection
from dataclasses import replace

from culprit_mcp.histories import priors
from culprit_mcp.histories.blame import Blamer
from culprit_mcp.histories.diffs import Diffs
from culprit_mcp.histories.history import History
from culprit_mcp.histories.overlaps import Overlaps
from culprit_mcp.histories.priors import hunk_order
from culprit_mcp.histories.priors.clue import ClueFacts
from culprit_mcp.histories.shape import Shape
from culprit_mcp.histories.testfiles import only_add_tests
from culprit_mcp.histories.tree_maker import TreeMaker
from culprit_mcp.search.evidence import Run
from culprit_mcp.search.graph import Graph
from culprit_mcp.search.space import Clues, Part
from culprit_mcp.trees.following import ChangeFollower
from culprit_mcp.trees.objects import Objects

# How many of the changes that mention a test's name are examined for adding it. Each costs a diff.
_WRITERS_LOOKED_AT = 10


class GitSpace:
    """The `Space` of a real history. That protocol documents the methods, and five parts do the work:

    `diffs` knows each change's files and hunks, `trees` makes the trees, `Overlaps` knows which changes touch the
    same lines, `blamer` which touched each line of today, and `priors` weighs the clues.
    """

    def __init__(
        self, objects: Objects, history: History, shape: Shape, diffs: Diffs | None = None, blamer: Blamer | None = None
    ) -> None:
        self.objects = objects
        self.history = history
        self.shape = shape
        self.nodes = history.nodes
        self.graph = Graph([node.parents for node in self.nodes])
        self.diffs = diffs or Diffs(objects, self.nodes, shape)
        self.blamer = blamer or Blamer(objects, self.nodes, self.diffs)
        self._follower = ChangeFollower(objects)
        self.trees = TreeMaker(objects, self.nodes, self.graph, shape, self.diffs)
        self._overlaps = Overlaps(objects, self.nodes, self.graph, self.diffs)
        self._rewrites: dict[frozenset[Part], list[list[int]]] = {}

    def identity(self, node: int) -> str:
        return self.trees.identity(node)

    def tree(self, node: int, without: Collection[Part] = ()) -> str | None:
        return self.trees.tree(node, without)

    def can_undo(self, node: int, part: Part) -> bool:
        return self.trees.can_undo(node, part)

    def reverts_by_lines(self, parts: Collection[Part]) -> bool:
        return self.trees.reverts_by_lines(parts)

    def hunks(self, node: int) -> list[Part]:
        return self.diffs.hunks(node)

    def pieces(self, part: Part) -> list[Part]:
        return self.diffs.pieces(part)

    def repeated(self, parts: Collection[Part]) -> set[Part]:
        return self.diffs.repeated(parts)

    def is_in_a_test(self, part: Part) -> bool:
        return self.diffs.is_in_a_test(part)

    def may_be_unfinished(self, node: int) -> bool:
        return not all(self.diffs.hunk(part).alters_only_numbers() for part in self.hunks(node))

    def clues(self, failures: list[Run]) -> Clues:
        return priors.weigh_changes(self._facts(failures))

    def likeliest_first(self, hunks: list[Part], failures: list[Run]) -> list[Part]:
        return hunk_order.likeliest_first(self._facts(failures), hunks)

    def rewriters(self, node: int) -> list[int]:
        return self._overlaps.rewriters(node)

    def rewrites(self, parts: Collection[Part]) -> list[list[int]]:
        key = frozenset(parts)
        if key not in self._rewrites:
            node = next(iter(parts)).node
            later = [(other, self.diffs.files[other]) for other in self.graph.descendants(node)]
            self._rewrites[key] = self._follower.rewrites(self.diffs.files_of(parts), later)
        return self._rewrites[key]

    def taken_back(self, node: int, clues: Clues) -> list[range]:
        return self._overlaps.taken_back(node, clues)

    def possible_mends(self, node: int, clues: Clues) -> list[range]:
        return self._overlaps.possible_mends(node, clues)

    def arrival_of(self, tests: Collection[str]) -> int | None:
        for node in self._overlaps.writers_of_names(tests)[:_WRITERS_LOOKED_AT]:
            if self.diffs.tests_among(self.hunks(node)):
                return node
        return None

    def with_tests_of(self, node: int, *, failed_at_once: bool = False) -> "GitSpace":
        shape = replace(self.shape, late_tests=self.diffs.late_tests(node), late_tests_failed=failed_at_once)
        return GitSpace(self.objects, self.history, shape, self.diffs.with_shape(shape), self.blamer)

    def adds_tests(self, parts: Collection[Part]) -> bool:
        return only_add_tests(self.diffs.tests_among(parts))

    def _facts(self, failures: list[Run]) -> ClueFacts:
        return ClueFacts(
            failures, self.objects, self.graph, self.shape, self.diffs, self._overlaps, self.blamer, self.trees.today
        )
