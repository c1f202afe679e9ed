"""A history as one stage of the search sees it. It holds what was observed, and decides nothing."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from culprit_mcp.search.evidence import Tally
from culprit_mcp.search.graph import Floats
from culprit_mcp.search.judges.judge import Judge
from culprit_mcp.search.logbook import Logbook
from culprit_mcp.search.space import Part, Space, whole_changes
from culprit_mcp.search.twins import Twins


class UndoneTree(NamedTuple):
    """Today's tree without some whole changes. Its runs are evidence about those changes."""

    tree: str | None  # None if they cannot be undone.
    false_cure: float  # How often it would pass although the culprit is not among them.


class View:
    """The nodes from `floor` on, and the trees made of them so far. The parts in `held` are undone in every tree."""

    def __init__(
        self, space: Space, judge: Judge, logbook: Logbook, floor: int = 0, held: Collection[Part] = ()
    ) -> None:
        self.space = space
        self.graph = space.graph
        self.judge = judge
        self.logbook = logbook
        self.floor = floor
        self.held = tuple(held)
        self.trees: dict[int, str | None] = {floor: judge.old, self.graph.today: judge.today}
        self.undos: dict[tuple[int, ...], UndoneTree] = {}  # By the nodes that are undone.

        self.in_range = ~self.graph.ancestors(floor)
        self.in_range[floor] = True
        self.twins = Twins(space, floor)
        self.clues = space.clues(judge.failures())
        logbook.clues = self.clues
        self.prior: Floats = np.where(self.twins.lasting_changes, self.clues.weights, 0.0)
        self.prior[[part.node for part in held]] = 0

    def tree(self, node: int) -> str | None:
        """The state at `node`. None if it cannot be made."""
        if node not in self.trees:
            self.trees[node] = self.tree_without(node, ())
        return self.trees[node]

    def tree_without(self, node: int, parts: Collection[Part]) -> str | None:
        """The state at `node` with `parts` undone. None if they conflict."""
        undone = (*self.held, *parts)
        tree = self.space.tree(node, undone)
        if tree:
            self.logbook.names.setdefault(tree, (node, undone))
        return tree

    def today_without(self, parts: Collection[Part]) -> str | None:
        return self.tree_without(self.graph.today, parts)

    def add_undo(self, nodes: tuple[int, ...], false_cure: float) -> str | None:
        """Today's tree without `nodes`. From here on, its runs count as evidence about them."""
        if nodes not in self.undos:
            self.undos[nodes] = UndoneTree(self.today_without(whole_changes(nodes)), false_cure)
        return self.undos[nodes].tree

    def has_seen(self, node: int) -> bool:
        """Whether the state was run, or cannot be."""
        tree = self.tree(node)
        return tree is None or self.judge.has_seen(tree)

    def was_visited(self, node: int) -> bool:
        """Like `has_seen`, but only for the states that this view has made, so it costs no new tree."""
        return node in self.trees and self.has_seen(node)

    def tally(self, node: int) -> Tally:
        """The state's passes, out of its passes and its failures like today's."""
        tree = self.tree(node)
        if tree is None:
            return Tally(0, 0)
        return self.judge.tally(tree)

    def has_passed(self, node: int) -> bool:
        return self.tally(node).passes > 0

    def has_failed(self, node: int) -> bool:
        """Whether a run there failed as today's does."""
        return self.tally(node).failures > 0

    def has_result(self, node: int) -> bool:
        """Whether a run there passed, or failed as today's does."""
        return self.tally(node).runs > 0

    def has_flaked(self) -> bool:
        """Whether some state or undone tree has both passed and failed."""
        trees = [*self.trees.values(), *(undo.tree for undo in self.undos.values())]
        return any(self.judge.has_flaked(tree) for tree in trees if tree)

    def first_failing_state(self, changes: Collection[int]) -> int | None:
        """The earliest state seen to fail that holds all of `changes`, or None for today."""
        for node in sorted(self.trees):
            holds_them_all = all(self.graph.contains(node, change) for change in changes)
            if holds_them_all and node != self.graph.today and self.in_range[node] and self.has_failed(node):
                return node
        return None

    def parents_in_range(self, node: int) -> list[int]:
        return [parent for parent in self.graph.parents[node] if self.in_range[parent]]
