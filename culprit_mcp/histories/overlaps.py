"""Which changes touch the same lines. Lines are matched by their text, which holds across moves and merges."""

import re
from dataclasses import dataclass, field

from culprit_mcp.histories.history import Node
from culprit_mcp.histories.objects import Objects

Line = tuple[bytes, bytes]  # A file's header in the patch, and the line's text.
MAX_COMPARED = 300
_TRIVIAL = re.compile(rb"[\s\W]*")


@dataclass
class Lines:
    added: set[Line] = field(default_factory=set)
    removed: set[Line] = field(default_factory=set)

    def is_touched_by(self, later: "Lines") -> bool:
        return bool(self.added & later.removed or self.removed & later.added)

    def is_reversed_by(self, later: "Lines") -> bool:
        return bool(self.added or self.removed) and self.added <= later.removed and self.removed <= later.added


def changed_lines(objects: Objects, nodes: list[Node]) -> list[Lines]:
    asked = "".join(f"{node.commit} {node.before}\n" for node in nodes).encode()
    found: list[Lines] = []
    with objects.git.start("diff-tree", "--stdin", "--always", "-r", "-p", "-U0") as process:
        output = process.communicate(asked)[0]
    commits = {node.commit.encode() for node in nodes}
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
