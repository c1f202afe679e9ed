"""What each change of a history did: its files, its hunks, and which of those are tests."""

import copy
from collections import Counter
from collections.abc import Collection
from functools import cache, cached_property

from culprit_mcp.histories.history import Node, fetch_commits, tree_after, tree_before
from culprit_mcp.histories.inline_tests import changes_only, lines_of_tests, may_hold_tests
from culprit_mcp.histories.late_tests import LateTests
from culprit_mcp.histories.shape import Shape
from culprit_mcp.histories.testfiles import is_named_like_a_check, is_test_path
from culprit_mcp.search.space import Part
from culprit_mcp.trees.hunks import Hunk, hunks_of, pieces_of, reversal, with_pieces
from culprit_mcp.trees.objects import FileChange, Objects


class NumberedHunks:
    """The hunks of one change, numbered as `Part.hunk` refers to them: first the whole hunks, then their pieces."""

    def __init__(self, node: int, hunks: list[Hunk]) -> None:
        self.by_number = with_pieces(hunks)
        self.pieces: dict[Part, list[Part]] = {}  # For each whole hunk.
        start = len(hunks)
        for number, hunk in enumerate(hunks):
            end = start + len(pieces_of(hunk))
            self.pieces[Part(node, number)] = [Part(node, piece) for piece in range(start, end)]
            start = end


class Diffs:
    """The diffs of a history's changes, read from git when they are first needed."""

    def __init__(self, objects: Objects, nodes: list[Node], shape: Shape) -> None:
        self._objects = objects
        self._nodes = nodes
        self._shape = shape
        self._numbered: dict[int, NumberedHunks] = {}
        self._lines_of_tests = cache(lambda path, entry: lines_of_tests(path, objects.read(entry.oid)))

    def with_shape(self, shape: Shape) -> "Diffs":
        """What has been read from git does not depend on the shape, so it is shared."""
        diffs = copy.copy(self)
        diffs._shape = shape
        return diffs

    @cached_property
    def files(self) -> list[list[FileChange]]:
        """For each node, the files that its change touched."""
        ends = {index: (node.before, node.end) for index, node in enumerate(self._nodes) if node.before}
        fetch_commits([self._nodes[index] for index in ends], contents=False)
        files: list[list[FileChange]] = [[] for _ in self._nodes]
        for index, differences in zip(ends, self._objects.changes_of_many(list(ends.values())), strict=True):
            files[index] = [file for file in differences if self._nodes[index].changes(file.path)]
        return files

    @cached_property
    def changed_paths(self) -> set[str]:
        return {file.path for files in self.files for file in files}

    def hunk(self, part: Part) -> Hunk:
        """The hunk that a part stands for. For a whole change, its first."""
        number = 0 if part.hunk is None else part.hunk
        return self._numbered_hunks(part.node).by_number[number]

    def hunks(self, node: int) -> list[Part]:
        """The hunks of a change that may be undone."""
        whole_hunks = self._numbered_hunks(node).pieces.keys()
        hunks = [part for part in whole_hunks if self._shape.lets_vary(self.hunk(part).file.path)]
        if self._shape.has_late_tests_from(node):  # Taking the test out again would look like a cure.
            return [part for part in self._in_pieces(hunks) if not self.is_in_a_test(part)]
        return hunks

    def pieces(self, part: Part) -> list[Part]:
        """The separate changes within a hunk, if it has several."""
        return self._numbered_hunks(part.node).pieces.get(part, [])

    def repeated(self, parts: Collection[Part]) -> set[Part]:
        """Those of the hunks that swap the same words as another of them does, as in a rename."""
        swaps = {part: self.hunk(part).swapped_words() for part in parts}
        counts = Counter(swaps.values())
        return {part for part, swap in swaps.items() if counts[swap] > 1}

    def files_of(self, parts: Collection[Part]) -> list[FileChange]:
        """The file changes that make up these parts of one node."""
        if all(part.hunk is not None for part in parts):
            return reversal(self._objects, [self.hunk(part) for part in parts])
        node = next(iter(parts)).node
        hunks = [self.hunk(part) for part in self.hunks(node)]
        if self._shape.has_late_tests_from(node):  # Its tests stay, so its files cannot be taken whole.
            return reversal(self._objects, hunks)
        return list(dict.fromkeys(hunk.file for hunk in hunks))

    def is_test(self, path: str) -> bool:
        return is_test_path(path) or (path in self._shape.named and is_named_like_a_check(path))

    def is_in_a_test(self, part: Part) -> bool:
        hunk = self.hunk(part)
        return self.is_test(hunk.file.path) or self.is_in_an_inline_test(hunk)

    def is_in_an_inline_test(self, hunk: Hunk) -> bool:
        """Whether it changes only tests that live in a source file, such as doctests."""
        file = hunk.file
        if not (hunk.spans and file.old and file.new and may_hold_tests(file.path)):
            return False
        return changes_only(hunk, self._lines_of_tests(file.path, file.old), self._lines_of_tests(file.path, file.new))

    def tests_among(self, hunks: Collection[Part]) -> list[Hunk]:
        """The pieces of these hunks that are in tests."""
        return [self.hunk(part) for part in self._in_pieces(hunks) if self.is_in_a_test(part)]

    def late_tests(self, node: int) -> LateTests:
        """The tests that this change brought."""
        tests = self.tests_among(self.hunks(node))
        return LateTests.of(self._objects, node, tree_after(self._nodes[node]), tests, self.is_test)

    def _in_pieces(self, hunks: Collection[Part]) -> list[Part]:
        return [piece for hunk in hunks for piece in self.pieces(hunk) or [hunk]]

    def _numbered_hunks(self, node: int) -> NumberedHunks:
        if node not in self._numbered:
            change = self._nodes[node]
            hunks = []
            if change.before:
                hunks = hunks_of(self._objects, tree_before(self._objects, change), tree_after(change))
            self._numbered[node] = NumberedHunks(node, hunks)
        return self._numbered[node]
