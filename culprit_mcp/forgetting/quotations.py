"""Finds where stored text quotes a file: in a prompt, in the command that wrote it, in a test's output."""

import re
from collections.abc import Iterable

_SHORTEST = 8  # Characters. Anything shorter turns up by chance.
_WORD = re.compile(r"[\w+/.@!%~-]{8,}")
_VALUE = re.compile(r"""[=:]\s*["']?([^\s"',;]{8,})""")


class Quotations:
    """The pieces by which some files can be quoted: a line, a value, or a word with digits, such as a key."""

    def __init__(self, contents: Iterable[bytes]) -> None:
        self._by_start: dict[str, set[str]] = {}
        for content in contents:
            text = content.decode(errors="ignore")
            lines = [line.strip() for line in text.splitlines()] if "\0" not in text else []
            keys = [word for word in _WORD.findall(text) if re.search(r"\d", word)]
            for piece in (*lines, *_VALUE.findall(text), *keys):
                if len(piece) >= _SHORTEST and len(set(piece)) > 3:  # Not a rule of dashes.
                    self._by_start.setdefault(piece[:_SHORTEST], set()).add(piece)

    def found_in(self, text: str) -> set[str]:
        starts = self._by_start.keys() & (text[at : at + _SHORTEST] for at in range(len(text)))
        return {piece for start in starts for piece in self._by_start[start] if piece in text}

    def allow(self, pieces: Iterable[str]) -> None:
        for piece in pieces:
            self._by_start.get(piece[:_SHORTEST], set()).discard(piece)

    def removed_from(self, text: str) -> str:
        for piece in sorted(self.found_in(text), key=len, reverse=True):
            text = text.replace(piece, "[forgotten]")
        return text
