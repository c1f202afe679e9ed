"""Finds a passage of code again in a later text, by its words, whatever formatters, renames and moves did to it."""

import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

_WORD = re.compile(rb"[\w\x80-\xff]+|[^\w\s]")
# After two spaces or a semicolon, since `//` can be division. Quotes before it must be closed.
_COMMENT = re.compile(rb"""[ \t]*+(?:[^'"#]|"[^"]*"|'[^']*')+?(?:(?<= )(?=#)|(?<=  |; )(?=//))((?:#|//) )""")
_ADDED_BY_FORMATTERS = {b",", b";", b"(", b")"}
# Code belongs more to what stands above it than to what follows, so more of that is compared.
_WORDS_BEFORE, _WORDS_AFTER = 50, 25
_NEARNESS = 10  # A word this far from the passage counts half.
_PLACES_COMPARED = 3
_PHRASE = 3  # So many words in a row vote for a place.
_COMMONEST_PHRASE = 50  # One that occurs more often says nothing.
_DRIFT = 60  # How many words may have come or gone within the passage's surroundings.


class Text:
    """A file as words and signs. White space is left out, and both kinds of quote are one."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        found = list(_WORD.finditer(content.replace(b"'", b'"')))
        self.words = [match[0] for match in found]
        self.starts, self.ends = [match.start() for match in found], [match.end() for match in found]

    def words_between(self, start: int, end: int) -> range:
        return range(bisect_left(self.starts, start), bisect_left(self.starts, end))

    def at(self, words: range) -> list[bytes]:
        return self.words[words.start : words.stop]

    def near(self, word: int, reach: int) -> list[bytes]:
        return self.words[max(word - reach, 0) : word + reach]

    def excerpt(self, words: range) -> bytes:
        """These words as they are written, with a few on either side."""
        first, last = max(words.start - _NEARNESS, 0), min(words.stop + _NEARNESS, len(self.words)) - 1
        return self.content[self.starts[first] : self.ends[last]] if self.words else self.content

    def line_start(self, word: int) -> int:
        return self.content.rfind(b"\n", 0, self.starts[word]) + 1

    def line_end(self, word: int) -> int:
        """Past the line break."""
        return self.content.find(b"\n", self.ends[word]) + 1 or len(self.content)

    def begins_a_line(self, word: int) -> bool:
        return word == 0 or self.ends[word - 1] < self.line_start(word)

    def ends_a_line(self, word: int) -> bool:
        return word + 1 == len(self.words) or self.begins_a_line(word + 1)

    def is_in_a_comment(self, words: range) -> bool:
        """One that follows code on its line. No words at all are too."""
        if not words:
            return True
        start, end = self.line_start(words.start), self.line_end(words.start)
        comment = _COMMENT.match(self.content, start, end)
        return bool(comment and comment.start(1) <= self.starts[words.start] and self.ends[words[-1]] <= end)

    def indentation(self, word: int) -> bytes:
        line = self.content[self.line_start(word) : self.ends[word]]
        return line[: len(line) - len(line.lstrip())]

    @cached_property
    def phrases(self) -> dict[tuple[bytes, ...], list[int]]:
        places = defaultdict(list)
        for index in range(len(self.words) - _PHRASE + 1):
            places[tuple(self.words[index : index + _PHRASE])].append(index)
        return places


@dataclass(frozen=True)
class Match:
    """Where the words of a passage, and those around it, are in a later text."""

    text: Text
    places: dict[int, int]
    renamed: dict[bytes, bytes]
    likeness: float  # From 0 to 1. The words nearest to the passage count most.

    def excerpt(self, passage: range) -> bytes:
        """What now stands where the passage did."""
        near = [
            place for word, place in self.places.items() if passage.start - _NEARNESS <= word < passage.stop + _NEARNESS
        ]
        return self.text.excerpt(range(min(near), max(near) + 1)) if near else self.text.content


def essential(words: list[bytes]) -> list[bytes]:
    return [word for word in words if word not in _ADDED_BY_FORMATTERS]


def find_passage(earlier: Text, passage: range, later: Text) -> Match:
    around = range(max(passage.start - _WORDS_BEFORE, 0), min(passage.stop + _WORDS_AFTER, len(earlier.words)))
    weights = {word: 1 / (_NEARNESS + max(passage.start - 1 - word, word - passage.stop, 0)) for word in around}
    matches = []
    for shift in _likely_shifts(earlier, weights, later):
        window = range(max(around.start + shift - _DRIFT, 0), max(around.stop + shift + _DRIFT, 0))
        renamed = _renames(earlier, around, passage, later.at(window))
        words = [renamed.get(word, word) for word in earlier.at(around)]
        places = {
            around.start + block.a + offset: window.start + block.b + offset
            for block in SequenceMatcher(None, words, later.at(window), autojunk=False).get_matching_blocks()
            for offset in range(block.size)
        }
        likeness = sum(weights[word] for word in places if _has_company(places, word)) / sum(weights.values())
        if _is_a_twin(earlier, passage, later, places):
            likeness /= 2
        matches.append(Match(later, places, renamed, likeness))
    return max(matches, key=lambda match: match.likeness, default=Match(later, {}, {}, 0))


def _is_a_twin(earlier: Text, passage: range, later: Text, places: dict[int, int]) -> bool:
    """Whether what was found is a look-alike that the earlier text had too, in another place."""
    found = [places[word] for word in range(passage.start - _NEARNESS, passage.stop + _PHRASE) if word in places]
    words = later.at(range(found[0], found[-1] + 1)) if found else []
    starts = earlier.phrases.get(tuple(words[:_PHRASE]), [])
    copies = [start for start in starts if earlier.words[start : start + len(words)] == words]
    return bool(copies) and not any(start <= passage.start <= start + len(words) for start in copies)


def _has_company(places: dict[int, int], word: int) -> bool:
    """A word by itself is found anywhere."""
    return any(places.get(word + step) == places[word] + step for step in (-1, 1))


def _likely_shifts(earlier: Text, weights: dict[int, float], later: Text) -> list[int]:
    """By how many words the passage may have moved. There are several where the file has look-alikes."""
    votes: defaultdict[int, float] = defaultdict(float)
    for word, weight in weights.items():
        places = later.phrases.get(tuple(earlier.words[word : word + _PHRASE]), [])
        for place in places if len(places) <= _COMMONEST_PHRASE else []:
            votes[place - word] += weight / len(places)
    shifts: list[int] = []
    for shift in sorted(votes, key=lambda shift: -votes[shift]):
        if len(shifts) < _PLACES_COMPARED and all(abs(shift - other) > _DRIFT / 2 for other in shifts):
            shifts.append(shift)
    return shifts


def _renames(earlier: Text, around: range, passage: range, later_words: list[bytes]) -> dict[bytes, bytes]:
    """Names for which a new one stands now. One that was swapped only in the passage is a change, and no rename."""
    words, known = earlier.at(around), set(earlier.words)
    swaps: defaultdict[tuple[bytes, bytes], list[int]] = defaultdict(list)
    for kind, start, end, later_start, later_end in SequenceMatcher(None, words, later_words, False).get_opcodes():
        if kind == "replace":
            for offset in range(min(end - start, later_end - later_start)):
                swaps[words[start + offset], later_words[later_start + offset]].append(around[start + offset])
            swaps[words[end - 1], later_words[later_end - 1]].append(around[end - 1])
    renamed = {}
    for (old, new), places in sorted(swaps.items(), key=lambda item: len(item[1])):
        is_all_over = later_words.count(new) > 1 or any(place not in passage for place in places)
        is_new = new not in known or (new not in words and len(set(places)) > 1)
        is_a_member = all(earlier.words[place - 1] == b"." for place in places)  # Then it is likelier another one.
        if _is_a_name(old) and _is_a_name(new) and is_new and is_all_over and not is_a_member:
            renamed[old] = new
    return renamed


def _is_a_name(word: bytes) -> bool:
    return word[:1].isalpha() or word[:1] == b"_"
