"""Pairs the lines of two versions of a file, and tells a change to the code from one to its looks."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum

from culprit_mcp.histories.outline import is_python, without_comments
from culprit_mcp.trees.hunks import Spans

_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\S""")
_TRAILING_COMMA = re.compile(r", (?=[])}])")
_WITHIN_A_COMMENT = re.compile(r"\s*(?:/\*|\*(?:\s|/|$))")  # A diff may show a part of a /* comment */.
_SHORTEST_MOVED_LINE = 12  # Characters. Shorter lines, such as `else:`, are alike by chance.
_MAX_PAIRS = 2500  # In a block with more pairs of an old and a new line, they are paired by their order.
_LEAST_LIKENESS = 0.4  # The share of their tokens that two lines must have in common, to be one line rewritten.


class Act(Enum):
    """What a change did at one line."""

    WROTE = "wrote"
    MOVED = "moved"  # The same code, in another place or, in Python, at another depth.
    RESTYLED = "restyled"  # Only white space, comments, quotes or line breaks.
    REMOVED = "removed"  # Took out code that stood just before this line.


@dataclass
class Alignment:
    """What became of the lines in the blocks of one diff. All are counted from 0."""

    acts: dict[int, Act] = field(default_factory=dict)  # For each new line.
    heirs: dict[int, int] = field(default_factory=dict)  # For the old lines that live on, the new line.
    removals: dict[int, str] = field(default_factory=dict)  # The code that went, by the new line that follows it.


def align(path: str, blocks: list[Spans], old: dict[int, str], new: dict[int, str]) -> Alignment:
    """`old` and `new` hold the text of the lines in `blocks`."""
    old_code = {line: _code_of(path, text) for line, text in old.items()}
    new_code = {line: _code_of(path, text) for line, text in new.items()}
    alignment = Alignment({line: Act.WROTE if code else Act.RESTYLED for line, code in new_code.items()})
    for block in blocks:
        _pair_unchanged(block, old_code, new_code, alignment)
    _pair_moved(old_code, new_code, alignment)
    if is_python(path):
        _note_new_depths(old, new, alignment)
    for block in blocks:
        olds = [line for line in block.old if old_code[line] and line not in alignment.heirs]
        news = [line for line in block.new if alignment.acts[line] is Act.WROTE]
        alignment.heirs |= _pair_rewritten(olds, news, old_code, new_code)
        if gone := [old[line] for line in olds if line not in alignment.heirs]:
            alignment.removals[block.new.start] = "\n".join(gone)
    return alignment


def _code_of(path: str, line: str) -> str:
    """Its tokens, with one space between them."""
    if not is_python(path) and _WITHIN_A_COMMENT.match(line):
        return ""
    tokens = _TOKEN.findall(without_comments(path, line).rstrip().removesuffix(";"))
    return " ".join(tokens).replace("'", '"')


def _pair_unchanged(block: Spans, old: dict[int, str], new: dict[int, str], alignment: Alignment) -> None:
    """Lines whose code stayed as it was, in the same order."""
    olds = [line for line in block.old if old[line]]
    news = [line for line in block.new if new[line]]
    if _is_only_rewrapped([old[line] for line in olds], [new[line] for line in news]):
        alignment.heirs |= _in_proportion(olds, news)
        alignment.acts |= dict.fromkeys(news, Act.RESTYLED)
        return
    waiting = defaultdict(list)
    for line in reversed(news):
        waiting[new[line]].append(line)
    latest = -1
    for line in olds:
        if waiting[old[line]]:
            heir = alignment.heirs[line] = waiting[old[line]].pop()
            alignment.acts[heir] = Act.RESTYLED if heir > latest else Act.MOVED
            latest = max(latest, heir)


def _is_only_rewrapped(olds: list[str], news: list[str]) -> bool:
    """A formatter adds a last comma when it spreads a list over lines. Otherwise that comma may make a tuple."""
    old, new = " ".join(olds), " ".join(news)
    if len(olds) != len(news):
        old, new = _TRAILING_COMMA.sub("", old), _TRAILING_COMMA.sub("", new)
    return bool(old) and old == new


def _pair_moved(old: dict[int, str], new: dict[int, str], alignment: Alignment) -> None:
    written = {code: line for line, code in new.items() if alignment.acts[line] is Act.WROTE}
    for line, code in old.items():
        if line not in alignment.heirs and len(code) >= _SHORTEST_MOVED_LINE and code in written:
            heir = alignment.heirs[line] = written.pop(code)
            alignment.acts[heir] = Act.MOVED


def _note_new_depths(old: dict[int, str], new: dict[int, str], alignment: Alignment) -> None:
    """In Python, a line with other indentation may belong to another block."""
    for line, heir in alignment.heirs.items():
        if old[line] != new[heir] and old[line].lstrip() == new[heir].lstrip():
            alignment.acts[heir] = Act.MOVED


def _pair_rewritten(olds: list[int], news: list[int], old: dict[int, str], new: dict[int, str]) -> dict[int, int]:
    """For each old line, the new one that is most like it, if any is."""
    if not news:
        return {}
    if len(olds) == len(news) or len(olds) * len(news) > _MAX_PAIRS:
        return _in_proportion(olds, news)
    new_tokens = {line: set(new[line].split()) for line in news}
    heirs = {}
    for line in olds:
        tokens = set(old[line].split())
        likeness = {heir: len(tokens & other) / len(tokens | other) for heir, other in new_tokens.items()}
        best = max(likeness, key=likeness.__getitem__)
        if likeness[best] >= _LEAST_LIKENESS:
            heirs[line] = best
    return heirs


def _in_proportion(olds: list[int], news: list[int]) -> dict[int, int]:
    return {line: news[index * len(news) // len(olds)] for index, line in enumerate(olds)}
