"""Which changes touch the same lines. Lines are matched by their text, which holds across moves and merges."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice, pairwise

from culprit_mcp.histories.diffs import Diffs
from culprit_mcp.histories.history import Node, fetch_commits
from culprit_mcp.search.graph import Graph
from culprit_mcp.search.space import Clues
from culprit_mcp.trees.objects import Objects

Line = tuple[bytes, bytes]  # A file's header in the patch, and the line's text.

# The changes whose patches are read for one question. They may all be compared in pairs.
_MAX_COMPARED = 300
# Only a few states are run in looking for a mend, so each kind of hint gets this many of the first places.
_OF_EACH_KIND = 3
# Tests that fail together mostly came together, so the first few ids are enough to find their change.
_MAX_IDS = 10
# A line of only spaces and punctuation would match all over the file.
_TRIVIAL = re.compile(rb"[\s\W]*")


@dataclass
class ChangedLines:
    """The lines that one change added and removed."""

    added: set[Line] = field(default_factory=set)
    removed: set[Line] = field(default_factory=set)

    def is_touched_by(self, later: "ChangedLines") -> bool:
        return bool(self.added & later.removed or self.removed & later.added)

    def is_partly_restored_by(self, later: "ChangedLines") -> bool:
        return bool(self.removed & later.added)

    def is_reversed_by(self, later: "ChangedLines") -> bool:
        if not self.added and not self.removed:
            return False
        return self.added <= later.removed and self.removed <= later.added


class Overlaps:
    """Compares the lines of a history's changes. It reads each patch once, when it is first needed."""

    def __init__(self, objects: Objects, nodes: list[Node], graph: Graph, diffs: Diffs) -> None:
        self._objects = objects
        self._nodes = nodes
        self._graph = graph
        self._diffs = diffs
        self._lines: dict[int, ChangedLines] = {}

    def rewriters(self, node: int) -> list[int]:
        """The later changes to the lines that `node` changed, and to theirs in turn."""
        paths = {file.path for file in self._diffs.files[node]}
        later = self._touching(paths, self._later(node))[:_MAX_COMPARED]
        lines = self._lines_of([node, *later])
        chain = [node]
        for other in later:
            if any(lines[earlier].is_touched_by(lines[other]) for earlier in chain):
                chain.append(other)
        return chain[1:]

    def possible_mends(self, node: int, clues: Clues) -> list[range]:
        """The stretches that follow each later change to the same lines, and those of `taken_back`."""
        rewriters = self.rewriters(node)
        lines = self._lines_of([node, *rewriters])
        after_rewrites = [range(start, end) for start, end in pairwise([*rewriters, self._graph.today])]
        # A change that puts back what `node` removed is the likeliest mend.
        after_rewrites.sort(key=lambda stretch: lines[node].is_partly_restored_by(lines[stretch.start]), reverse=True)
        return after_rewrites[:_OF_EACH_KIND] + self.taken_back(node, clues) + after_rewrites[_OF_EACH_KIND:]

    def taken_back(self, node: int, clues: Clues) -> list[range]:
        """Stretches after `node` that begin with some change and end just before it is taken back, latest first."""
        active = [other for other in self._later(node) if clues.weights[other] > 0 and not clues.inert[other]]
        active = active[:_MAX_COMPARED]
        lines = self._lines_of(active)
        stretches = []
        for index, second in reversed(list(enumerate(active))):
            stretches += [
                range(first, second) for first in active[:index] if lines[first].is_reversed_by(lines[second])
            ]
        return stretches[:_OF_EACH_KIND]

    def writers_of(self, paths: set[str], texts: set[bytes]) -> list[int]:
        """The changes to `paths` that added a line with one of these texts."""
        nodes = self._touching(paths, range(self._graph.size))[-_MAX_COMPARED:]
        lines = self._lines_of(nodes)
        return [node for node in nodes if any(text in texts for _, text in lines[node].added)]

    def writers_of_names(self, tests: Iterable[str]) -> list[int]:
        """The changes that added a line with words of these test ids: the fullest match first, and then the oldest."""
        ids = [_words(test.encode(errors="replace")) for test in islice(tests, _MAX_IDS)]
        nodes = [node for node, files in enumerate(self._diffs.files) if files][-_MAX_COMPARED:]
        lines = self._lines_of(nodes)
        scores = {node: _fullest_match(lines[node], ids) for node in nodes}
        return sorted((node for node in nodes if scores[node]), key=lambda node: -scores[node])

    def _touching(self, paths: set[str], nodes: Iterable[int]) -> list[int]:
        return [node for node in nodes if any(file.path in paths for file in self._diffs.files[node])]

    def _later(self, node: int) -> list[int]:
        """Merges are left out, since a merge only repeats what its branch did."""
        return [other for other in self._graph.descendants(node) if len(self._nodes[other].parents) == 1]

    def _lines_of(self, nodes: list[int]) -> dict[int, ChangedLines]:
        """The lines of at least these nodes."""
        missing = sorted(set(nodes) - self._lines.keys())
        if missing:
            found = _read_changed_lines(self._objects, [self._nodes[node] for node in missing])
            self._lines.update(zip(missing, found, strict=True))
        return self._lines


def _words(text: bytes) -> set[bytes]:
    return set(re.findall(rb"\w+", text))


def _fullest_match(lines: ChangedLines, ids: list[set[bytes]]) -> int:
    """The most letters that one added line shares with one id, in whole words. Words that only moved are no match."""
    removed_words = {word for _, text in lines.removed for word in _words(text)}
    best = 0
    for _, text in lines.added:
        words = _words(text)
        for id_words in ids:
            shared = words & id_words
            if shared - removed_words:
                best = max(best, sum(len(word) for word in shared))
    return best


def _read_changed_lines(objects: Objects, nodes: list[Node]) -> list[ChangedLines]:
    """One git process prints all the patches, each after a line with its commit."""
    fetch_commits(nodes, contents=True)
    # A root commit that was merged in is compared with itself.
    pairs = "".join(f"{node.end} {node.before or node.end}\n" for node in nodes).encode()
    output = objects.git("diff-tree", "--stdin", "--always", "-r", "-p", "-U0", stdin=pairs)
    commits = {node.end.encode() for node in nodes}
    found: list[ChangedLines] = []
    header = b""
    in_hunk = False
    for line in output.split(b"\n"):
        if line in commits:
            found.append(ChangedLines())
        elif line.startswith(b"diff --git "):
            header = line
            in_hunk = False
        elif line.startswith(b"@@"):
            in_hunk = True
        elif not in_hunk or _TRIVIAL.fullmatch(line):
            continue
        elif line.startswith(b"+"):
            found[-1].added.add((header, line[1:].strip()))
        elif line.startswith(b"-"):
            found[-1].removed.add((header, line[1:].strip()))
    return found
