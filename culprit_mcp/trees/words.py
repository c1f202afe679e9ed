"""Finds a passage of code again in a later text, by its words, whatever formatters, renames and moves did to it.

Short phrases in and around the passage vote for how far it has moved. At each of the best places, the words around
the passage are aligned with those that stand there, allowing for renamed names. The closest alignment wins.

A word is known by its index in the file, so a `range` here is a stretch of words.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate, pairwise

from shadow.layout import optional_signs, words_in

# A comment that follows code. `//` must come after two spaces or a semicolon, since it can be division.
# Quotes before it must be closed.
_COMMENT = re.compile(rb"""[ \t]*+(?:[^'"#]|"[^"]*"|'[^']*')+?(?:(?<= )(?=#)|(?<=  |; )(?=//))((?:#|//) )""")
LINE = re.compile(rb"[^\n]*\n|[^\n]+")  # As git counts them: `splitlines` would break at a lone \r too.
_ADDED_BY_FORMATTERS = {b",", b";", b"(", b")"}

# The context that is compared. Code belongs more to what stands above it than to what follows.
_WORDS_BEFORE = 50
_WORDS_AFTER = 25
_NEARNESS = 10  # A word this far from the passage counts half.
_DRIFT = 60  # How many words may have come or gone within the context.
_PHRASE = 3  # So many words in a row vote for a place.
_COMMONEST_PHRASE = 50  # One that occurs more often says nothing.
_PLACES_COMPARED = 3  # Each costs an alignment, which is the slow step.
_LARGEST_FILE = 300_000  # Bytes. Comparing words is slow.

SURELY_THERE = 0.97  # From this likeness on, no other file is looked at.
RECOGNISABLE = 0.4  # Below this one, the passage is taken to be lost.


class FileWords:
    """A file as words and signs. White space is left out, and both kinds of quote are one."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        found = words_in(content)
        self.optional = optional_signs(content, found)
        self.words = [match[0] for match in found]
        # Of each word, its offsets in `content`.
        self.starts = [match.start() for match in found]
        self.ends = [match.end() for match in found]

    def words_between(self, start: int, end: int) -> range:
        """The words that begin between two offsets."""
        return range(bisect_left(self.starts, start), bisect_left(self.starts, end))

    def at(self, words: range) -> list[bytes]:
        return self.words[words.start : words.stop]

    def needed(self, words: range) -> list[bytes]:
        """Without the signs that mean nothing where they stand."""
        return [self.words[word] for word in words if word not in self.optional]

    def beside(self, word: int, step: int) -> int | None:
        """The next needed word to the left (-1) or to the right (1)."""
        word += step
        while word in self.optional:
            word += step
        return word if 0 <= word < len(self.words) else None

    def written(self, words: range) -> bytes:
        return self.content[self.starts[words.start] : self.ends[words[-1]]] if words else b""

    def words_of(self, lines: range) -> range:
        return self.words_between(self.offsets[lines.start], self.offsets[lines.stop])

    def text_of(self, lines: range) -> bytes:
        return self.content[self.offsets[lines.start] : self.offsets[lines.stop]]

    def line_of(self, word: int) -> int:
        return bisect_right(self.offsets, self.starts[word]) - 1

    def near(self, word: int, reach: int) -> list[bytes]:
        return self.words[max(word - reach, 0) : word + reach]

    def excerpt(self, words: range) -> bytes:
        """These words as they are written, with a few on either side."""
        if not self.words:
            return self.content
        first = max(words.start - _NEARNESS, 0)
        last = min(words.stop + _NEARNESS, len(self.words)) - 1
        return self.content[self.starts[first] : self.ends[last]]

    def line_start(self, word: int) -> int:
        return self.content.rfind(b"\n", 0, self.starts[word]) + 1

    def line_end(self, word: int) -> int:
        """The offset past the line break."""
        line_break = self.content.find(b"\n", self.ends[word])
        return len(self.content) if line_break < 0 else line_break + 1

    def begins_a_line(self, word: int) -> bool:
        return word == 0 or self.ends[word - 1] < self.line_start(word)

    def ends_a_line(self, word: int) -> bool:
        return word + 1 == len(self.words) or self.begins_a_line(word + 1)

    def is_in_a_comment(self, words: range) -> bool:
        """Whether all of `words` lie in one comment that follows code on its line. True if there are none."""
        if not words:
            return True
        line_end = self.line_end(words.start)
        comment = _COMMENT.match(self.content, self.line_start(words.start), line_end)
        if not comment:
            return False
        return comment.start(1) <= self.starts[words.start] and self.ends[words[-1]] <= line_end

    def indentation(self, word: int) -> bytes:
        return indentation_of(self.content[self.line_start(word) : self.ends[word]])

    @cached_property
    def lines(self) -> list[bytes]:
        return LINE.findall(self.content)

    @cached_property
    def offsets(self) -> list[int]:
        """Of each line, and of the end."""
        return [0, *accumulate(map(len, self.lines))]

    @cached_property
    def indentation_step(self) -> bytes:
        """What most often sets a line in from the one above."""
        indentations = [
            indentation_of(line) for line in self.lines if line.strip()[:1] not in b"*"
        ]  # Nor a /* comment.
        steps = Counter(below[len(above) :] for above, below in pairwise(indentations) if len(below) > len(above))
        return steps.most_common(1)[0][0] if steps else b""

    @cached_property
    def phrases(self) -> dict[tuple[bytes, ...], list[int]]:
        """For each phrase, the words at which it begins."""
        places = defaultdict(list)
        for index in range(len(self.words) - _PHRASE + 1):
            places[tuple(self.words[index : index + _PHRASE])].append(index)
        return places


@dataclass(frozen=True)
class PassageMatch:
    """Where the words of a passage, and those around it, are in a later text."""

    text: FileWords  # The later text.
    places: dict[int, int]  # From a word of the earlier text to the same word in this one.
    renamed: dict[bytes, bytes]
    likeness: float  # From 0 to 1. The words nearest to the passage count most.

    def excerpt(self, passage: range) -> bytes:
        """What now stands where the passage did."""
        nearby = range(passage.start - _NEARNESS, passage.stop + _NEARNESS)
        places = [place for word, place in self.places.items() if word in nearby]
        if not places:
            return self.text.content
        return self.text.excerpt(range(min(places), max(places) + 1))

    def counterpart(self, word: int) -> int | None:
        """Where a word is, or else the one word that has taken its place."""
        if word in self.places:
            return self.places[word]
        for step in (-1, 1):
            neighbour = self.places.get(word + step)
            if neighbour is None or not 0 <= (place := neighbour - step) < len(self.text.words):
                continue
            is_last = self.text.ends_a_line(place) if step < 0 else self.text.begins_a_line(place)
            is_in_its_line = self.text.line_of(place) == self.text.line_of(neighbour)
            is_new = place not in self.places.values()
            if is_new and is_in_its_line and (is_last or self.places.get(word - step) == place - step):
                return place
        return None

    def with_new_names(self, words: list[bytes]) -> list[bytes]:
        return [self.renamed.get(word, word) for word in words]


def can_be_followed(content: bytes) -> bool:
    return len(content) <= _LARGEST_FILE and b"\0" not in content


def indentation_of(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def essential(words: list[bytes]) -> list[bytes]:
    """Without the signs that a formatter may add or remove."""
    return [word for word in words if word not in _ADDED_BY_FORMATTERS]


def find_passage(earlier: FileWords, passage: range, later: FileWords) -> PassageMatch:
    context = range(max(passage.start - _WORDS_BEFORE, 0), min(passage.stop + _WORDS_AFTER, len(earlier.words)))
    weights = {word: 1 / (_NEARNESS + _distance(word, passage)) for word in context}
    matches = []
    for shift in _likely_shifts(earlier, weights, later):
        window = range(max(context.start + shift - _DRIFT, 0), max(context.stop + shift + _DRIFT, 0))
        renamed = _renames(earlier, context, passage, later.at(window))
        words = [renamed.get(word, word) for word in earlier.at(context)]
        places = _align(words, context.start, later.at(window), window.start)
        likeness = sum(weights[word] for word in places if _has_a_neighbour(places, word)) / sum(weights.values())
        if _is_a_look_alike(earlier, passage, later, places):
            likeness /= 2
        matches.append(PassageMatch(later, places, renamed, likeness))
    if not matches:
        return PassageMatch(later, {}, {}, 0)
    return max(matches, key=lambda match: match.likeness)


def _distance(word: int, passage: range) -> int:
    """How many words lie between the two."""
    return max(passage.start - 1 - word, word - passage.stop, 0)


def _likely_shifts(earlier: FileWords, weights: dict[int, float], later: FileWords) -> list[int]:
    """By how many words the passage may have moved. There are several where the file has look-alikes."""
    votes: defaultdict[int, float] = defaultdict(float)
    for word, weight in weights.items():
        places = later.phrases.get(tuple(earlier.words[word : word + _PHRASE]), [])
        if len(places) <= _COMMONEST_PHRASE:
            for place in places:
                votes[place - word] += weight / len(places)
    shifts: list[int] = []
    for shift in sorted(votes, key=lambda shift: votes[shift], reverse=True):
        if all(abs(shift - other) > _DRIFT / 2 for other in shifts):  # Otherwise it is the same place again.
            shifts.append(shift)
        if len(shifts) == _PLACES_COMPARED:
            break
    return shifts


def _align(words: list[bytes], start: int, later_words: list[bytes], later_start: int) -> dict[int, int]:
    """For each of `words` that is among `later_words` too, its index in each text."""
    places = {}
    for block in SequenceMatcher(None, words, later_words, autojunk=False).get_matching_blocks():
        for offset in range(block.size):
            places[start + block.a + offset] = later_start + block.b + offset
    return places


def _has_a_neighbour(places: dict[int, int], word: int) -> bool:
    """Whether it is still beside a word that it was beside. A word by itself is found anywhere."""
    return places.get(word - 1) == places[word] - 1 or places.get(word + 1) == places[word] + 1


def _is_a_look_alike(earlier: FileWords, passage: range, later: FileWords, places: dict[int, int]) -> bool:
    """Whether the earlier text already had what was found, but not where the passage is."""
    found = [places[word] for word in range(passage.start - _NEARNESS, passage.stop + _PHRASE) if word in places]
    if not found:
        return False
    words = later.at(range(found[0], found[-1] + 1))
    starts = earlier.phrases.get(tuple(words[:_PHRASE]), [])
    copies = [start for start in starts if earlier.words[start : start + len(words)] == words]
    if not copies:
        return False
    return not any(start <= passage.start <= start + len(words) for start in copies)


def _renames(earlier: FileWords, context: range, passage: range, later_words: list[bytes]) -> dict[bytes, bytes]:
    """The names for which a new one stands now. One that was swapped only in the passage is a change, and no rename."""
    words = earlier.at(context)
    known = set(earlier.words)
    renamed = {}
    # The commonest come last, and so win where one name was swapped for several.
    for (old, new), places in sorted(_swaps(words, context, later_words).items(), key=lambda item: len(item[1])):
        is_all_over = later_words.count(new) > 1 or any(place not in passage for place in places)
        is_new = new not in known or (new not in words and len(set(places)) > 1)
        is_a_member = all(earlier.words[place - 1] == b"." for place in places)  # Then another member is likelier.
        if _is_a_name(old) and _is_a_name(new) and is_new and is_all_over and not is_a_member:
            renamed[old] = new
    return renamed


def _swaps(words: list[bytes], context: range, later_words: list[bytes]) -> dict[tuple[bytes, bytes], list[int]]:
    """For each pair of a word and the one that replaced it, where in `context` that happened."""
    swaps = defaultdict(list)
    matcher = SequenceMatcher(None, words, later_words, autojunk=False)
    for kind, start, end, later_start, later_end in matcher.get_opcodes():
        if kind != "replace":
            continue
        # The two stretches may differ in length, so they are paired from their starts, and by their last words.
        pairs = [*zip(range(start, end), range(later_start, later_end), strict=False), (end - 1, later_end - 1)]
        for index, later_index in pairs:
            swaps[words[index], later_words[later_index]].append(context[index])
    return swaps


def _is_a_name(word: bytes) -> bool:
    return word[:1].isalpha() or word[:1] == b"_"
