"""Finds the tests that live inside a source file."""

import re
from posixpath import splitext

from culprit_mcp.trees.hunks import Hunk

_SCRIPT = r"if \(import\.meta\.vitest\)"
# The line that opens a block of tests. The block goes on as long as its lines are indented further.
_OPENINGS = {
    ".rs": r"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)*r?test\b)",
    ".py": r"(?:async )?def test_?\w*\((?:self)?\)|class \w+\((?:unittest\.)?TestCase\)",
    ".zig": r"test\b.*\{",
    ".d": r"(?:@\w+ )*unittest\b",
    **dict.fromkeys((".js", ".jsx", ".mjs", ".ts", ".tsx", ".mts"), _SCRIPT),
}
_DOC_COMMENT = re.compile(r"\s*//[/!]")  # Rust runs the code in these.
_ATTRIBUTE = re.compile(r"\s*(?:#\[.*\]\s*|\{\s*)$")
_CLOSING = re.compile(r"\s*[})\]]")


def may_hold_tests(path: str) -> bool:
    return splitext(path)[1] in _OPENINGS


def lines_of_tests(path: str, content: bytes) -> set[int]:
    """Their numbers, from 0."""
    extension, lines = splitext(path)[1], content.decode(errors="replace").split("\n")
    opening, found = re.compile(rf"\s*(?:{_OPENINGS[extension]})"), set[int]()
    for number, line in enumerate(lines):
        if number not in found and opening.match(line):
            found.update(_block(lines, number))
        elif extension == ".py" and line.lstrip().startswith(">>> "):
            found.update(_example(lines, number))
        elif extension == ".rs" and _DOC_COMMENT.match(line):
            found.add(number)
    return found


def changes_only(hunk: Hunk, old_lines: set[int], new_lines: set[int]) -> bool:
    """Whether all that the hunk removed and added, blank lines aside, is among these lines."""
    if not hunk.spans:
        return False
    old_at, new_at, changed = hunk.spans[0].start, hunk.spans[1].start, []
    for line in hunk.text.split("\n")[1:]:
        if line.startswith(("-", "+")) and line[1:].strip():
            changed.append(old_at in old_lines if line[0] == "-" else new_at in new_lines)
        old_at += line.startswith((" ", "-"))
        new_at += line.startswith((" ", "+"))
    return bool(changed) and all(changed)


def _block(lines: list[str], start: int) -> range:
    head = start
    while head + 1 < len(lines) and (_ATTRIBUTE.match(lines[head]) or lines[head + 1].strip() == "{"):
        head += 1
        if lines[head].strip() == "{":
            break
    end = head + 1
    while end < len(lines) and (not lines[end].strip() or _depth(lines[end]) > _depth(lines[start])):
        end += 1
    is_closed = end < len(lines) and _CLOSING.match(lines[end]) and _depth(lines[end]) == _depth(lines[start])
    return range(start, end + 1 if is_closed else end)


def _example(lines: list[str], start: int) -> range:
    """A doctest and what it should print."""
    end = start + 1
    while end < len(lines) and lines[end].strip() and not lines[end].lstrip().startswith(('"""', "'''")):
        end += 1
    return range(start, end)


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
