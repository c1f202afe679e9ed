"""Notices lines of a change that an undo would leave behind, because they have moved since."""

import re
from collections import Counter
from collections.abc import Iterable

from shadow.layout import words_in

# Characters, less the white space. A shorter line, such as `return x`, is written again and again.
_TELLING_IN_THE_FILE = 12
_TELLING_ELSEWHERE = 20
_MAX_LINES = 200  # The longest are looked for, each in all of a file.


def lines_not_removed(old: bytes, new: bytes, today: bytes, undone: bytes) -> list[bytes]:
    """The lines that the change from `old` to `new` added, and that did not go on the way from `today` to `undone`."""
    added = _counted(new) - _counted(old)
    removed = _counted(today) - _counted(undone)
    return sorted(added - removed, key=_size, reverse=True)[:_MAX_LINES]


def still_in_the_file(lines: Iterable[bytes], old: bytes, new: bytes, today: bytes, undone: bytes) -> bytes | None:
    """One of `lines` that the undone file has more often than the old one, however it is laid out."""
    texts = [_words(text) for text in (old, new, today, undone)]
    for line in lines:
        words = _words(line)
        is_at_the_top_level = not line[:1].isspace() and len(words.split()) > 1
        in_old, in_new, in_today, in_undone = (text.count(words) for text in texts)
        is_telling = is_at_the_top_level or not in_old or _size(line) >= _TELLING_IN_THE_FILE
        if re.search(rb"\w", line) and is_telling and in_undone > in_old and in_today - in_undone < in_new - in_old:
            return line
    return None


def moved_to(lines: Iterable[bytes], old: bytes, then: bytes, undone: bytes) -> bytes | None:
    """One of `lines` that another file has gained. The `old` code, which may be back there, can hold its words too."""
    words_then, words_now = _words(then) + _words(old), _words(undone)
    for line in lines:
        if _size(line) >= _TELLING_ELSEWHERE and words_now.count(_words(line)) > words_then.count(_words(line)):
            return line
    return None


def _counted(text: bytes) -> Counter[bytes]:
    return Counter(line.rstrip() for line in text.split(b"\n") if line.strip())


def _size(line: bytes) -> int:
    return len(b"".join(line.split()))


def _words(text: bytes) -> bytes:
    """With a space on both sides of each, and without the signs that formatters add."""
    return b"".join(b" %b " % word[0] for word in words_in(text) if word[0] not in b",;()")
