"""Takes a passage back out of a later text, in the layout and with the names that the text has by then."""

import re
from itertools import pairwise
from typing import NamedTuple

from culprit_mcp.trees.passages import Passage, Swap
from culprit_mcp.trees.words import PassageMatch

# A name in quotes, or after a dot, is not the variable that was renamed.
_VARIABLE = re.compile(rb"(?<![\w'\".])\w+")


class Splice(NamedTuple):
    """Other bytes for the stretch of a file between two offsets."""

    start: int
    end: int
    content: bytes


def splices_that_undo(passage: Passage, match: PassageMatch) -> list[Splice] | None:
    """None if later work changed the same words."""
    if not passage.whole.old and not passage.whole.new:  # Blank lines.
        return []
    # Words keep the layout that the lines have now, but only whole lines bring line breaks back as they were.
    if passage.old_lines.count(b"\n") == passage.new_lines.count(b"\n") == 1:
        splices = _by_words(passage, match) or _by_lines(passage, match)
    else:
        splices = _by_lines(passage, match) or _by_words(passage, match)
    if splices:
        return splices
    if passage.swaps and all(fate == "gone" for fate in passage.fates(match)):
        return []
    return None


def spliced(content: bytes, splices: list[Splice]) -> bytes | None:
    """None if two of the splices overlap."""
    splices = sorted(splices, key=lambda splice: (splice.start, splice.end))
    if any(first.end > second.start for first, second in pairwise(splices)):
        return None
    for splice in reversed(splices):
        content = content[: splice.start] + splice.content + content[splice.end :]
    return content


def _by_lines(passage: Passage, match: PassageMatch) -> list[Splice] | None:
    """Put the old lines back, if the new ones still stand as lines of their own."""
    words = passage.whole.new
    text = match.text
    place = passage.place_of(words, match)
    if not place or not text.begins_a_line(place.start) or not text.ends_a_line(place[-1]):
        return None
    if _open_brackets(text.at(place)) != _open_brackets(passage.new.at(words)):
        return None
    start = text.line_start(place.start)
    end = text.line_end(place[-1])
    if passage.swaps:
        if "gone" in passage.fates(match):  # It changed only a bracket or a comma, and that is back.
            return None
    elif text.content[start:end].strip(b"\r\n") != passage.new_lines.strip(b"\r\n"):
        return None  # It changed only white space, and so has later work.
    lines = _reindented(passage.old_lines, passage.new.indentation(words.start), text.indentation(place.start))
    return [Splice(start, end, _with_new_names(lines, match))]


def _by_words(passage: Passage, match: PassageMatch) -> list[Splice] | None:
    """Put the old words back one swap at a time. That cannot undo a change of white space."""
    if not passage.swaps or passage.changes_indentation():
        return None
    splices = []
    for swap, fate in zip(passage.swaps_of_code, passage.fates(match), strict=True):
        if fate == "gone":
            continue
        if fate != "standing":
            return None
        if swap.new:
            splice = _replace_words(passage, swap, match)
        else:
            splice = _insert_lines(passage, swap, match) or _insert_words(passage, swap, match)
        if not splice:
            return None
        splices.append(splice)
    return splices


def _replace_words(passage: Passage, swap: Swap, match: PassageMatch) -> Splice | None:
    old = passage.old
    text = match.text
    place = passage.place_of(swap.new, match)
    if not place or _open_brackets(text.at(place)) != _open_brackets(passage.new.at(swap.new)):
        return None
    start = text.starts[place.start]
    end = text.ends[place[-1]]
    if swap.old:
        words = old.content[old.starts[swap.old.start] : old.ends[swap.old[-1]]]
        return _set_apart(Splice(start, end, _with_new_names(words, match)), text.content)
    if text.begins_a_line(place.start):  # The spaces after the words would become indentation.
        rest = text.content[end : text.line_end(place[-1])]
        end += len(rest) - len(rest.lstrip(b" \t"))
    return Splice(start, end, b"")


def _insert_lines(passage: Passage, swap: Swap, match: PassageMatch) -> Splice | None:
    """Bring back whole lines that were removed: below the word that came before them, or else above the next."""
    old, new = passage.old, passage.new
    text = match.text
    first, last = swap.old.start, swap.old[-1]
    if not old.begins_a_line(first) or not old.ends_a_line(last):
        return None
    lines = _with_new_names(old.content[old.line_start(first) : old.line_end(last)], match)
    word_before = swap.new.start - 1
    word_after = swap.new.start
    left = match.places.get(word_before)
    right = match.places.get(word_after)
    if left is not None:
        at = text.line_end(left)
        now_share_a_line = right is not None and text.line_start(right) < at
        if not now_share_a_line and text.begins_a_line(left) == new.begins_a_line(word_before):
            return Splice(at, at, _reindented(lines, new.indentation(word_before), text.indentation(left)))
    if right is not None and text.begins_a_line(right):
        at = text.line_start(right)
        return Splice(at, at, _reindented(lines, new.indentation(word_after), text.indentation(right)))
    return None


def _insert_words(passage: Passage, swap: Swap, match: PassageMatch) -> Splice | None:
    """Bring back removed words, with the white space that joined them to one of their neighbours."""
    old = passage.old
    text = match.text
    first, last = swap.old.start, swap.old[-1]
    left = match.places.get(swap.new.start - 1)
    right = match.places.get(swap.new.start)
    if left is not None and not old.begins_a_line(first):
        at = text.ends[left]
        words = old.content[old.ends[first - 1] : old.ends[last]]
    elif right is not None and last + 1 < len(old.words):
        at = text.starts[right]
        words = old.content[old.starts[first] : old.starts[last + 1]]
    else:
        return None
    return _set_apart(Splice(at, at, _with_new_names(words, match)), text.content)


def _open_brackets(words: list[bytes]) -> int:
    return words.count(b"(") - words.count(b")")


def _with_new_names(content: bytes, match: PassageMatch) -> bytes:
    return _VARIABLE.sub(lambda word: match.renamed.get(word[0], word[0]), content)


def _reindented(lines: bytes, then: bytes, now: bytes) -> bytes:
    return re.sub(rb"(?m)^" + re.escape(then) + rb"(?=[ \t]*\S)", now, lines)


def _set_apart(splice: Splice, content: bytes) -> Splice:
    """With a space wherever its words would run into the word beside them."""
    start, end, words = splice
    if re.fullmatch(rb"\w\w", content[start - 1 : start] + words[:1]):
        words = b" " + words
    if re.fullmatch(rb"\w\w", words[-1:] + content[end : end + 1]):
        words += b" "
    return Splice(start, end, words)
