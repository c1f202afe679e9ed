"""Narrows Jest and Vitest: `jest 'src/cart\\.test\\.js' -t '^cart adds$' --coverage=false`.

Both take what stands alone as filters on the files that their configuration names, so a missing file does no harm.
"""

import re
from typing import NamedTuple

from culprit_mcp.checks.runners.files import Files
from culprit_mcp.checks.runners.narrowing import (
    Argument,
    Call,
    Narrowed,
    Narrower,
    any_of,
    as_path_argument,
    literal,
    options_but,
    quoted,
    unique,
    values_of,
)

_SWITCHES = (
    r"-[ie]|--(?:runInBand|ci|verbose|silent|coverage|collectCoverage|colors?|forceExit|detectOpenHandles|no-[\w-]+"
    r"|passWithNoTests|runTestsByPath|noStackTrace|logHeapUsage|expand|run|globals|dom|isolate|typecheck)"
)
_COVERAGE = r"--(?:coverage(?:\..+)?|collectCoverage)"
_NAMES = r"-t|--testNamePattern|--test-name-pattern"
_PATHS = r"--testPathPatterns?|--runTestsByPath"
_BAIL = r"-b|--bail"
# These choose files by other means, which a filter would disturb.
_OWN_CHOICE = r"--(?:findRelatedTests|shard|changed|changedSince|onlyChanged|lastCommit)|-o"
_FILE = re.compile(r".+\.(?:[cm]?[jt]sx?|vue|svelte|coffee)")
_JEST_FILE_FAILED = "Test suite failed to run"
_VITEST_SUBCOMMANDS = ("run", "watch", "dev")
_VITEST_OTHER_SUBCOMMANDS = ("related", "bench", "typecheck", "list", "init")


class _Test(NamedTuple):
    """A test or a suite, or a whole file that did not load."""

    file: str
    titles: list[str]


def narrow_jest(call: Call) -> Narrowed | None:
    arguments = call.arguments(_SWITCHES)
    tests = _tests_of(call, " › ", arguments)
    if not tests:
        return None
    files = unique(literal(test.file.removeprefix("./").rpartition("../")[2]) for test in tests)
    words = _words(call, arguments, files, [literal(" ".join(test.titles)) for test in tests])
    return Narrowed([*words, "--coverage=false"], stops_early=bool(values_of(arguments, _BAIL)))


def narrow_vitest(call: Call) -> Narrowed | None:
    first = call.words[0].value if call.words else ""
    subcommand = [first] if first in _VITEST_SUBCOMMANDS else []
    arguments = call.arguments(_SWITCHES, start=len(subcommand))
    tests = _tests_of(call, " > ", arguments)
    if not tests or set(values_of(arguments, "")).intersection((*_VITEST_SUBCOMMANDS, *_VITEST_OTHER_SUBCOMMANDS)):
        return None
    # Vitest 5 puts ` > ` between the titles, and earlier ones a space. A suite whose hook failed is named as a test is.
    names = [" (> )?".join(map(literal, test.titles)) for test in tests]
    words = _words(call, arguments, unique(test.file for test in tests), [name and f"{name}( .*)?" for name in names])
    return Narrowed([*subcommand, *words, "--coverage.enabled=false"], stops_early=bool(values_of(arguments, _BAIL)))


def _words(call: Call, arguments: list[Argument], files: list[str], names: list[str]) -> list[str]:
    """The files come first, since an option that takes a list would swallow them."""
    dropped = f"--|{_COVERAGE}|{_PATHS}"
    selection = []
    if call.by_name and all(names):
        dropped += f"|{_NAMES}|{_BAIL}"
        selection = ["-t", f"^{any_of(names)}$"]
    return [*quoted(map(as_path_argument, files)), *options_but(arguments, dropped), *quoted(selection)]


def _tests_of(call: Call, separator: str, arguments: list[Argument]) -> list[_Test]:
    if values_of(arguments, _OWN_CHOICE):
        return []
    tests = []
    for test in call.tests:
        heading, *titles = re.sub(r" \[ .+ \]$", "", test).split(separator)
        file = _file_in(heading, call.files)
        if _FILE.fullmatch(file) and _passes_the_filters(file, arguments, call.files):
            tests.append(_Test(file, [] if titles == [_JEST_FILE_FAILED] else titles))
    return tests


def _file_in(heading: str, files: Files) -> str:
    """The name of a project may come before the path, which may itself hold spaces."""
    words = heading.split(" ")
    endings = (" ".join(words[start:]) for start in range(len(words)))
    return next((path for path in endings if path and files.has(path)), words[-1])


def _passes_the_filters(file: str, arguments: list[Argument], files: Files) -> bool:
    """Only a filter that is plainly a path can rule a file out."""
    filters = values_of(arguments, "")
    if not filters or not all(map(files.has, filters)):
        return True
    return any(files.relative(one.value) in f"./{file}" for one in arguments if one.value)


JEST = Narrower("jest", narrow_jest)
VITEST = Narrower("vitest", narrow_vitest)
