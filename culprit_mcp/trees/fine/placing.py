"""Finds where each part of a change to one file is today, in that file or another, and takes it out there."""

from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from culprit_mcp.trees.fine.style import with_line_ends_of, with_sure_renames
from culprit_mcp.trees.fine.units import Splice, Unit, blocks_of, separate_lines, spliced, units_of
from culprit_mcp.trees.fine.whole_lines import (
    are_back,
    has_dependants,
    insert_lines,
    replace_lines,
    replace_words,
    standing_place,
)
from culprit_mcp.trees.fine.within_a_line import restore_words
from culprit_mcp.trees.passages import MAX_WORDS
from culprit_mcp.trees.words import RECOGNISABLE, SURELY_THERE, FileWords, PassageMatch, find_passage

_MAX_SEARCHES = 200  # Each compares words, which takes some 10 ms.
_SOLID_RUN = 3  # So many equal lines in a row are not equal by chance.
# With no context to go by, so many words in a row are not equal by chance: within the file, and in another.
_TELLING_WORDS = 5
_TELLING_WORDS_ELSEWHERE = 8
_KEYWORDS = frozenset(b"return break continue pass raise throw else None null True true False false".split())

Placed = list[tuple[str, Splice]]  # Each with the path of its file today.


class Destination(NamedTuple):
    """A file to which code may have moved."""

    path: str
    then: FileWords  # Just after the change.
    now: FileWords


class Placer:
    """Undoes the change from `old` to `new`, in the file `path` that now reads `today`."""

    def __init__(
        self, old: FileWords, new: FileWords, path: str, today: FileWords, elsewhere: Callable[[], list[Destination]]
    ) -> None:
        self._old = old
        self._new = new
        self._path = path
        self._today = today
        self._elsewhere = elsewhere
        self._searches = 0
        runs = SequenceMatcher(None, _trimmed(new), _trimmed(today)).get_matching_blocks()
        self._runs = [(range(start, start + size), later - start) for start, later, size in runs if size]

    def splices(self) -> Placed | None:
        """None if any part really overlaps later work."""
        return _of_each(blocks_of(self._old, self._new), self._undo_block)

    def _undo_block(self, block: Unit) -> Placed | None:
        untouched = self._where_untouched(block)
        if untouched is not None:
            return untouched
        units = units_of(block)
        in_parts = _of_each(units, self._undo_unit)
        if units == [block] or not block.new_words:
            return in_parts
        for path, match in self._matches(block):
            if place := standing_place(block.new_words, self._new, match):
                # Its words are all there, so the right result is known. The parts keep more of today's layout.
                if in_parts is not None and _gives_the_old_words(block, match, place, path, in_parts):
                    return in_parts
                splices = replace_lines(block, match) or replace_words(block, match)
                return [(path, splice) for splice in splices] if splices else None
        return None if in_parts and self._would_be_torn(block, in_parts) else in_parts

    def _would_be_torn(self, block: Unit, placed: Placed) -> bool:
        """Whether later lines would stand amid old ones that the change laid out anew, as one statement may be."""
        if len(block.old_lines) in (0, 1, len(block.new_lines)):
            return False
        if any(path != self._path for path, _ in placed):
            return True
        start, end = min(splice.start for _, splice in placed), max(splice.end for _, splice in placed)
        return len(self._today.content[start:end].splitlines()) > len(block.new_lines)

    def _undo_unit(self, unit: Unit) -> Placed | None:
        if (untouched := self._where_untouched(unit)) is not None:
            return untouched
        if not unit.old_words and not unit.new_words:  # Blank lines, which later work has laid out anew.
            return []
        self._searches += 1
        if self._searches > _MAX_SEARCHES:
            return None
        is_back = False
        for path, match in self._matches(unit):
            if unit.is_one_altered_line:
                splices = restore_words(unit, match)
            elif are_back(unit, match):
                is_back = True  # Unless the lines have only moved away.
                continue
            elif unit.new_words:
                splices = replace_lines(unit, match) or replace_words(unit, match)
            else:
                splices = None if is_back else insert_lines(unit, match)
            if splices is not None:
                return [(path, splice) for splice in splices]
        if lines := separate_lines(unit):
            separately = _of_each(lines, self._undo_unit)
            if separately is not None:
                return separately
        return [] if is_back else None

    def _where_untouched(self, unit: Unit) -> Placed | None:
        """If its lines are as it wrote them, beside a line that they were beside. Removed lines need both."""
        lines, today = unit.new_lines, self._today
        for run, shift in self._runs:
            if not run.start <= lines.start <= lines.stop <= run.stop:
                continue
            above = self._new.words_of(range(run.start, lines.start))
            below = self._new.words_of(range(lines.stop, run.stop))
            has_above = bool(above) or run.start == shift == 0
            has_below = bool(below) or (run.stop == len(self._new.lines) and run.stop + shift == len(today.lines))
            is_placed = (has_above or has_below) if unit.new_words else (has_above and has_below)
            place = range(lines.start + shift, lines.stop + shift)
            if is_placed and len(self._new.words_of(run)) >= _TELLING_WORDS and not has_dependants(unit, today, place):
                old = with_line_ends_of(today, self._new, self._old.text_of(unit.old_lines))
                if old.endswith(b"\n") or not old or place.stop == len(today.lines):
                    return [(self._path, Splice(today.offsets[place.start], today.offsets[place.stop], old))]
        return None

    def _matches(self, unit: Unit) -> Iterator[tuple[str, PassageMatch]]:
        """Where it may be, the likeliest first: known by its surroundings, or else by its own words alone."""
        words = unit.new_words
        is_short = len(words) <= MAX_WORDS
        own = find_passage(self._new, words, self._today) if is_short else PassageMatch(self._today, {}, {}, 0)
        found = []
        if own.likeness >= RECOGNISABLE and not self._is_other_code(unit, own):
            found.append((self._path, own))
        if is_short and own.likeness < SURELY_THERE:
            for path, then, now in self._elsewhere():
                match = find_passage(self._new, words, now)
                if match.likeness < RECOGNISABLE:
                    continue
                was_there = match.likeness <= find_passage(self._new, words, then).likeness
                if not was_there:
                    found.append((path, match))
        found.sort(key=lambda item: item[1].likeness, reverse=True)
        # If the likeliest place is an overlap, the next is only a look-alike.
        for path, match in found[:1]:
            yield path, with_sure_renames(match, self._new, words)
        yield from self._by_words_alone(unit)

    def _by_words_alone(self, unit: Unit) -> Iterator[tuple[str, PassageMatch]]:
        """The one place to which its lines can have moved by themselves."""
        words = unit.new_words
        needed = self._new.needed(words)
        if not needed or len(_lines_reading(needed, self._new)) != 1:
            return
        is_at_the_top_level = not self._new.indentation(words.start) and len(needed) > 1
        is_long = len(needed) >= _TELLING_WORDS_ELSEWHERE
        has_a_new_name = any(word[:1].isalpha() for word in set(needed) - set(self._old.words) - _KEYWORDS)
        is_a_telling_addition = not unit.old_words and (has_a_new_name or len(needed) >= _TELLING_WORDS)
        places = []
        if is_long or is_at_the_top_level or is_a_telling_addition:
            places = [(self._path, self._today, place) for place in _lines_reading(needed, self._today)]
        if is_long and not places:
            for path, then, now in self._elsewhere():
                if not _lines_reading(needed, then):
                    places += [(path, now, place) for place in _lines_reading(needed, now)]
        if len(places) == 1:
            path, text, place = places[0]
            own = [word for word in words if word not in self._new.optional]
            yield path, PassageMatch(text, dict(zip(own, place, strict=True)), {}, 1)

    def _is_other_code(self, unit: Unit, match: PassageMatch) -> bool:
        """Whether the match lies in lines that the file already had, somewhere else."""
        words = unit.new_words or range(unit.new_words.start - 1, unit.new_words.start + 1)
        pairs = [
            (self._new.line_of(word), self._today.line_of(match.places[word])) for word in words if word in match.places
        ]
        return bool(pairs) and all(
            any(len(run) >= _SOLID_RUN and now - shift in run and now - shift != then for run, shift in self._runs)
            for then, now in pairs
        )


def _of_each(units: list[Unit], undo: Callable[[Unit], Placed | None]) -> Placed | None:
    placed: Placed = []
    for unit in units:
        own = undo(unit)
        if own is None:
            return None
        placed += own
    return placed


def _gives_the_old_words(block: Unit, match: PassageMatch, place: range, path: str, placed: Placed) -> bool:
    text = match.text
    undone = spliced(text.content, [splice for own_path, splice in placed if own_path == path])
    if undone is None:
        return False
    old = match.with_new_names(block.old.needed(block.old_words))
    wanted = [*text.needed(range(place.start)), *old, *text.needed(range(place.stop, len(text.words)))]
    result = FileWords(undone)
    return result.needed(range(len(result.words))) == wanted


def _trimmed(text: FileWords) -> list[bytes]:
    return [line.rstrip(b"\r\n") for line in text.lines]


def _lines_reading(needed: list[bytes], text: FileWords) -> list[list[int]]:
    """Each place at which whole lines hold just these words."""
    words = [word for word in range(len(text.words)) if word not in text.optional]
    places = []
    for start, word in enumerate(words):
        if text.words[word] == needed[0] and text.begins_a_line(word):
            place = words[start : start + len(needed)]
            if [text.words[own] for own in place] == needed:
                following = text.beside(place[-1], 1)
                if following is None or text.line_of(following) > text.line_of(place[-1]):
                    places.append(place)
    return places
