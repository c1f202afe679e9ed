"""Swaps back lines that a change wrote or removed as a whole. Each function returns None on a real overlap."""

import re
from itertools import takewhile

from culprit_mcp.trees.fine.style import reindented, with_line_ends_of, with_new_names
from culprit_mcp.trees.fine.units import Splice, Unit, open_brackets
from culprit_mcp.trees.words import FileWords, PassageMatch

_GO_ON_FROM_ABOVE = (b"else", b"elif", b"except", b"finally", b"catch", b".")
_NEARBY = 5  # Lines.
_KEPT_SHARE = 0.5  # Of a neighbouring line's names, for it to be the same line.


def standing_place(words: range, earlier: FileWords, match: PassageMatch) -> range | None:
    """Where these words are now, if nothing but a formatter or a rename has changed them."""
    needed = [word for word in words if word not in earlier.optional] or list(words)
    wanted = match.with_new_names(earlier.needed(words))
    # Either end may have been paired with a sign that is alike by chance, so each is tried as the start.
    for edge, step in ((needed[0], 1), (needed[-1], -1)):
        start = end = match.places.get(edge)
        for _ in needed[1:]:
            end = None if end is None else match.text.beside(end, step)
        if start is not None and end is not None:
            place = range(min(start, end), max(start, end) + 1)
            if match.text.needed(place) == wanted:
                return place
    return None


def replace_lines(unit: Unit, match: PassageMatch) -> list[Splice] | None:
    """Put the old lines in the place of the new ones, which must still be lines of their own."""
    text = match.text
    place = standing_place(unit.new_words, unit.new, match)
    if not place:
        return None
    # The last entry of a list gets a comma when another is added.
    was_last = unit.new.at(range(unit.new_words.stop, unit.new_words.stop + 1)) in ([b"]"], [b"}"], [b")"])
    has_a_new_comma = (
        was_last and text.at(range(place.stop, place.stop + 1)) == [b","] and place.stop not in text.optional
    )
    lines = _lines_filled_by(range(place.start, place.stop + has_a_new_comma), text)
    if not lines or open_brackets(text.at(text.words_of(lines))) != open_brackets(unit.new.at(unit.new_words)):
        return None
    if has_dependants(unit, text, lines):
        return None
    restored = _restored(unit, match, unit.new_words.start, place.start)
    if restored is None:
        return None
    if has_a_new_comma and unit.old_words:
        if re.search(rb"#|//", restored):  # The comma would be lost in a comment.
            return None
        restored = re.sub(rb",?(\s*)\Z", rb",\1", restored, count=1)
    lines = _with_blank_lines(unit, text, lines)
    return [Splice(text.offsets[lines.start], text.offsets[lines.stop], restored)]


def replace_words(unit: Unit, match: PassageMatch) -> list[Splice] | None:
    """The same for lines that a formatter has joined with their neighbours. Nothing else may have changed those."""
    text, new, words = match.text, unit.new, unit.new_words
    place = standing_place(words, new, match)
    if not place or _lines_filled_by(place, text) or open_brackets(text.at(place)) != open_brackets(new.needed(words)):
        return None
    for edge, now, step in ((words.start, place.start, -1), (words[-1], place[-1], 1)):
        neighbour = new.beside(edge, step)
        if neighbour is None or match.places.get(neighbour) != text.beside(now, step):
            return None
    old = unit.old.written(unit.old_words)
    # Line breaks may have mattered, and a comment would swallow the rest of the line.
    if b"\n" in old or unit.old.at(unit.old_words) != unit.old.needed(unit.old_words) or re.search(rb"#|//", old):
        return None
    end = text.ends[place[-1]]
    if not old and not text.ends_a_line(place[-1]):
        end = text.starts[place.stop]
    return [Splice(text.starts[place.start], end, with_new_names(old, match))]


def are_back(unit: Unit, match: PassageMatch) -> bool:
    """Whether the old lines, and nothing else, stand between the unit's neighbours again."""
    above, below = neighbours(unit, match)
    if above is None or below is None or above >= below:
        return False
    between = match.text.needed(match.text.words_of(range(above + 1, below)))
    return between == match.with_new_names(unit.old.needed(unit.old_words))


def insert_lines(unit: Unit, match: PassageMatch) -> list[Splice] | None:
    """Bring back removed lines. If other code has come between their neighbours, their order must be plain."""
    text, new = match.text, unit.new
    above, below = neighbours(unit, match)
    clings_above, clings_below = _clings(unit)
    if above is not None and below is not None and (above >= below or text.words_of(range(above + 1, below))):
        if clings_above == clings_below:
            return None
        above, below = (above, None) if clings_above else (None, below)
    elif (above is None and clings_above) or (below is None and clings_below):
        return None

    spots = []  # By each neighbour: the line before which they go, and how they read there.
    word = unit.new_words.start
    if above is not None and word > 0:
        blank_then = unit.new_lines.start - new.line_of(word - 1) - 1
        blank_now = _count_blank(text.lines[above + 1 :])
        if below is None and not blank_now and text.lines[above + 1 :]:
            return None
        spots.append((above + 1 + min(blank_then, blank_now), _restored_beside(unit, match, word - 1)))
    if below is not None and word < len(new.words):
        blank_then = new.line_of(word) - unit.new_lines.stop
        blank_now = _count_blank(text.lines[:below][::-1])
        if above is None and not blank_now and below:
            return None
        spots.append((below - min(blank_then, blank_now), _restored_beside(unit, match, word)))
    if not spots:
        return None
    line, restored = spots[0]
    if restored != spots[-1][1]:  # Only one neighbour was moved in or out.
        belongs_above = len(unit.old.indentation(unit.old_words.start)) > len(new.indentation(word))
        if not belongs_above:
            return None
    if restored is None or (line and not text.lines[line - 1].endswith(b"\n")):
        return None
    if _count_nearby(unit, text, line) > _count_nearby(unit, new, unit.new_lines.start):  # They are back, close by.
        return None
    end = line + min(len(unit.new_lines), _count_blank(text.lines[line:]))
    return [Splice(text.offsets[line], text.offsets[end], restored)]


def has_dependants(unit: Unit, text: FileWords, lines: range) -> bool:
    """Whether later work has hung something on the unit's `lines`: a decorator above, or more of their block below."""
    if unit.is_one_altered_line or not (own := text.words_of(lines)):
        return False
    words = unit.new_words
    above = _line_at(text, own.start - 1)
    if above.lstrip().startswith(b"@") and above.strip() != _line_at(unit.new, words.start - 1).strip():
        return True
    return _goes_on(text, own) and not _goes_on(unit.new, words)


def _count_nearby(unit: Unit, text: FileWords, line: int) -> int:
    """How often the unit's old words stand near that line."""
    reach = len(unit.old_lines) + _NEARBY
    lines = range(max(line - reach, 0), min(line + reach, len(text.lines)))
    return b" ".join(text.needed(text.words_of(lines))).count(b" ".join(unit.old.needed(unit.old_words)))


def _goes_on(text: FileWords, words: range) -> bool:
    """Whether the next line continues a statement that begins in `words`."""
    if words.stop == len(text.words):
        return False
    depth = min(len(text.indentation(word)) for word in words if text.begins_a_line(word))
    next_depth = len(text.indentation(words.stop))
    return next_depth > depth or (next_depth == depth and text.words[words.stop] in _GO_ON_FROM_ABOVE)


def _line_at(text: FileWords, word: int) -> bytes:
    return text.lines[text.line_of(word)] if word >= 0 else b""


def _lines_filled_by(place: range, text: FileWords) -> range | None:
    """None if other words share them. A bracket that a formatter put on the next line belongs to them."""
    end = place[-1]
    while end + 1 in text.optional:
        end += 1
    lines = range(text.line_of(place.start), text.line_of(end) + 1)
    return lines if text.needed(text.words_of(lines)) == text.needed(place) else None


def _with_blank_lines(unit: Unit, text: FileWords, lines: range) -> range:
    """With as many of the blank lines around as the unit brought. Moved code may have them on its other side."""
    own = unit.new.lines[unit.new_lines.start : unit.new_lines.stop]
    wanted_above, wanted_below = _count_blank(own), _count_blank(own[::-1])
    blank_above, blank_below = _count_blank(text.lines[: lines.start][::-1]), _count_blank(text.lines[lines.stop :])
    if not unit.old_lines:
        if lines.start == 0:
            wanted_below += wanted_above
        if lines.stop == len(text.lines):
            wanted_above += wanted_below
    return range(lines.start - min(wanted_above, blank_above), lines.stop + min(wanted_below, blank_below))


def _count_blank(lines: list[bytes]) -> int:
    """At their start."""
    return len(list(takewhile(bytes.isspace, lines)))


def _clings(unit: Unit) -> tuple[bool, bool]:
    """Whether the old lines had no blank line between them and the code above, and the code below."""
    old, words = unit.old, unit.old_words
    above = words.start > 0 and old.line_of(words.start - 1) + 1 == old.line_of(words.start)
    below = words.stop < len(old.words) and old.line_of(words[-1]) + 1 == old.line_of(words.stop)
    return above, below


def neighbours(unit: Unit, match: PassageMatch) -> tuple[int | None, int | None]:
    """Today's lines for the code just above and below the unit. The ends of the file count as lines."""
    text, words = match.text, unit.new_words
    above: int | None = -1
    below: int | None = len(text.lines)
    if words.start > 0:
        places = _places_of_line(unit.new, words.start - 1, match)
        above = None
        if places:
            end = places[-1]
            while end + 1 in text.optional:
                end += 1
            above = text.line_of(end)
    if words.stop < len(unit.new.words):
        places = _places_of_line(unit.new, words.stop, match)
        below = text.line_of(places[0]) if places else None
    return above, below


def _places_of_line(earlier: FileWords, word: int, match: PassageMatch) -> list[int]:
    """Of the words in the line of `word`. None, if too few are left."""
    text, line = match.text, earlier.line_of(word)
    words = earlier.words_of(range(line, line + 1))
    stretches: list[list[int]] = [[]]
    for place in (match.places[word] for word in words if word in match.places):
        # A formatter breaks a line between two of its words. A word beyond other code is alike by chance.
        last = stretches[-1][-1] if stretches[-1] else place
        if text.line_of(last) != text.line_of(place) and text.needed(range(last + 1, place)):
            stretches.append([])
        stretches[-1].append(place)
    places = max(stretches, key=len)
    # Signs are alike in most lines, so the names count where there are any.
    telling = [word for word in words if re.match(rb"\w", earlier.words[word])] or list(words)
    kept = sum(match.places.get(word) in places for word in telling)
    return places if kept >= _KEPT_SHARE * len(telling) else []


def _restored_beside(unit: Unit, match: PassageMatch, neighbour: int) -> bytes | None:
    return _restored(unit, match, neighbour, _places_of_line(unit.new, neighbour, match)[0])


def _restored(unit: Unit, match: PassageMatch, word: int, place: int) -> bytes | None:
    """The old lines, as they must read beside `word`, which is now at `place`."""
    lines = reindented(unit.old.text_of(unit.old_lines), word, place, unit.new, match.text)
    if lines is None:
        return None
    if lines and not lines.endswith(b"\n") and match.text.content.endswith(b"\n"):
        lines += b"\n"
    return with_new_names(with_line_ends_of(match.text, unit.new, lines), match)
