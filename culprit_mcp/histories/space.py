"""A history as the search sees it: trees to run, with files pinned or carried back and changes undone."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import count

import numpy as np

from culprit_mcp.histories import clues
from culprit_mcp.histories.checkout import with_submodules
from culprit_mcp.histories.history import History, fetch_commits, tree_after, tree_before
from culprit_mcp.histories.inline_tests import changes_only, lines_of_tests, may_hold_tests
from culprit_mcp.histories.late_tests import LateTests
from culprit_mcp.histories.overlaps import Overlaps
from culprit_mcp.histories.testfiles import is_named_like_a_check, is_test_path, only_add_tests
from culprit_mcp.search.evidence import Run
from culprit_mcp.search.graph import Graph
from culprit_mcp.search.space import Clues, Part
from culprit_mcp.trees.following import Follower
from culprit_mcp.trees.hunks import Hunk, hunks_of, pieces_of, reversal, with_pieces
from culprit_mcp.trees.objects import Entry, FileChange, Objects, is_within
from culprit_mcp.trees.undo import undo

_WRITERS_LOOKED_AT = 10
_OUTSIDE_THE_FILE = 1e-3  # The whole prior of the changes that --file leaves out.


@dataclass(frozen=True)
class Shape:
    """How the check wants its states."""

    named: tuple[str, ...] = ()  # Paths that the command names.
    pinned_roots: frozenset[str] = frozenset()  # Below these, every state has `pinned` and nothing else.
    pinned: dict[str, Entry] = field(default_factory=dict)
    file: str | None = None  # Only changes to this path are suspects,
    file_alone: bool = False  # and nothing else of a tree matters.
    seen_passing: int | None = None  # The latest node at which the agent saw the check pass.
    late_tests: LateTests | None = None  # Every state gets these,
    late_tests_failed: bool = False  # and they failed as soon as they came.


class GitSpace:
    def __init__(self, objects: Objects, history: History, shape: Shape) -> None:
        self.objects, self.history, self.shape, self.nodes = objects, history, shape, history.nodes
        self.graph = Graph([node.parents for node in self.nodes])
        self.set_aside = 0  # How many changes the evidence made unlikely.
        self._trees: dict[tuple[int, frozenset[Part]], str | None] = {}
        self._undone: dict[tuple[str, frozenset[Part]], str | None] = {}
        self._states: dict[int, str | None] = {}
        self._hunks: dict[int, list[Hunk]] = {}
        self._pieces: dict[Part, list[Part]] = {}
        self._inert = np.zeros(self.graph.size, dtype=bool)
        self._follower = Follower(objects)
        self._rewrites: dict[frozenset[Part], list[list[int]]] = {}
        self._lines_of_tests = cache(lambda path, entry: lines_of_tests(path, objects.read(entry.oid)))

    @cached_property
    def changes(self) -> list[list[FileChange]]:
        """Each node's changed files, without those that do not count."""
        inside = [node for node in self.nodes if node.before]
        fetch_commits(inside, contents=False)
        found = iter(self.objects.changes_of_many([(node.before or "", node.end) for node in inside]))
        return [[file for file in next(found) if node.changes(file.path)] if node.before else [] for node in self.nodes]

    @cached_property
    def changed_paths(self) -> set[str]:
        return {file.path for files in self.changes for file in files}

    @property
    def today(self) -> str:
        """The last state, before anything is pinned in it."""
        today = self.state(self.graph.today)
        assert today
        return today

    def state(self, node: int) -> str | None:
        if node not in self._states:
            self._states[node] = self.nodes[node].state()
        return self._states[node]

    def identity(self, node: int) -> str:
        return self._file_versions[node] if self.shape.file_alone else self.nodes[node].tree

    def tree(self, node: int, without: Collection[Part] = ()) -> str | None:
        parts = frozenset(part for part in without if self.graph.contains(node, part.node))
        if (node, parts) not in self._trees:
            state = self.state(node)
            tree = state and self.undone(state, parts)
            tree = tree and self._with_carried(node, tree)
            self._trees[node, parts] = tree and self.shaped(tree)
        return self._trees[node, parts]

    def origin_of(self, tree: str) -> int:
        """The node from which a tree was made. One that was made elsewhere, as a repair is, belongs to today."""
        origins = (node for (node, _), made in self._trees.items() if made == tree)
        return max(origins, default=self.graph.today)

    def undone(self, tree: str, parts: Collection[Part]) -> str | None:
        """`tree` without `parts`, which are taken out newest first."""
        for node in sorted({part.node for part in parts}, reverse=True):
            own = frozenset(part for part in parts if part.node == node)
            if (tree, own) not in self._undone:
                self._undone[tree, own] = self._follower.undone(self.files_of(own), tree_after(self.nodes[node]), tree)
            if (next_tree := self._undone[tree, own]) is None:
                return None
            tree = next_tree
        return tree

    def reverts_by_lines(self, parts: Collection[Part]) -> bool:
        """Whether `revert` can take these parts out of today's state. It merges whole lines only."""
        tree = self.today
        for node in sorted({part.node for part in parts}, reverse=True):
            files = self.files_of([part for part in parts if part.node == node])
            if (result := undo(self.objects, files, tree_after(self.nodes[node]), tree)).conflicts:
                return False
            tree = self.objects.overlay(tree, result.overlay)
        return True

    def shaped(self, tree: str) -> str:
        objects, shape = self.objects, self.shape
        if shape.file_alone:
            return objects.overlay(objects.empty_tree, objects.entries(tree, [shape.file or ""]))
        present = objects.entries(tree, shape.pinned_roots)
        if present != shape.pinned:
            tree = objects.overlay(tree, dict.fromkeys(present) | shape.pinned)
        tree = with_submodules(objects, tree) if self._has_submodules else tree
        return objects.git.line("rev-parse", tree) if tree.endswith("}") else tree

    def files_of(self, parts: Collection[Part]) -> list[FileChange]:
        """The file changes that make up these parts of one node."""
        if any(part.hunk is None for part in parts):
            node, late = next(iter(parts)).node, self.shape.late_tests
            parts = self.hunks(node)
            if not (late and late.node == node):
                return list(dict.fromkeys(self.hunk(part).file for part in parts))
        return reversal(self.objects, [self.hunk(part) for part in parts])

    def all_hunks(self, node: int) -> list[Hunk]:
        if node not in self._hunks:
            change, hunks = self.nodes[node], []
            if change.before:
                hunks = hunks_of(self.objects, tree_before(self.objects, change), tree_after(change))
            self._hunks[node], places = with_pieces(hunks), count(len(hunks))
            for index, hunk in enumerate(hunks):
                self._pieces[Part(node, index)] = [Part(node, next(places)) for _ in pieces_of(hunk)]
        return self._hunks[node]

    def hunk(self, part: Part) -> Hunk:
        return self.all_hunks(part.node)[part.hunk or 0]

    def hunks(self, node: int) -> list[Part]:
        parts = (Part(node, index) for index, hunk in enumerate(self.all_hunks(node)) if self._counts(hunk.file.path))
        hunks, late = [part for part in parts if part in self._pieces], self.shape.late_tests
        if late and late.node == node:  # Taking the test out again would look like a cure.
            return [part for part in self._smallest(hunks) if not self.is_in_a_test(part)]
        return hunks

    def pieces(self, part: Part) -> list[Part]:
        self.all_hunks(part.node)
        return self._pieces.get(part, [])

    def repeated(self, parts: Collection[Part]) -> set[Part]:
        swaps = {part: self.hunk(part).swapped_words() for part in parts}
        counts = Counter(swaps.values())
        return {part for part, swap in swaps.items() if counts[swap] > 1}

    def can_undo(self, node: int, part: Part) -> bool:
        if not (state := self.state(node)):
            return False
        is_plain = not undo(self.objects, self.files_of([part]), tree_after(self.nodes[part.node]), state).conflicts
        return is_plain or self.undone(state, [part]) is not None

    def is_test(self, path: str) -> bool:
        return is_test_path(path) or (path in self.shape.named and is_named_like_a_check(path))

    def is_in_a_test(self, part: Part) -> bool:
        hunk = self.hunk(part)
        return self.is_test(hunk.file.path) or self.is_in_an_inline_test(hunk)

    def is_in_an_inline_test(self, hunk: Hunk) -> bool:
        path, old, new = hunk.file.path, hunk.file.old, hunk.file.new
        if not (hunk.spans and old and new and may_hold_tests(path)):
            return False
        return changes_only(hunk, self._lines_of_tests(path, old), self._lines_of_tests(path, new))

    def clues(self, failures: list[Run]) -> Clues:
        changes = [[file for file in files if self._counts(file.path)] for files in self.changes]
        places = {place for place in clues.named_places(failures, self.changed_paths) if not self.is_test(place[0])}
        read = clues.files_read(failures)
        today = self.objects.entries(self.today, self.changed_paths) if read is not None or places else {}
        weights, inert = clues.weigh(changes, read, {path for path, _ in places}, today.__contains__)
        weights[self._writers_of(places, today)] *= clues.NAMED_LINE
        if passed := self.shape.seen_passing:
            weights[self.graph.ancestors(passed)] *= clues.BEFORE_A_SEEN_PASS
        weights *= [bool(files) for files in changes]
        if late := self.shape.late_tests:
            weights[late.node] *= bool(self.hunks(late.node))
            if self.shape.late_tests_failed:
                weights[~self.graph.ancestors(late.node)] *= clues.AFTER_A_SEEN_FAILURE
        self.set_aside = int(((weights > 0) & (weights < 0.1)).sum())
        if file := self.shape.file:
            outside = np.array([not any(is_within(change.path, {file}) for change in files) for files in changes])
            weights[outside] *= _OUTSIDE_THE_FILE * weights[~outside].sum() / max(weights[outside].sum(), 1e-9)
            inert |= outside
        self._inert = inert | (weights == 0)
        return Clues(weights, inert, self.shape.seen_passing)

    def rewriters(self, node: int) -> list[int]:
        return self._overlaps.rewriters(node)

    def rewrites(self, parts: Collection[Part]) -> list[list[int]]:
        node, key = next(iter(parts)).node, frozenset(parts)
        if key not in self._rewrites:
            later = [other for other in range(node + 1, self.graph.size) if self.graph.contains(other, node)]
            changes = [(other, self.changes[other]) for other in later]
            self._rewrites[key] = self._follower.rewrites(self.files_of(parts), changes)
        return self._rewrites[key]

    def taken_back(self, node: int) -> list[range]:
        return self._overlaps.taken_back(node, self._inert)

    def possible_mends(self, node: int) -> list[range]:
        return self._overlaps.possible_mends(node, self._inert)

    def with_test_pinned(self, parts: Collection[Part]) -> "GitSpace | None":
        if not only_add_tests(map(self.hunk, self._tests_among(parts))):
            return None
        return self.with_tests_of(next(iter(parts)).node, failed_at_once=True)

    def with_tests_of(self, node: int, *, failed_at_once: bool = False) -> "GitSpace":
        shape = replace(self.shape, late_tests=self.late_tests(node), late_tests_failed=failed_at_once)
        space = GitSpace(self.objects, self.history, shape)
        space.changes = self.changes
        return space

    def arrival_of(self, tests: Collection[str]) -> int | None:
        writers = self._overlaps.writers_of_names(tests)[:_WRITERS_LOOKED_AT]
        return next((node for node in writers if self._tests_among(self.hunks(node))), None)

    def late_tests(self, node: int) -> LateTests:
        tests = list(map(self.hunk, self._tests_among(self.hunks(node))))
        return LateTests.of(self.objects, node, tree_after(self.nodes[node]), tests, self.is_test)

    def with_tests(self, late: LateTests, tree: str) -> str | None:
        return late.added_to(tree, self._follower)

    def _tests_among(self, hunks: Collection[Part]) -> list[Part]:
        return list(filter(self.is_in_a_test, self._smallest(hunks)))

    def _smallest(self, hunks: Collection[Part]) -> list[Part]:
        return [piece for hunk in hunks for piece in self.pieces(hunk) or [hunk]]

    @cached_property
    def carried(self) -> list[tuple[int, str, Entry]]:
        """Files that earlier states get too, as they first were: the command's own, and ones that were only hidden."""
        found: list[tuple[int, str, Entry]] = []
        today = self.objects.entries(self.today, self.shape.named)
        named = {path for path in today if path in self.shape.named}
        for index, node in enumerate(self.nodes):
            found += [(index, *item) for item in self.objects.entries(node.end, node.revealed).items()]
            added = {file.path for file in self.changes[index] if file.new and not file.old}
            if named & added:  # Helpers and data that came with a test come back with it.
                paths = [path for path in added if path in named or is_test_path(path)]
                found += [(index, *item) for item in self.objects.entries(tree_after(node), paths).items()]
        return found

    def _with_carried(self, node: int, tree: str) -> str | None:
        absent = [(path, entry) for since, path, entry in self.carried if not self.graph.contains(node, since)]
        overlay: dict[str, Entry | None] = dict(reversed(absent))
        for path in self.objects.entries(tree, overlay):
            overlay.pop(path, None)
        tree, late = self.objects.overlay(tree, overlay), self.shape.late_tests
        return self.with_tests(late, tree) if late and not self.graph.contains(node, late.node) else tree

    @cached_property
    def _has_submodules(self) -> bool:
        return any(self.objects.entries(tree, [".gitmodules"]) for tree in (self.state(0), self.today) if tree)

    @cached_property
    def _file_versions(self) -> list[str]:
        versions: list[str] = []
        for node, files in zip(self.nodes, self.changes, strict=True):
            changed = [file.new for file in files if file.path == self.shape.file]
            if changed or not node.parents:
                state = node.tree if changed else node.state() or node.tree
                versions.append(str(changed or list(self.objects.entries(state, [self.shape.file or ""]).values())))
            else:
                versions.append(versions[node.parents[0]])
        return versions

    def _counts(self, path: str) -> bool:
        if self.shape.file_alone:
            return path == self.shape.file
        return not (self.shape.pinned_roots and is_within(path, set(self.shape.pinned_roots)))

    @cached_property
    def _overlaps(self) -> Overlaps:
        return Overlaps(self.objects, self.nodes, self.graph, self.changes)

    def _writers_of(self, places: set[tuple[str, int]], today: dict[str, Entry]) -> list[int]:
        """The changes that added the text of the lines that the output names."""
        texts = set()
        for path in {path for path, _ in places if path in today and today[path].is_file}:
            lines = self.objects.read(today[path].oid).split(b"\n")
            texts |= {lines[line - 1].strip() for named, line in places if named == path and 0 < line <= len(lines)}
        return self._overlaps.writers_of({path for path, _ in places}, texts)
