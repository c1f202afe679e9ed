"""What a runner's module is given to narrow a call of its runner, and what the modules share for that."""

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from culprit_mcp.checks.runners.files import Files
from shadow.shell.syntax import Word


class Argument(NamedTuple):
    """An option with its value, or a word that stands alone."""

    option: str  # Empty for a word that stands alone.
    value: str
    text: str  # As it was typed.


@dataclass(frozen=True)
class Call:
    """A start of a test runner, and the tests to which it is to be narrowed."""

    program: str
    words: list[Word]  # What follows it.
    tests: list[str]  # Ids as the readers give them. They may be another runner's.
    by_name: bool  # Run only these tests, rather than all in their files.
    files: Files  # Of the state that is to be run, seen from the runner's folder.

    def arguments(self, switches: str, start: int = 0) -> list[Argument]:
        """`switches` is a pattern for the options that take no value.

        Any other option keeps the word after it, since dropping a value could change what the command does.
        """
        arguments = []
        words = self.words[start:]
        while words:
            word = words.pop(0)
            if not word.value.startswith("-"):
                arguments.append(Argument("", word.value, word.text))
            elif re.fullmatch(f"--|{switches}", word.value):
                arguments.append(Argument(word.value, "", word.text))
            elif attached := re.fullmatch(r"(?s)(-[\w.-]+)=(.*)", word.value):
                arguments.append(Argument(attached[1], attached[2], word.text))
            elif words and not words[0].value.startswith("-"):
                value = words.pop(0)
                arguments.append(Argument(word.value, value.value, f"{word.text} {value.text}"))
            else:
                arguments.append(Argument(word.value, "", word.text))
        return arguments

    def present(self, paths: Iterable[str]) -> list[str]:
        """Those that this state has, so that a missing one does not spoil the run. All, if it has none."""
        wanted = unique(paths)
        return list(filter(self.files.has, wanted)) or wanted


class Narrowed(NamedTuple):
    """What is to follow the program's name, in place of `Call.words`."""

    words: list[str]  # Quoted for the shell.
    stops_early: bool = False  # The whole call ends at a failure, although its output may not say so.
    lacks_the_tests: bool = False  # This state has none of them, and the runner would pass without saying so.


@dataclass(frozen=True)
class Narrower:
    """How one runner is narrowed. Both functions give None if none of the tests is this call's."""

    program: str  # A pattern for the name of the program, or of the module after `python -m`.
    narrow: Callable[[Call], Narrowed | None]
    # For a runner that starts out of sight, as behind `make test`: assignments of variables that narrow it.
    # The call's words are then all those of the command.
    by_variables: Callable[[Call], list[str] | None] | None = None


def unique(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))


def quoted(words: Iterable[str]) -> list[str]:
    return [shlex.quote(word) for word in words]


def as_path_argument(path: str) -> str:
    """A runner must not take a file's name for an option."""
    return f"./{path}" if path.startswith(("-", "@")) else path


def options_but(arguments: list[Argument], dropped: str) -> list[str]:
    """The options as they were typed, without those that the pattern matches."""
    return [one.text for one in arguments if one.option and not re.fullmatch(dropped, one.option)]


def values_of(arguments: list[Argument], options: str) -> list[str]:
    """Of the options that the pattern matches. With an empty pattern, the words that stand alone."""
    return [one.value for one in arguments if re.fullmatch(options, one.option)]


def literal(text: str) -> str:
    """A pattern for just this text, in the syntax that JavaScript, Go and CMake share. `re.escape` escapes too much."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)


def any_of(patterns: Iterable[str]) -> str:
    different = unique(patterns)
    return different[0] if len(different) == 1 else f"({'|'.join(different)})"


def is_selected(path: str, arguments: list[Argument], files: Files) -> bool:
    """Whether a call that takes files, folders and globs would run this file."""
    if not values_of(arguments, ""):
        return True
    # An option that is not known here may have been given a path that is not its value.
    return any(_covers(files.relative(one.value.partition("::")[0]), path) for one in arguments if one.value)


def _covers(target: str, path: str) -> bool:
    if re.search(r"[$`]", target):  # Only the shell knows what it stands for.
        return True
    fixed, is_a_glob = re.subn(r"(?s)[*?\[{(].*", "", target)
    if target == "." or (is_a_glob and path.startswith(fixed)):
        return True
    return f"{path}/".startswith(f"{target}/")


def added_to_variable(name: str, words: list[str]) -> str:
    """An assignment that keeps what the variable holds already."""
    return f'{name}="${name} "{shlex.quote(" ".join(words))}'
