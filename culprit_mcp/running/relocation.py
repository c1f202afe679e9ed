"""Rewrites paths that lead into the live project so that they lead into a worktree."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress

from culprit_mcp.histories.testfiles import words_of

_STARTS, _ENDS = r"(?<![\w.~-])", r"(?![\w.-])"


class Relocation:
    def __init__(self, places: Mapping[str, str]) -> None:
        """`places` maps each live folder to its stand-in, whose path needs no quoting."""
        self.places = dict(sorted(places.items(), key=lambda place: -len(place[0])))
        self._encoded = [os.fsencode(live) for live in self.places]
        self._plain = re.compile(f"{_STARTS}(?:{'|'.join(map(re.escape, self.places))}){_ENDS}") if places else None

    def text(self, text: str) -> str:
        return self._plain.sub(lambda match: self.places[match[0]], text) if self._plain else text

    def content(self, data: bytes) -> bytes:
        """A binary file is left alone: a path of another length would break it."""
        if not any(live in data for live in self._encoded) or b"\0" in data:
            return data
        return os.fsencode(self.text(os.fsdecode(data)))

    def command(self, command: str, home: str) -> str:
        """As `text`, however the shell spelling quotes or escapes the path, or starts it with ~ or $HOME."""
        spellings = {}
        for live, stand_in in self.places.items():
            spellings[_any_quoting(live)] = stand_in
            if home and live.startswith(home + "/"):
                spellings[r"(?:~|\$HOME|\$\{HOME\})[\"']*" + _any_quoting(live.removeprefix(home))] = stand_in
        stand_ins = list(spellings.values())

        def moved(match: re.Match[str]) -> str:
            # Quotes that opened or closed within the old path must still do so.
            quotes = re.sub(r"'\\''|'\"'\"'|\\.|[^\"']", "", match[0])
            own = self._own_quotes(stand_ins[(match.lastindex or 1) - 1])
            return stand_ins[(match.lastindex or 1) - 1] + (quotes.replace(own, "") if own else quotes)

        pattern = "|".join(f"({spelling})" for spelling in spellings)
        return re.sub(f"{_STARTS}(?:{pattern}){_ENDS}", moved, command) if spellings else command

    def _own_quotes(self, stand_in: str) -> str:
        return next(("'" for live, other in self.places.items() if other == stand_in and "'" in live), "")


def aliases(root: str, commands: list[str], environment: Mapping[str, str]) -> set[str]:
    """The ways to `root` through symbolic links that the commands or the environment use."""
    words = [word for command in commands for word in words_of(command)]
    found = {root}
    for word in [*words, *(environment.get(name, "") for name in ("PWD", "VIRTUAL_ENV", "PYTHONPATH", "PATH"))]:
        for path in re.split("[=:]", word):
            while path.startswith("/") and path.strip("/"):
                with suppress(OSError, ValueError):
                    if os.path.samefile(path, root):
                        found.add(path.rstrip("/"))
                path = os.path.dirname(path)
    return found


def _any_quoting(path: str) -> str:
    return r"[\"'\\]*".join(map(re.escape, path))
