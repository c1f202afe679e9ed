"""Swaps back the words that a change altered in one line. Each function returns None on a real overlap."""

import re
from difflib import SequenceMatcher

from culprit_mcp.trees.fine.style import reindented, requoted, with_new_names
from culprit_mcp.trees.fine.units import Splice, Unit, open_brackets
from culprit_mcp.trees.fine.whole_lines import neighbours, standing_place
from culprit_mcp.trees.passages import Swap
from culprit_mcp.trees.words import FileWords, PassageMatch
from shadow.layout import BEGINS_A_COMMENT, WORD

_LOST_SHARE = 0.5  # Of a line's other names. With so many gone, it has been written anew.
_SEPARATORS = (b",", b"and", b"or", b"&&", b"||")  # What is on one side of these is no part of the other.
_ENDS_A_STATEMENT = rb'[\w.]+|[])}"`]|\+\+|--'
_LEFT, _RIGHT = -1, 1


def restore_words(unit: Unit, match: PassageMatch) -> list[Splice] | None:
    swaps = _swaps(unit)
    if not _is_the_same_line(unit, swaps, match):
        return None
    splices = _restore_indentation(unit, match)
    if splices is None:
        return None
    for swap in swaps:
        if _is_back(unit, swap, match):
            continue
        place = _place_of(unit, swap, match)
        splice = None if place is None else _splice(unit, swap, match, place)
        if not splice:
            return None
        splices.append(_set_apart(splice, match.text.content))
    if splices and not (_keeps_brackets_paired(unit, match.text, splices) and _may_end_as_it_does(unit, match)):
        return None
    return splices


def _is_the_same_line(unit: Unit, swaps: list[Swap], match: PassageMatch) -> bool:
    """If it has changed, it must have kept most of its other names, and the line above or below."""
    if standing_place(unit.new_words, unit.new, match):
        return True
    others = [word for word in unit.new_words if not any(word in swap.new for swap in swaps)]
    names = [word for word in others if re.match(rb"\w", unit.new.words[word])]
    lost = sum(word not in match.places for word in names)
    lines = [match.text.line_of(match.places[word]) for word in unit.new_words if word in match.places]
    if not lines or (lost > 1 and lost >= _LOST_SHARE * len(names)):
        return False
    above, below = neighbours(unit, match)
    follows = above is not None and above <= lines[0] and not match.text.words_of(range(above + 1, lines[0]))
    precedes = below is not None and lines[-1] <= below and not match.text.words_of(range(lines[-1] + 1, below))
    return follows or precedes


def _keeps_brackets_paired(unit: Unit, text: FileWords, splices: list[Splice]) -> bool:
    """One of the change's brackets is easily taken for a formatter's."""
    opened = sum(open_brackets(WORD.findall(splice.content)) for splice in splices)
    closed = sum(open_brackets(text.at(text.words_between(splice.start, splice.end))) for splice in splices)
    return opened - closed == open_brackets(unit.old.at(unit.old_words)) - open_brackets(unit.new.at(unit.new_words))


def _may_end_as_it_does(unit: Unit, match: PassageMatch) -> bool:
    """A semicolon that has come since must not cut off an old line that went on in the next."""
    text, old, words = match.text, unit.old, unit.old_words
    places = [match.places[word] for word in unit.new_words if word in match.places]
    has_a_semicolon = bool(places) and b";" in text.at(range(places[-1], places[-1] + 2))
    if not has_a_semicolon or b";" in old.at(words)[-1:]:
        return True
    is_followed_by_deeper = words.stop < len(old.words) and old.indentation(words.stop) > old.indentation(words.start)
    return not is_followed_by_deeper and bool(re.fullmatch(_ENDS_A_STATEMENT, old.words[words[-1]]))


def _swaps(unit: Unit) -> list[Swap]:
    """Two that only a sign or so parts are one, since that sign is alike by chance."""
    old, new = unit.old_words, unit.new_words
    matcher = SequenceMatcher(None, _as_written(unit.old, old), _as_written(unit.new, new), autojunk=False)
    swaps: list[Swap] = []
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        if kind == "equal":
            continue
        swap = Swap(range(old.start + start, old.start + end), range(new.start + new_start, new.start + new_end))
        if swaps and not re.search(rb"\w", unit.new.written(range(swaps[-1].new.stop, swap.new.start))):
            last = swaps.pop()
            swap = Swap(range(last.old.start, swap.old.stop), range(last.new.start, swap.new.stop))
        swaps.append(swap)
    return swaps


def _as_written(text: FileWords, words: range) -> list[bytes]:
    return [text.written(range(word, word + 1)) for word in words]


def _restore_indentation(unit: Unit, match: PassageMatch) -> list[Splice] | None:
    text, first = match.text, unit.new_words.start
    indentation = unit.old.indentation(unit.old_words.start)
    if indentation == unit.new.indentation(first):
        return []
    place = match.places.get(first)
    if place is None or not text.begins_a_line(place):
        return None
    line = reindented(indentation + b"x", first, place, unit.new, text)
    if line is None:
        return None
    # A formatter may have spread the line over several, which would all have to move.
    last = match.places.get(unit.new_words[-1], place)
    if text.line_of(last) != text.line_of(place):
        return None
    return [Splice(text.line_start(place), text.starts[place], line.removesuffix(b"x"))]


def _neighbour(unit: Unit, swap: Swap, side: int) -> int | None:
    """The needed word beside the swap, if its line has one."""
    word = unit.new.beside(swap.new.start if side == _LEFT else swap.new.stop - 1, side)
    return word if word is not None and word in unit.new_words else None


def _gap(unit: Unit, swap: Swap, match: PassageMatch) -> range | None:
    """The words that now stand between the swap's neighbours, or between one and the end of its line."""
    text = match.text
    left, right = (_neighbour(unit, swap, side) for side in (_LEFT, _RIGHT))
    start = None if left is None else match.counterpart(left)
    stop = None if right is None else match.counterpart(right)
    if start is not None and stop is not None:
        return range(start + 1, stop) if start < stop else None
    if start is not None and right is None:
        line = text.line_of(start)
        rest = range(start + 1, text.words_of(range(line, line + 1)).stop)
        comment = next((word for word in rest if text.is_in_a_comment(range(word, rest.stop))), rest.stop)
        has_own_comment = any(word in BEGINS_A_COMMENT for word in unit.old.at(swap.old) + unit.new.at(swap.new))
        return rest if has_own_comment else range(rest.start, comment)
    if stop is not None and left is None:
        line = text.line_of(stop)
        return range(text.words_of(range(line, line + 1)).start, stop)
    return None


def _is_back(unit: Unit, swap: Swap, match: PassageMatch) -> bool:
    gap = _gap(unit, swap, match)
    if gap is None:
        return False
    old = match.with_new_names(unit.old.needed(swap.old))
    if old == match.with_new_names(unit.new.needed(swap.new)):  # It changed only what a formatter may change again.
        if not swap.new:
            return bool(gap)
        return unit.new.written(swap.new) not in match.text.written(gap)
    if not old and standing_place(swap.new, unit.new, match):  # They have gone to the next line.
        return False
    return match.text.needed(gap) == old and not _went_elsewhere_in_the_line(unit, swap, match)


def _went_elsewhere_in_the_line(unit: Unit, swap: Swap, match: PassageMatch) -> bool:
    """As `tax` does, if the change wrote `price + tax` and later work made it `tax + price`."""
    text = match.text
    lines = [text.line_of(match.places[word]) for word in unit.new_words if word in match.places]
    if not lines:
        return False
    today = text.at(text.words_of(range(min(lines), max(lines) + 1)))
    old = match.with_new_names(unit.old.at(unit.old_words))
    names = [word for word in unit.new.at(swap.new) if re.match(rb"\w", word)]
    return any(today.count(name) > old.count(name) for name in names)


def _place_of(unit: Unit, swap: Swap, match: PassageMatch) -> range | None:
    """Where the swap's words are. If it wrote none, an empty range at the word before which the old ones go."""
    text = match.text
    gap = _gap(unit, swap, match)
    if gap is not None and _as_written(text, gap) == _as_written(unit.new, swap.new):
        return gap
    if not swap.new:
        if gap is None or text.needed(gap):
            return None
        # Signs that a formatter has opened stay before the words, and those that it has closed come after.
        word = gap.start + text.at(gap).count(b"(")
        return range(word, word)
    place = standing_place(swap.new, unit.new, match)
    if not place or open_brackets(text.at(place)) != open_brackets(unit.new.at(swap.new)):
        return None
    if text.needed(place) != text.at(place) and text.at(place).count(b"(") != text.at(place).count(b")"):
        return None
    kept = [_keeps_its_neighbour(unit, swap, match, place, side) for side in (_LEFT, _RIGHT)]
    if len(swap.old) == len(swap.new) == 1:
        return place if any(kept) else None
    # Otherwise a later word beside it may belong to the swap's words, as the `+ 1` does in `f(a, b + 1)`.
    parted = [_is_parted(unit, swap, text, place, side) for side in (_LEFT, _RIGHT)]
    return place if any(kept) and all(map(max, kept, parted)) else None


def _keeps_its_neighbour(unit: Unit, swap: Swap, match: PassageMatch, place: range, side: int) -> bool:
    text = match.text
    edge = place.start if side == _LEFT else place[-1]
    beside = text.beside(edge, side)
    if (neighbour := _neighbour(unit, swap, side)) is not None:
        return beside is not None and match.counterpart(neighbour) == beside
    if beside is None or text.line_of(beside) != text.line_of(edge):
        return True
    return side == _RIGHT and text.is_in_a_comment(range(beside, beside + 1))


def _is_parted(unit: Unit, swap: Swap, text: FileWords, place: range, side: int) -> bool:
    """Whether a separator lies between the swap and the later words on that side."""
    end = 0 if side == _LEFT else -1
    beside = text.beside(place[end], side)
    if beside is not None and text.words[beside] in _SEPARATORS:
        return True
    return all(words[end] in _SEPARATORS for words in (unit.old.at(swap.old), unit.new.at(swap.new)) if words)


def _splice(unit: Unit, swap: Swap, match: PassageMatch, place: range) -> Splice | None:
    """Today's spaces stay on each side on which the change left them alone."""
    text = match.text
    old_before, old_after = _spaces_around(unit.old, swap.old, unit.old_words)
    new_before, new_after = _spaces_around(unit.new, swap.new, unit.new_words)
    if not swap.old:
        return _removal(text, place, keeps_the_space_before=old_before == new_before and old_after != new_after)
    words = requoted(with_new_names(unit.old.written(swap.old), match), unit.new_words, unit.new, match)
    if words is None:
        return None
    if text.at(range(place.stop, place.stop + 1)) == [b";"]:
        words = words.removesuffix(b";")
    if not place:
        was_just_spread = text.words[place.start - 1] == b"(" and text.ends_a_line(place.start - 1)
        if place.start < len(text.words) and (swap.new.start == unit.new_words.start or was_just_spread):
            return Splice(text.starts[place.start], text.starts[place.start], words + old_after)
        start = end = text.ends[place.start - 1]
        if old_after != new_after and not text.ends_a_line(place.start - 1):
            end, words = text.starts[place.start], words + old_after
        return Splice(start, end, old_before + words)
    start, end = text.starts[place.start], text.ends[place[-1]]
    if old_before != new_before and not text.begins_a_line(place.start):
        start, words = text.ends[place.start - 1], old_before + words
    if old_after != new_after and not text.ends_a_line(place[-1]):
        end, words = text.starts[place.stop], words + old_after
    return Splice(start, end, words)


def _removal(text: FileWords, place: range, *, keeps_the_space_before: bool) -> Splice:
    """The words go with the space on one side, or with their line if a formatter gave them one."""
    begins, ends = text.begins_a_line(place.start), text.ends_a_line(place[-1])
    if begins and ends:
        return Splice(text.line_start(place.start), text.line_end(place[-1]), b"")
    if begins or (keeps_the_space_before and not ends):
        return Splice(text.starts[place.start], text.starts[place.stop], b"")
    return Splice(text.ends[place.start - 1], text.ends[place[-1]], b"")


def _spaces_around(text: FileWords, words: range, line: range) -> tuple[bytes, bytes]:
    """Within the line. For no words, both are the space at their place."""

    def before(word: int) -> bytes:
        return text.content[text.ends[word - 1] : text.starts[word]] if line.start < word < line.stop else b""

    return before(words.start), before(words.stop)


def _set_apart(splice: Splice, content: bytes) -> Splice:
    """With a space wherever two words would run into one."""
    start, end, words = splice
    after = content[end : end + 1]
    if re.fullmatch(rb"\w\w", content[start - 1 : start] + (words or after)[:1]):
        words = b" " + words
    if re.fullmatch(rb"\w\w", words[-1:] + after):
        words += b" "
    return Splice(start, end, words)
