"""Rewrites paths that lead into the live project so that they lead into a worktree."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

_QUOTING = b"\"'\\"
# A path starts after no part of another one; or after an option such as -I, or as the default of a shell variable.
_STARTS = r"(?:(?<![\w.~})-])|(?<=(?<![\w-])-[A-Za-z])|(?<=:-))"
_ENDS = r"(?![\w.-])"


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

    def may_be_named_in(self, data: bytes, home: str) -> bool:
        """Much quicker than `command`, which changes nothing when this is false."""
        bare, start = data.translate(None, _QUOTING), os.fsencode(home)
        for live in self._encoded:
            spellings = [live]
            if home and live.startswith(start + b"/"):
                spellings += [word + live.removeprefix(start) for word in (b"~", b"HOME", b"HOME}", b"HOME)")]
            if any(spelling.translate(None, _QUOTING) in bare for spelling in spellings):
                return True
        return False

    def command(self, command: str, home: str) -> str:
        """As `text`, however the shell spelling quotes or escapes the path, or starts it with ~ or $HOME."""
        spellings = {}
        for live, stand_in in self.places.items():
            spellings[_any_quoting(live)] = stand_in
            if home and live.startswith(home + "/"):
                spellings[r"(?:~|\$HOME|\$\{HOME\}|\$\(HOME\))[\"']*" + _any_quoting(live.removeprefix(home))] = (
                    stand_in
                )
        stand_ins = list(spellings.values())

        def moved(match: re.Match[str]) -> str:
            # Quotes that opened or closed within the old path must still do so.
            quotes = re.sub(r"'\\''|'\"'\"'|\\.|[^\"']", "", match[0])
            stand_in = stand_ins[(match.lastindex or 1) - 1]
            own = self._own_quotes(stand_in)
            return stand_in + (quotes.replace(own, "") if own else quotes)

        pattern = "|".join(f"({spelling})" for spelling in spellings)
        return re.sub(f"{_STARTS}(?:{pattern}){_ENDS}", moved, command) if spellings else command

    def _own_quotes(self, stand_in: str) -> str:
        return next(("'" for live, other in self.places.items() if other == stand_in and "'" in live), "")


def aliases(root: str, named: Iterable[str]) -> dict[str, str]:
    """`root`, and those of `named` that lead into it by a symbolic link, each with its path from there."""
    found = {root: "."}
    for path in sorted(named):
        if path.startswith(("/dev/", "/proc/")):  # Where these lead depends on who asks.
            continue
        real = Path(os.path.realpath(path))
        if real.is_relative_to(root) and not any(map(Path(path).is_relative_to, found)):
            found[path] = str(real.relative_to(root))
    return found


def _any_quoting(path: str) -> str:
    return r"[\"'\\]*".join(map(re.escape, path))
