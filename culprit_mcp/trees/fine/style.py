"""Gives old code the names, quotes, indentation and line ends that its surroundings have by now."""

import re

from culprit_mcp.trees.words import LINE, FileWords, PassageMatch, indentation_of

# A name in quotes, or after a dot, is not the variable that was renamed.
_VARIABLE = re.compile(rb"(?<![\w'\".])\w+")


def with_new_names(text: bytes, match: PassageMatch) -> bytes:
    return _VARIABLE.sub(lambda word: match.renamed.get(word[0], word[0]), text)


def requoted(text: bytes, words: range, earlier: FileWords, match: PassageMatch) -> bytes | None:
    """For a part of the line `words`, which may begin or end within a string. None if its quotes cannot be told."""
    quotes = {
        (earlier.written(range(word, word + 1)), match.text.written(range(place, place + 1)))
        for word in words
        if earlier.words[word] == b'"' and (place := match.places.get(word)) is not None
    }
    if all(then == now for then, now in quotes) or not re.search(rb"['\"]", text):
        return text
    (then, now), *others = quotes
    if others or now in text:
        return None
    return text.replace(then, now)


def reindented(lines: bytes, word: int, place: int, earlier: FileWords, later: FileWords) -> bytes | None:
    """Moved in or out as the line of `word` has been, which is now at `place`. None if there is no room for that."""
    then = _in_later_steps(earlier.indentation(word), earlier, later)
    now = later.indentation(place)
    if earlier.indentation(word) == now and (now or earlier.indentation_step == later.indentation_step):
        return lines
    moved = []
    for line in LINE.findall(lines):
        if line.strip():
            own = _in_later_steps(indentation_of(line), earlier, later)
            if own.startswith(then):
                own = now + own.removeprefix(then)
            elif then.startswith(own) and now.endswith(then.removeprefix(own)):
                own = now.removesuffix(then.removeprefix(own))
            else:
                return None
            line = own + line.lstrip(b" \t")
        moved.append(line)
    return b"".join(moved)


def with_line_ends_of(later: FileWords, earlier: FileWords, lines: bytes) -> bytes:
    has_crlf = b"\r\n" in later.content
    if has_crlf == (b"\r\n" in earlier.content):
        return lines
    return re.sub(rb"\r?\n", b"\r\n" if has_crlf else b"\n", lines)


def _in_later_steps(indentation: bytes, earlier: FileWords, later: FileWords) -> bytes:
    if not earlier.indentation_step or not later.indentation_step:
        return indentation
    return indentation.replace(earlier.indentation_step, later.indentation_step)
