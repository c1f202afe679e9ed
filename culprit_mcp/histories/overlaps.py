"""Which changes touch the same lines. Lines are matched by their text, which holds across moves and merges."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice, pairwise

from culprit_mcp.histories.history import Node, fetch_commits
from culprit_mcp.search.graph import Graph, Mask
from culprit_mcp.trees.objects import FileChange, Objects

Line = tuple[bytes, bytes]  # A file's header in the patch, and the line's text.
_MAX_COMPARED, _OF_EACH_KIND, _MAX_IDS = 300, 3, 10
_TRIVIAL = re.compile(rb"[\s\W]*")


@dataclass
class Lines:
    added: set[Line] = field(default_factory=set)
    removed: set[Line] = field(default_factory=set)

    def is_touched_by(self, later: "Lines") -> bool:
        return bool(self.added & later.removed or self.removed & later.added)

    def is_reversed_by(self, later: "Lines") -> bool:
        return bool(self.added or self.removed) and self.added <= later.removed and self.removed <= later.added


class Overlaps:
    def __init__(self, objects: Objects, nodes: list[Node], graph: Graph, changes: list[list[FileChange]]) -> None:
        self.objects, self.nodes, self.graph, self.changes = objects, nodes, graph, changes
        self._lines: dict[int, Lines] = {}

    def rewriters(self, node: int) -> list[int]:
        """The later changes to the lines that `node` changed, and to theirs in turn."""
        later = self._touching({file.path for file in self.changes[node]}, self._later(node))[:_MAX_COMPARED]
        lines, chain = self._lines_of([node, *later]), [node]
        for other in later:
            if any(lines[earlier].is_touched_by(lines[other]) for earlier in chain):
                chain.append(other)
        return chain[1:]

    def possible_mends(self, node: int, inert: Mask) -> list[range]:
        """After a later change to the same lines, and while a change that was later taken back was in place."""
        rewriters = self.rewriters(node)
        lines = self._lines_of([node, *rewriters])
        after_rewrites = [range(*pair) for pair in pairwise([*rewriters, self.graph.today])]
        after_rewrites.sort(key=lambda stretch: not lines[node].removed & lines[stretch.start].added)
        return after_rewrites[:_OF_EACH_KIND] + self.taken_back(node, inert) + after_rewrites[_OF_EACH_KIND:]

    def taken_back(self, node: int, inert: Mask) -> list[range]:
        active = [other for other in self._later(node) if not inert[other]][:_MAX_COMPARED]
        lines = self._lines_of(active)
        stretches = [
            range(first, second)
            for index, second in reversed(list(enumerate(active)))
            for first in active[:index]
            if lines[first].is_reversed_by(lines[second])
        ]
        return stretches[:_OF_EACH_KIND]

    def writers_of(self, paths: set[str], texts: set[bytes]) -> list[int]:
        """The changes to `paths` that added a line with one of these texts."""
        nodes = self._touching(paths, range(self.graph.size))[-_MAX_COMPARED:]
        lines = self._lines_of(nodes)
        return [node for node in nodes if any(text in texts for _, text in lines[node].added)]

    def writers_of_names(self, tests: Iterable[str]) -> list[int]:
        """The changes that added a line with words of these test ids: the fullest match first, and then the oldest."""
        ids = [set(re.findall(rb"\w+", test.encode(errors="replace"))) for test in islice(tests, _MAX_IDS)]
        nodes = [node for node in range(self.graph.size) if self.changes[node]][-_MAX_COMPARED:]
        lines, scores = self._lines_of(nodes), dict.fromkeys(nodes, 0)
        for node in nodes:
            moved = {word for _, text in lines[node].removed for word in re.findall(rb"\w+", text)}
            for _, text in lines[node].added:
                words = set(re.findall(rb"\w+", text))
                named = (words & own for own in ids if (words & own) - moved)
                scores[node] = max(scores[node], *(sum(map(len, shared)) for shared in named), 0)
        return sorted((node for node in nodes if scores[node]), key=lambda node: -scores[node])

    def _touching(self, paths: set[str], nodes: Iterable[int]) -> list[int]:
        return [node for node in nodes if any(file.path in paths for file in self.changes[node])]

    def _later(self, node: int) -> list[int]:
        later = range(node + 1, self.graph.size)
        # A merge only repeats what its branch did.
        return [other for other in later if len(self.nodes[other].parents) == 1 and self.graph.contains(other, node)]

    def _lines_of(self, nodes: list[int]) -> dict[int, Lines]:
        if missing := sorted(set(nodes) - self._lines.keys()):
            self._lines |= zip(
                missing, _changed_lines(self.objects, [self.nodes[node] for node in missing]), strict=True
            )
        return self._lines


def _changed_lines(objects: Objects, nodes: list[Node]) -> list[Lines]:
    # A root commit that was merged in is compared with itself.
    asked = "".join(f"{node.end} {node.before or node.end}\n" for node in nodes).encode()
    fetch_commits(nodes, contents=True)
    found: list[Lines] = []
    output = objects.git("diff-tree", "--stdin", "--always", "-r", "-p", "-U0", stdin=asked)
    commits = {node.end.encode() for node in nodes}
    file, in_hunk = b"", False
    for line in output.split(b"\n"):
        if line in commits:
            found.append(Lines())
        elif line.startswith(b"diff --git "):
            file, in_hunk = line, False
        elif line.startswith(b"@@"):
            in_hunk = True
        elif in_hunk and line[:1] in (b"+", b"-") and not _TRIVIAL.fullmatch(line):
            (found[-1].added if line[:1] == b"+" else found[-1].removed).add((file, line[1:].strip()))
    return found
