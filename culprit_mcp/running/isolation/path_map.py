"""Rewrites paths that lead to live places so that they lead to a worker's stand-ins."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

# A path starts after no part of another one; or after an option such as -I, or as the default of a shell variable.
_PATH_START = r"(?:(?<![\w.~})-])|(?<=(?<![\w-])-[A-Za-z])|(?<=:-))"
_PATH_END = r"(?![\w.-])"
_HOME = r"(?:~|\$HOME|\$\{HOME\}|\$\(HOME\))[\"']*"
_HOME_ENDINGS = (b"~", b"HOME", b"HOME}", b"HOME)")  # Of each spelling in `_HOME`.
_QUOTING = b"\"'\\"
# All but the quotes that open or close a string. The first two forms are a literal ' within single quotes.
_ALL_BUT_QUOTES = re.compile(r"'\\''|'\"'\"'|\\.|[^\"']")


class PathMap:
    """From each live folder to its stand-in, whose path must need no quoting."""

    def __init__(self, stand_ins: Mapping[str, str]) -> None:
        # The longest first, so that a folder wins over the one that holds it.
        self.stand_ins = {live: stand_ins[live] for live in sorted(stand_ins, key=len, reverse=True)}
        self._encoded = [os.fsencode(live) for live in self.stand_ins]
        self._pattern = _any_path(re.escape(live) for live in self.stand_ins)

    def translate(self, text: str) -> str:
        """`text`, which may be one path or hold many, with the stand-in for each live place."""
        if not self.stand_ins:
            return text
        return self._pattern.sub(lambda match: self.stand_ins[match[0]], text)

    def translate_file(self, content: bytes) -> bytes:
        """A binary file is left alone: a path of another length would break it."""
        if not any(live in content for live in self._encoded) or b"\0" in content:
            return content
        return os.fsencode(self.translate(os.fsdecode(content)))

    def translate_command(self, command: str, home: str) -> str:
        """As `translate`, however the shell spelling quotes or escapes the path, or starts it with ~ or $HOME."""
        if not self.stand_ins:
            return command
        spellings = {}
        for live, stand_in in self.stand_ins.items():
            spellings[_in_any_quoting(live)] = stand_in
            if home and live.startswith(f"{home}/"):
                spellings[_HOME + _in_any_quoting(live.removeprefix(home))] = stand_in
        by_group = dict(enumerate(spellings.values(), 1))

        def replacement(match: re.Match[str]) -> str:
            assert match.lastindex
            stand_in = by_group[match.lastindex]
            # Quotes that opened or closed within the old path must still do so.
            quotes = _ALL_BUT_QUOTES.sub("", match[0])
            if self._live_name_has_an_apostrophe(stand_in):
                quotes = quotes.replace("'", "")
            return stand_in + quotes

        return _any_path(f"({spelling})" for spelling in spellings).sub(replacement, command)

    def may_be_named_in(self, content: bytes, home: str) -> bool:
        """Much quicker than `translate_command`, which changes nothing when this is false."""
        unquoted = content.translate(None, _QUOTING)
        encoded_home = os.fsencode(home)
        for live in self._encoded:
            spellings = [live]
            if home and live.startswith(encoded_home + b"/"):
                spellings += [ending + live.removeprefix(encoded_home) for ending in _HOME_ENDINGS]
            if any(spelling.translate(None, _QUOTING) in unquoted for spelling in spellings):
                return True
        return False

    def _live_name_has_an_apostrophe(self, stand_in: str) -> bool:
        return any("'" in live for live, other in self.stand_ins.items() if other == stand_in)


def aliases(root: str, named: Iterable[str]) -> dict[str, str]:
    """`root`, and those of `named` that lead into it by a symbolic link, each with its path from there."""
    found = {root: "."}
    for path in sorted(named):
        is_a_device = path.startswith("/dev/") and not path.startswith("/dev/shm/")  # That one holds ordinary files.
        if is_a_device or path.startswith("/proc/"):  # Where these lead depends on who asks.
            continue
        real = Path(os.path.realpath(path))
        if real.is_relative_to(root) and not lies_in_any(path, found):
            found[path] = str(real.relative_to(root))
    return found


def lies_in_any(path: str, folders: Iterable[str]) -> bool:
    return any(Path(path).is_relative_to(folder) for folder in folders)


def _any_path(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile(f"{_PATH_START}(?:{'|'.join(patterns)}){_PATH_END}")


def _in_any_quoting(path: str) -> str:
    """A pattern for `path` that allows quotes and backslashes between any two characters."""
    return r"[\"'\\]*".join(re.escape(character) for character in path)
