"""Pairs added lines with removed ones that hold the same code, however it is laid out."""

from collections import defaultdict
from itertools import accumulate
from posixpath import splitext
from typing import NamedTuple

from shadow.blame.patches import Stretch
from shadow.layout import optional_signs, words_in

# In these languages no formatter changes a quote or a semicolon, and an edit that does so changes the meaning.
_EXACT = frozenset(
    [
        ".c",
        ".h",
        ".cc",
        ".cpp",
        ".hpp",
        ".rs",
        ".go",
        ".java",
        ".kt",
        ".cs",
        ".php",
        ".sql",
        ".sh",
        ".bash",
        ".zsh",
        ".json",
    ]
)
_MAX_CANDIDATES = 30  # Removed lines that are tried for an added one: the nearest that begin with the same word.


class Group(NamedTuple):
    """New lines that hold the same words as some old ones. Both are places in a stretch's `lines`."""

    new: range
    old: range


class Run(NamedTuple):
    """Groups that follow each other on both sides."""

    groups: list[Group]  # Those with a removed line.
    end: int  # In the new stretch.
    size: int  # In characters of code.
    lines: int  # Of code, among the added ones.
    has_context: bool  # The code beside it is the same too.


class Matcher:
    """Finds runs in one removed stretch. A removed line is paired only once."""

    def __init__(self, old: Stretch) -> None:
        self.old = old
        self._keys = keys_of(old)
        self._free = set(old.changed)
        self._expected = 0  # Where the last run ended.
        self._by_first_word: defaultdict[bytes, list[int]] = defaultdict(list)
        for index, key in enumerate(self._keys):
            self._by_first_word[_first_word(key)].append(index)

    def longest_run(self, new: Stretch, start: int) -> Run | None:
        key = keys_of(new)[start]
        alike = [
            index
            for index in self._by_first_word.get(_first_word(key), [])
            if key.startswith(self._keys[index]) or self._keys[index].startswith(key)
        ]
        alike.sort(key=lambda index: abs(index - self._expected))
        runs = [self._run(new, start, index) for index in alike[: _MAX_CANDIDATES if key else 1]]
        return max((run for run in runs if run.groups), key=lambda run: run.size, default=None)

    def take(self, run: Run, new: Stretch) -> dict[int, list[int]]:
        """For each new line of the run, the old lines that held its words."""
        sources: dict[int, list[int]] = {}
        for group in run.groups:
            self._free.difference_update(group.old)
            self._expected = group.old.stop
            sources |= _overlaps(group, keys_of(new), self._keys)
        return sources

    def _run(self, new: Stretch, at: int, old_at: int) -> Run:
        keys, old_keys = keys_of(new), self._keys
        groups = []
        size = lines = 0
        has_context = False
        while at < len(keys) and old_at < len(old_keys):
            if keys[at] and not old_keys[old_at]:
                old_at += 1
                continue
            if old_keys[old_at] and not keys[at]:
                at += 1
                continue
            group = _group_at(new, at, self.old, old_at)
            if not group:
                break
            is_added = not new.changed.isdisjoint(group.new)
            is_removed = not self._free.isdisjoint(group.old)
            if is_added and is_removed:
                groups.append(group)
                size += sum(len(keys[line].replace(b" ", b"")) for line in group.new)
                lines += sum(bool(keys[line]) for line in group.new)
            elif keys[at] and (is_added or not self.old.changed.isdisjoint(group.old)):
                break  # A copy of a line that stays, or that is paired already.
            elif keys[at]:
                has_context = True
            at, old_at = group.new.stop, group.old.stop
        return Run(groups, groups[-1].new.stop if groups else at, size, lines, has_context)


def keys_of(stretch: Stretch) -> list[bytes]:
    """Each line's needed words, with a space after each."""
    if stretch.keys is None:
        text = b"\n".join(stretch.lines)
        words = words_in(text)
        optional = optional_signs(text, words)
        is_exact = splitext(stretch.path)[1] in _EXACT
        ends = list(accumulate(len(line) + 1 for line in stretch.lines))
        keys: list[list[bytes]] = [[] for _ in stretch.lines]
        line = 0
        for index, word in enumerate(words):
            while word.start() >= ends[line]:
                line += 1
            if is_exact and word[0] in (b'"', b";"):
                keys[line].append(text[word.start() : word.end()] + b" ")
            elif index not in optional:
                keys[line].append(word[0] + b" ")
        stretch.keys = [b"".join(key) for key in keys]
    return stretch.keys


def _first_word(key: bytes) -> bytes:
    return key.partition(b" ")[0]


def _group_at(new: Stretch, at: int, old: Stretch, old_at: int) -> Group | None:
    """The fewest lines from there on that hold the same words."""
    keys, old_keys = keys_of(new), keys_of(old)
    words, old_words = keys[at], old_keys[old_at]
    end, old_end = at + 1, old_at + 1
    while words != old_words:
        if old_words.startswith(words) and end < len(keys):
            words += keys[end]
            end += 1
        elif words.startswith(old_words) and old_end < len(old_keys):
            old_words += old_keys[old_end]
            old_end += 1
        else:
            return None
    while words and end < len(keys) and not keys[end] and new.lines[end].strip():  # A formatter's closing bracket.
        end += 1
    return Group(range(at, end), range(old_at, old_end))


def _overlaps(group: Group, keys: list[bytes], old_keys: list[bytes]) -> dict[int, list[int]]:
    old_ends = list(accumulate(len(old_keys[line]) for line in group.old))
    sources = {}
    start = 0
    for line in group.new:
        end = start + len(keys[line])
        sharing = [
            old_line
            for old_line, old_end in zip(group.old, old_ends, strict=True)
            if old_end > start and old_end - len(old_keys[old_line]) < end
        ]
        sources[line] = sharing or [group.old[-1]]
        start = end
    return sources
