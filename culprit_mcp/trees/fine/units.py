"""Cuts the change to one file into the smallest parts that make sense by themselves."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise, product
from typing import NamedTuple

from culprit_mcp.trees.words import FileWords, indentation_of

_MAX_PAIRS = 2500  # Of an old and a new line. A block with more stays whole.
_KEPT_SHARE = 0.5  # Of the shorter line's words, for two lines to be one that was altered.


class Splice(NamedTuple):
    """Other bytes for the stretch of a file between two offsets."""

    start: int
    end: int
    content: bytes


@dataclass(frozen=True)
class Unit:
    """Lines that a change removed, and those that it wrote for them. Either may be none."""

    old: FileWords  # The whole file, before the change and after it.
    new: FileWords
    old_lines: range
    new_lines: range
    is_one_altered_line: bool = False

    @property
    def old_words(self) -> range:
        return self.old.words_of(self.old_lines)

    @property
    def new_words(self) -> range:
        return self.new.words_of(self.new_lines)

    def part(self, old_lines: range, new_lines: range, *, is_one_altered_line: bool = False) -> "Unit":
        return Unit(self.old, self.new, old_lines, new_lines, is_one_altered_line)


def blocks_of(old: FileWords, new: FileWords) -> list[Unit]:
    """Each run of changed lines."""
    return [
        Unit(old, new, range(start, end), range(new_start, new_end))
        for kind, start, end, new_start, new_end in SequenceMatcher(None, old.lines, new.lines).get_opcodes()
        if kind != "equal"
    ]


def units_of(block: Unit) -> list[Unit]:
    """Each line that was altered in place, and the blocks between those."""
    olds, news = block.old_lines, block.new_lines
    if not olds and not news:
        return []
    pairs = product(olds, news) if len(olds) * len(news) <= _MAX_PAIRS else iter(())
    likeness, old, new = max(((_likeness(block, *pair), *pair) for pair in pairs), default=(0, 0, 0))
    if not likeness:
        return [block]
    return [
        *units_of(block.part(range(olds.start, old), range(news.start, new))),
        block.part(range(old, old + 1), range(new, new + 1), is_one_altered_line=True),
        *units_of(block.part(range(old + 1, olds.stop), range(new + 1, news.stop))),
    ]


def separate_lines(unit: Unit) -> list[Unit]:
    """Added lines that each stand alone, as imports do, one by one. A sorter may have scattered them. Else nothing."""
    lines = [line for line in unit.new_lines if unit.new.lines[line].strip()]
    is_flat = len({indentation_of(unit.new.lines[line]) for line in lines}) == 1
    if unit.old_words or len(lines) < 2 or not is_flat:
        return []
    parts = [unit.part(range(0), range(line, line + 1)) for line in lines]
    if any(open_brackets(unit.new.at(part.new_words)) for part in parts):
        return []
    return parts


def spliced(content: bytes, splices: list[Splice]) -> bytes | None:
    """None if two of the splices overlap in more than white space."""
    splices = sorted(splices, key=lambda splice: (splice.start, splice.end))
    if any(content[second.start : first.end].strip() for first, second in pairwise(splices)):
        return None
    parts = []
    position = 0
    for splice in splices:
        parts += [content[position : splice.start], splice.content]
        position = max(position, splice.end)
    return b"".join([*parts, content[position:]])


def open_brackets(words: list[bytes]) -> int:
    return sum((word in b"([{") - (word in b")]}") for word in words)


def _likeness(block: Unit, old_line: int, new_line: int) -> float:
    """0 unless one can be taken for the other, altered."""
    old = block.old.at(block.old.words_of(range(old_line, old_line + 1)))
    new = block.new.at(block.new.words_of(range(new_line, new_line + 1)))
    if not old or not new:
        return 0
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    kept = [word for start, _, size in matcher.get_matching_blocks() for word in old[start : start + size]]
    shares_a_name = any(word[:1].isalnum() or word[:1] == b"_" for word in kept)
    if old != new and (not shares_a_name or len(kept) < _KEPT_SHARE * min(len(old), len(new))):
        return 0
    return matcher.ratio()
