"""Finds the tests that live inside a source file."""

import re
from posixpath import splitext

from culprit_mcp.trees.hunks import Hunk

_VITEST_OPENING = r"if \(import\.meta\.vitest\)"
# By extension, the line that opens a block of tests. The block goes on as long as its lines are indented further.
_OPENINGS = {
    ".rs": r"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)*r?test\b)",
    ".py": r"(?:async )?def test_?\w*\((?:self)?\)|class \w+\((?:unittest\.)?TestCase\)",
    ".zig": r"test\b.*\{",
    ".d": r"(?:@\w+ )*unittest\b",
    **dict.fromkeys((".js", ".jsx", ".mjs", ".ts", ".tsx", ".mts"), _VITEST_OPENING),
}
_DOC_COMMENT = re.compile(r"\s*//[/!]")  # Rust runs the code in these.
_ATTRIBUTE_OR_BRACE = re.compile(r"\s*(?:#\[.*\]\s*|\{\s*)$")
_CLOSING = re.compile(r"\s*[})\]]")


def may_hold_tests(path: str) -> bool:
    return splitext(path)[1] in _OPENINGS


def lines_of_tests(path: str, content: bytes) -> set[int]:
    """Their numbers, counted from 0."""
    extension = splitext(path)[1]
    opening = re.compile(rf"\s*(?:{_OPENINGS[extension]})")
    lines = content.decode(errors="replace").split("\n")
    found: set[int] = set()
    for number, line in enumerate(lines):
        if number not in found and opening.match(line):
            found.update(_block(lines, number))
        elif extension == ".py" and line.lstrip().startswith(">>> "):
            found.update(_doctest(lines, number))
        elif extension == ".rs" and _DOC_COMMENT.match(line):
            found.add(number)
    return found


def changes_only(hunk: Hunk, old_lines: set[int], new_lines: set[int]) -> bool:
    """Whether the hunk removed or added something, and all of it is among these lines. Blank lines do not count."""
    if not hunk.spans:
        return False
    old_at = hunk.spans.old.start
    new_at = hunk.spans.new.start
    removed = set()
    added = set()
    for line in hunk.text.split("\n")[1:]:
        is_blank = not line[1:].strip()
        if line.startswith("-") and not is_blank:
            removed.add(old_at)
        if line.startswith("+") and not is_blank:
            added.add(new_at)
        if line.startswith((" ", "-")):
            old_at += 1
        if line.startswith((" ", "+")):
            new_at += 1
    if not removed and not added:
        return False
    return removed <= old_lines and added <= new_lines


def _block(lines: list[str], start: int) -> range:
    depth = _indentation(lines[start])
    end = _last_line_of_head(lines, start) + 1
    while end < len(lines) and (not lines[end].strip() or _indentation(lines[end]) > depth):
        end += 1
    if end < len(lines) and _CLOSING.match(lines[end]) and _indentation(lines[end]) == depth:
        end += 1
    return range(start, end)


def _last_line_of_head(lines: list[str], start: int) -> int:
    """A block's head is its attributes, its signature, and perhaps an opening brace on a line of its own."""
    last = start
    while last + 1 < len(lines):
        if lines[last + 1].strip() == "{":
            return last + 1
        if not _ATTRIBUTE_OR_BRACE.match(lines[last]):
            break
        last += 1
    return last


def _doctest(lines: list[str], start: int) -> range:
    """An example and what it should print."""
    end = start + 1
    while end < len(lines) and lines[end].strip() and not lines[end].lstrip().startswith(('"""', "'''")):
        end += 1
    return range(start, end)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
