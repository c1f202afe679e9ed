"""A change as passages of words, and what has become of each in a later text."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import Literal, NamedTuple

from culprit_mcp.trees.words import FileWords, PassageMatch, essential
from shadow.layout import BEGINS_A_COMMENT

# What a change wrote is still "standing", or is "gone" because the old words are back. Otherwise its fate is the
# words that stand in its place, which are none if the place cannot be told.
Fate = Literal["standing", "gone"] | tuple[bytes, ...]

# Comparing words takes quadratic time, so a change beyond either limit is not followed.
_MAX_PASSAGES = 60
MAX_WORDS = 1500
_FURTHEST_NEIGHBOUR = 3  # How many words to each side may show where a swap is.
_LONGEST_COMMENT = 20  # In words. One may have come between a swap and its neighbour.


class Swap(NamedTuple):
    """Words that a change replaced, and those that it wrote for them. Either may be none."""

    old: range
    new: range


@dataclass(frozen=True)
class Passage:
    """Adjacent lines that a change wrote or removed."""

    old: FileWords  # The whole file, before the change and after it.
    new: FileWords
    whole: Swap  # All the words of those lines.

    @cached_property
    def swaps(self) -> list[Swap]:
        """The words within the lines that really differ."""
        old, new = self.whole
        matcher = SequenceMatcher(None, self.old.at(old), self.new.at(new), autojunk=False)
        return [
            Swap(old[start:end], new[new_start:new_end])
            for kind, start, end, new_start, new_end in matcher.get_opcodes()
            if kind != "equal"
        ]

    @cached_property
    def swaps_of_code(self) -> list[Swap]:
        """Without those in a comment at the end of a line, which do no harm if they stay."""
        return [
            swap
            for swap in self.swaps
            if not (self.old.is_in_a_comment(swap.old) and self.new.is_in_a_comment(swap.new))
        ]

    def fates(self, match: PassageMatch) -> tuple[Fate, ...]:
        """What has become of each of `swaps_of_code`."""
        return tuple(self._fate(swap, match) for swap in self.swaps_of_code)

    def _place_of(self, words: range, match: PassageMatch) -> range | None:
        """Where these new words are in the later text, if nothing but a formatter has come between them."""
        places = [match.places[word] for word in words if word in match.places]
        if not places:
            return None
        place = range(places[0], places[-1] + 1)
        # A few words could be found anywhere, so they count only beside one of their old neighbours.
        if len(words) <= _FURTHEST_NEIGHBOUR and not _is_near_a_neighbour(words, place, match):
            return None
        if essential(match.text.at(place)) != essential(match.with_new_names(self.new.at(words))):
            return None
        return place

    def _fate(self, swap: Swap, match: PassageMatch) -> Fate:
        if swap.new:
            return self._fate_of_writing(swap, match)
        return self._fate_of_removal(swap, match)

    def _fate_of_writing(self, swap: Swap, match: PassageMatch) -> Fate:
        if self._place_of(swap.new, match):
            return "standing"
        left, right = _neighbours(swap.new, match)
        if left is None or right is None:
            return ()
        between = match.text.at(range(left + 1, right))
        old = match.with_new_names(self.old.at(swap.old))
        if old and _count(old, between):
            return "gone"
        if not old and not essential(between):
            return "gone"
        return tuple(between)

    def _fate_of_removal(self, swap: Swap, match: PassageMatch) -> Fate:
        left, right = _neighbours(swap.new, match)
        place = right if left is None else left
        if place is None:
            return ()
        # The removed words may be back a little to either side, since code repeats itself.
        old = match.with_new_names(self.old.at(swap.old))
        reach = 2 * len(old) + _FURTHEST_NEIGHBOUR
        nearby_then = match.with_new_names(self.new.near(swap.new.start, reach))
        nearby_now = match.text.near(place, reach)
        if _count(old, nearby_now) > _count(old, nearby_then):
            return "gone"
        if left is None or right is None:
            return "standing"
        between = match.text.at(range(left + 1, right))
        if not essential(between) or between[0] in BEGINS_A_COMMENT:
            return "standing"
        return tuple(between)


def passages_of(old: FileWords, new: FileWords) -> list[Passage] | None:
    """None for a change that is too large to follow word by word."""
    passages: list[Passage] = []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old.lines, new.lines).get_opcodes():
        if kind == "equal":
            continue
        old_words = old.words_of(range(start, end))
        new_words = new.words_of(range(new_start, new_end))
        if len(passages) == _MAX_PASSAGES or max(len(old_words), len(new_words)) > MAX_WORDS:
            return None
        passages.append(Passage(old, new, Swap(old_words, new_words)))
    return passages


def _neighbours(words: range, match: PassageMatch) -> tuple[int | None, int | None]:
    """Where the nearest words before and after these are in the later text."""
    before = range(words.start - _FURTHEST_NEIGHBOUR, words.start)
    after = range(words.stop, words.stop + _FURTHEST_NEIGHBOUR)
    return _first_place(reversed(before), match), _first_place(after, match)


def _first_place(words: Iterable[int], match: PassageMatch) -> int | None:
    for word in words:
        if word in match.places:
            return match.places[word]
    return None


def _is_near_a_neighbour(words: range, place: range, match: PassageMatch) -> bool:
    left, right = _neighbours(words, match)
    if left is not None and place.start - left <= _LONGEST_COMMENT:
        return True
    return right is not None and right - place[-1] <= _LONGEST_COMMENT


def _count(phrase: list[bytes], words: list[bytes]) -> int:
    """How often `phrase` occurs. A formatter's signs are ignored, unless it has nothing else."""
    if essential(phrase):
        words = essential(words)
        phrase = essential(phrase)
    return sum(1 for start in range(len(words)) if words[start : start + len(phrase)] == phrase)
