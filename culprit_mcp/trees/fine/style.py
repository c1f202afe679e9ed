"""Gives old code the names, quotes, indentation and line ends that its surroundings have by now."""

import re
from dataclasses import replace

from culprit_mcp.trees.words import LINE, FileWords, PassageMatch, indentation_of

# A name in quotes, or after a dot, is not the variable that was renamed.
_VARIABLE = re.compile(rb"(?<![\w'\".])\w+")


def with_sure_renames(match: PassageMatch, earlier: FileWords, passage: range) -> PassageMatch:
    """Without the renames that may be mere changes to a line nearby. A true one leaves no old name in the function."""
    if not match.renamed:
        return match
    scope = [word for word in _function_around(earlier, passage) if word in match.places]
    if not scope:
        return replace(match, renamed={}, places=_unrenamed(match, earlier, {}))
    text = match.text
    now = range(match.places[scope[0]], match.places[scope[-1]] + 1)
    variables_now = {text.words[word] for word in now if text.words[word - 1] not in (b".", b'"')}
    unchanged = [word for word in scope if earlier.words[word] not in match.renamed]
    lines_with_a_name = {earlier.line_of(word) for word in unchanged if re.match(rb"\w", earlier.words[word])}
    sure = {}
    for old, new in match.renamed.items():
        lines = [earlier.line_of(word) for word in scope if earlier.words[word] == old]
        if old not in variables_now and (len(lines) > 1 or lines_with_a_name.intersection(lines)):
            sure[old] = new
    return replace(match, renamed=sure, places=_unrenamed(match, earlier, sure))


def _unrenamed(match: PassageMatch, earlier: FileWords, sure: dict[bytes, bytes]) -> dict[int, int]:
    doubted = match.renamed.keys() - sure.keys()
    return {word: place for word, place in match.places.items() if earlier.words[word] not in doubted}


def _function_around(text: FileWords, passage: range) -> range:
    """As far as the lines that are not indented. For a passage that is not indented itself, the whole file."""
    heads = [
        word for word in range(len(text.words)) if text.content[text.starts[word] - 1 : text.starts[word]] == b"\n"
    ]
    is_a_head = bool(passage) and (passage.start == 0 or passage.start in heads)
    if is_a_head:
        return range(len(text.words))
    start = max((word for word in heads if word < passage.start), default=0)
    return range(start, min((word for word in heads if word >= passage.stop), default=len(text.words)))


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
