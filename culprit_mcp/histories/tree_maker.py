"""Makes the trees that are run: a state, less some parts, with files carried back into it and pinned."""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from culprit_mcp.histories.checkout import with_submodules
from culprit_mcp.histories.diffs import Diffs
from culprit_mcp.histories.history import Node, tree_after
from culprit_mcp.histories.late_tests import LateTests
from culprit_mcp.histories.shape import Shape
from culprit_mcp.histories.testfiles import is_test_path
from culprit_mcp.search.graph import Graph
from culprit_mcp.search.space import Part, nodes_of, parts_of
from culprit_mcp.trees.fine.undoer import undo_finely
from culprit_mcp.trees.objects import Entry, Objects
from culprit_mcp.trees.undo import Undone, undo


class CarriedFile(NamedTuple):
    """A file that the states before `since` get too, as it first was."""

    since: int
    path: str
    entry: Entry


class TreeMaker:
    """Makes the trees of one history in one shape, and remembers them."""

    def __init__(self, objects: Objects, nodes: list[Node], graph: Graph, shape: Shape, diffs: Diffs) -> None:
        self._objects = objects
        self._nodes = nodes
        self._graph = graph
        self._shape = shape
        self._diffs = diffs
        self._states: dict[int, str | None] = {}
        self._trees: dict[tuple[int, frozenset[Part]], str | None] = {}
        self._undone: dict[tuple[str, frozenset[Part]], str | None] = {}

    @property
    def today(self) -> str:
        """The last state, before anything is pinned in it."""
        today = self._state(self._graph.today)
        assert today
        return today

    def identity(self, node: int) -> str:
        """Equal for nodes with equal trees, and cheap: no tree is made."""
        if self._shape.file_alone:
            return self._file_versions[node]
        return self._nodes[node].tree

    def tree(self, node: int, without: Collection[Part] = ()) -> str | None:
        """The tree to run for `node`, less those of the parts that it holds. None when it cannot be made."""
        parts = frozenset(part for part in without if self._graph.contains(node, part.node))
        if (node, parts) not in self._trees:
            self._trees[node, parts] = self._make(node, parts)
        return self._trees[node, parts]

    def origin_of(self, tree: str) -> int:
        """The node from which a tree was made. One that was made elsewhere, as a repair is, belongs to today."""
        origins = (node for (node, _), made in self._trees.items() if made == tree)
        return max(origins, default=self._graph.today)

    def undone(self, tree: str, parts: Collection[Part]) -> str | None:
        """`tree` without `parts`, which are taken out newest first. None if they conflict even word by word."""
        for node in reversed(nodes_of(parts)):
            own = frozenset(parts_of(node, parts))
            if (tree, own) not in self._undone:
                undone = self._undo(tree, node, own)
                self._undone[tree, own] = None if undone.conflicts else self._objects.overlay(tree, undone.overlay)
            next_tree = self._undone[tree, own]
            if next_tree is None:
                return None
            tree = next_tree
        return tree

    def can_undo(self, node: int, part: Part) -> bool:
        """Whether the part comes out of that state. No tree is made."""
        state = self._state(node)
        return state is not None and not self._undo(state, part.node, [part]).conflicts

    def reverts_by_lines(self, parts: Collection[Part]) -> bool:
        """Whether git's merge of whole lines can take these parts out of today's state."""
        tree = self.today
        for node in reversed(nodes_of(parts)):
            files = self._diffs.files_of(parts_of(node, parts))
            result = undo(self._objects, files, tree_after(self._nodes[node]), tree)
            if result.conflicts:
                return False
            tree = self._objects.overlay(tree, result.overlay)
        return True

    def shaped(self, tree: str) -> str:
        """`tree` as the check wants it: cut down to one file, or with the pinned files and the submodules."""
        objects = self._objects
        if self._shape.file_alone:
            return objects.overlay(objects.empty_tree, self._the_file_in(tree))
        present = objects.entries(tree, self._shape.pinned_roots)
        if present != self._shape.pinned:
            removed = dict.fromkeys(present)
            tree = objects.overlay(tree, removed | self._shape.pinned)
        if self._has_submodules:
            tree = with_submodules(objects, tree)
        if tree.endswith("}"):  # A name such as COMMIT^{tree}. Runs are stored under the tree's id.
            tree = objects.git.line("rev-parse", tree)
        return tree

    def with_tests(self, late: LateTests, tree: str) -> str | None:
        return late.added_to(tree, self._objects)

    @cached_property
    def carried(self) -> list[CarriedFile]:
        """The files that the command names, and those that were on disk before the snapshots showed them."""
        carried = []
        named = set(self._objects.entries(self.today, self._shape.named)).intersection(self._shape.named)
        for index, node in enumerate(self._nodes):
            carried += self._carried_from(index, node.end, node.revealed)
            added = {file.path for file in self._diffs.files[index] if file.new and not file.old}
            if named & added:  # Helpers and data that came with a test come back with it.
                paths = [path for path in added if path in named or is_test_path(path)]
                carried += self._carried_from(index, tree_after(node), paths)
        return carried

    def _the_file_in(self, tree: str) -> dict[str, Entry]:
        """Under the latest of its names that the tree has."""
        entries = self._objects.entries(tree, self._shape.names_of_the_file)
        return next(({name: entries[name]} for name in self._shape.names_of_the_file if name in entries), {})

    def _undo(self, tree: str, node: int, parts: Collection[Part]) -> Undone:
        return undo_finely(self._objects, self._diffs.files_of(parts), tree_after(self._nodes[node]), tree)

    def _carried_from(self, node: int, tree: str, paths: Collection[str]) -> list[CarriedFile]:
        return [CarriedFile(node, path, entry) for path, entry in self._objects.entries(tree, paths).items()]

    def _state(self, node: int) -> str | None:
        if node not in self._states:
            self._states[node] = self._nodes[node].state()
        return self._states[node]

    def _make(self, node: int, without: Collection[Part]) -> str | None:
        state = self._state(node)
        if state is None:
            return None
        undone = self.undone(state, without)
        if undone is None:
            return None
        tree = self._with_carried_files(node, undone)
        late = self._shape.late_tests
        if late and not self._graph.contains(node, late.node):
            with_tests = self.with_tests(late, tree)
            if with_tests is None:
                return None
            tree = with_tests
        return self.shaped(tree)

    def _with_carried_files(self, node: int, tree: str) -> str:
        """Add the files that come later, each in its first version, unless the tree has one of its own."""
        missing: dict[str, Entry | None] = {}
        for file in self.carried:
            if not self._graph.contains(node, file.since):
                missing.setdefault(file.path, file.entry)
        for path in self._objects.entries(tree, missing):
            missing.pop(path, None)
        return self._objects.overlay(tree, missing)

    @cached_property
    def _has_submodules(self) -> bool:
        return any(self._objects.entries(tree, [".gitmodules"]) for tree in (self._state(0), self.today) if tree)

    @cached_property
    def _file_versions(self) -> list[str]:
        """For each node, a text that stands for its version of the only file that matters."""
        versions: list[str] = []
        for node, files in zip(self._nodes, self._diffs.files, strict=True):
            written = [file.new for file in files if self._shape.lets_vary(file.path)]
            if node.parents and not written:
                versions.append(versions[node.parents[0]])
            elif written and not self._shape.earlier_names:
                versions.append(str(written))
            else:
                versions.append(str(list(self._the_file_in(node.state() or node.tree).values())))
        return versions
