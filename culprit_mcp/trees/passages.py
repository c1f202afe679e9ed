"""A change as passages of words, what has become of each in a later text, and how to take it out there."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate
from typing import Literal, NamedTuple

from culprit_mcp.trees.words import Match, Text, essential

# A passage stands as the change left it, or is gone because the old words are back, or holds these other words.
Fate = Literal["standing", "gone"] | tuple[bytes, ...]
MAX_PASSAGES, _MAX_WORDS = 60, 1500
_FURTHEST_NEIGHBOUR, _LONGEST_COMMENT = 3, 20  # In words.
_BEGINS_A_COMMENT = (b"#", b"/")
# A name in quotes, or after a dot, is not the variable that was renamed.
_VARIABLE = re.compile(rb"(?<![\w'\".])\w+")


class Patch(NamedTuple):
    """Other bytes for a stretch of a file."""

    start: int
    end: int
    content: bytes


class Swap(NamedTuple):
    """Words that a change replaced, and those that it wrote for them. Either may be none."""

    old: range
    new: range


@dataclass(frozen=True)
class Passage:
    """Adjacent lines that a change wrote or removed."""

    old: Text
    new: Text
    old_lines: bytes
    new_lines: bytes
    whole: Swap

    @cached_property
    def swaps(self) -> list[Swap]:
        old, new = self.whole
        matcher = SequenceMatcher(None, self.old.at(old), self.new.at(new), autojunk=False)
        changed = (opcode[1:] for opcode in matcher.get_opcodes() if opcode[0] != "equal")
        return [Swap(old[start:end], new[new_start:new_end]) for start, end, new_start, new_end in changed]

    @cached_property
    def swaps_of_code(self) -> list[Swap]:
        """Without those in a comment at the end of a line, which do no harm if they stay."""
        return [
            swap
            for swap in self.swaps
            if not (self.old.is_in_a_comment(swap.old) and self.new.is_in_a_comment(swap.new))
        ]

    def fates(self, match: Match) -> tuple[Fate, ...]:
        return tuple(self._fate(swap, match) for swap in self.swaps_of_code)

    def undoing(self, match: Match) -> list[Patch] | None:
        """What takes it out of the later text. None if later work changed the same words."""
        if not (self.whole.old or self.whole.new):  # Blank lines.
            return []
        # Words keep the layout that the lines have now, but only whole lines bring line breaks back as they were.
        if self.old_lines.count(b"\n") == self.new_lines.count(b"\n") == 1:
            return self._by_words(match) or self._by_lines(match) or self._if_gone(match)
        return self._by_lines(match) or self._by_words(match) or self._if_gone(match)

    def _if_gone(self, match: Match) -> list[Patch] | None:
        return [] if self.swaps and set(self.fates(match)) <= {"gone"} else None

    def _by_words(self, match: Match) -> list[Patch] | None:
        if not self.swaps or self._changes_indentation():
            return None
        patches = []
        for swap, fate in zip(self.swaps_of_code, self.fates(match), strict=True):
            if fate == "gone":
                continue
            if fate != "standing":
                return None
            if not (patch := self._replacement(swap, match) if swap.new else self._insertion(swap, match)):
                return None
            patches.append(patch)
        return patches

    def _fate(self, swap: Swap, match: Match) -> Fate:
        if swap.new and self._place(swap.new, match):
            return "standing"
        left, right = _neighbours(swap.new, match)
        old = [match.renamed.get(word, word) for word in self.old.at(swap.old)]
        if not swap.new and (place := right if left is None else left) is not None:
            # Words that were removed may be back a little to either side, since code repeats itself.
            reach = 2 * len(old) + _FURTHEST_NEIGHBOUR
            then = [match.renamed.get(word, word) for word in self.new.near(swap.new.start, reach)]
            if _count(old, match.text.near(place, reach)) > _count(old, then):
                return "gone"
            if left is None or right is None:
                return "standing"
        if left is None or right is None:
            return ()
        between = match.text.at(range(left + 1, right))
        if swap.new and (_count(old, between) if old else not essential(between)):
            return "gone"
        if not swap.new and (not essential(between) or between[0] in _BEGINS_A_COMMENT):
            return "standing"
        return tuple(between)

    def _place(self, words: range, match: Match) -> range | None:
        """Where these words of the change are, if nothing but a formatter has been between them."""
        places = [match.places[word] for word in words if word in match.places]
        if not places:
            return None
        place = range(places[0], places[-1] + 1)
        written = [match.renamed.get(word, word) for word in self.new.at(words)]
        has_a_neighbour = _neighbours(words, match, place) != (None, None) or len(words) > _FURTHEST_NEIGHBOUR
        return place if has_a_neighbour and essential(match.text.at(place)) == essential(written) else None

    def _by_lines(self, match: Match) -> list[Patch] | None:
        words, text = self.whole.new, match.text
        place = self._place(words, match) if words else None
        if not place or not text.begins_a_line(place.start) or not text.ends_a_line(place[-1]):
            return None
        if _depth(text.at(place)) != _depth(self.new.at(words)):
            return None
        start, end = text.line_start(place.start), text.line_end(place[-1])
        if self.swaps:
            if "gone" in self.fates(match):  # It changed only a bracket or a comma, and that is back.
                return None
        elif text.content[start:end].strip(b"\r\n") != self.new_lines.strip(b"\r\n"):  # It changed only white space.
            return None
        lines = _reindented(self.old_lines, self.new.indentation(words.start), text.indentation(place.start))
        return [Patch(start, end, _with_names(lines, match))]

    def _replacement(self, swap: Swap, match: Match) -> Patch | None:
        text, place = match.text, self._place(swap.new, match)
        if not place or _depth(text.at(place)) != _depth(self.new.at(swap.new)):
            return None
        start, end = text.starts[place.start], text.ends[place[-1]]
        if not swap.old:
            rest = text.content[end : text.line_end(place[-1])]
            spaces = len(rest) - len(rest.lstrip(b" \t")) if text.begins_a_line(place.start) else 0
            return Patch(start, end + spaces, b"")
        words = _with_names(self.old.content[self.old.starts[swap.old.start] : self.old.ends[swap.old[-1]]], match)
        return Patch(start, end, _set_apart(words, text.content, start, end))

    def _insertion(self, swap: Swap, match: Match) -> Patch | None:
        old, text, (first, last) = self.old, match.text, (swap.old.start, swap.old[-1])
        left, right = (match.places.get(word) for word in (swap.new.start - 1, swap.new.start))
        if old.begins_a_line(first) and old.ends_a_line(last):
            lines = _with_names(old.content[old.line_start(first) : old.line_end(last)], match)
            if left is not None:
                at, depths = text.line_end(left), (self.new.indentation(swap.new.start - 1), text.indentation(left))
                is_wrapped = right is not None and text.line_start(right) < at
                if not is_wrapped and (text.begins_a_line(left) == self.new.begins_a_line(swap.new.start - 1)):
                    return Patch(at, at, _reindented(lines, *depths))
            if right is not None and text.begins_a_line(right):
                depths = self.new.indentation(swap.new.start), text.indentation(right)
                return Patch(text.line_start(right), text.line_start(right), _reindented(lines, *depths))
        if left is not None and not old.begins_a_line(first):
            at, words = text.ends[left], old.content[old.ends[first - 1] : old.ends[last]]
        elif right is not None and last + 1 < len(old.words):
            at, words = text.starts[right], old.content[old.starts[first] : old.starts[last + 1]]
        else:
            return None
        return Patch(at, at, _set_apart(_with_names(words, match), text.content, at, at))

    def _changes_indentation(self) -> bool:
        """Words alone cannot undo that."""
        old, new = self.whole
        return any(
            self.old.indentation(before) != self.new.indentation(after)
            for before, after in zip(
                (word for word in old if not any(word in swap.old for swap in self.swaps)),
                (word for word in new if not any(word in swap.new for swap in self.swaps)),
                strict=True,
            )
            if self.old.begins_a_line(before) and self.new.begins_a_line(after)
        )


def passages_of(old: Text, new: Text) -> list[Passage] | None:
    """None for a change that is too large to follow word by word."""
    old_lines, new_lines = (text.content.splitlines(keepends=True) for text in (old, new))
    old_at, new_at = ([0, *accumulate(map(len, lines))] for lines in (old_lines, new_lines))
    passages: list[Passage] = []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old_lines, new_lines).get_opcodes():
        if kind == "equal":
            continue
        whole = Swap(
            old.words_between(old_at[start], old_at[end]), new.words_between(new_at[new_start], new_at[new_end])
        )
        if len(passages) == MAX_PASSAGES or max(map(len, whole)) > _MAX_WORDS:
            return None
        lines = b"".join(old_lines[start:end]), b"".join(new_lines[new_start:new_end])
        passages.append(Passage(old, new, *lines, whole))
    return passages


def _neighbours(words: range, match: Match, place: range | None = None) -> tuple[int | None, int | None]:
    """Where the nearest words before and after these are now. With `place`, only if they are still close to it."""
    before = (words.start - step for step in range(1, _FURTHEST_NEIGHBOUR + 1))
    after = (words.stop + step for step in range(_FURTHEST_NEIGHBOUR))
    left, right = (next((match.places[w] for w in side if w in match.places), None) for side in (before, after))
    if place and left is not None and place.start - left > _LONGEST_COMMENT:
        left = None
    if place and right is not None and right - place[-1] > _LONGEST_COMMENT:
        right = None
    return left, right


def _count(phrase: list[bytes], words: list[bytes]) -> int:
    if essential(phrase):
        words, phrase = essential(words), essential(phrase)
    return sum(words[start : start + len(phrase)] == phrase for start in range(len(words)))


def _depth(words: list[bytes]) -> int:
    return words.count(b"(") - words.count(b")")


def _with_names(content: bytes, match: Match) -> bytes:
    return _VARIABLE.sub(lambda word: match.renamed.get(word[0], word[0]), content)


def _reindented(lines: bytes, then: bytes, now: bytes) -> bytes:
    return re.sub(rb"(?m)^" + re.escape(then) + rb"(?=[ \t]*\S)", now, lines)


def _set_apart(words: bytes, content: bytes, start: int, end: int) -> bytes:
    """With a space wherever they would run into the word beside them."""
    before = b" " if re.fullmatch(rb"\w\w", content[start - 1 : start] + words[:1]) else b""
    after = b" " if re.fullmatch(rb"\w\w", words[-1:] + content[end : end + 1]) else b""
    return before + words + after
