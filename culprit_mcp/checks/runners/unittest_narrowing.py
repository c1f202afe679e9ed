"""Narrows unittest: `python -m unittest discover -s tests -p test_cart.py -k '*test_cart.TestCart.test_total'`.

Discovery stays as it is, since it decides what can be imported and under which name. `-p` and `-k` select what there
is, where a test's name as an argument would be an error in a state that lacks it. Django's `manage.py test`, and a
file that ends with `unittest.main()`, take the same options.
"""

import re
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import NamedTuple

from culprit_mcp.checks.runners.narrowing import (
    Argument,
    Call,
    Narrowed,
    Narrower,
    options_but,
    quoted,
    unique,
    values_of,
)

_SWITCHES = r"-[vqfcb]+|--(?:verbose|quiet|failfast|catch|buffer|locals|keepdb|no-?input|reverse|debug-sql|timing)"
_FAIL_FAST = r"-[vqcb]*f[vqcb]*|--failfast"
_PATTERN = r"-p|--pattern"
_START = r"-s|--start-directory"
_DEFAULT_PATTERN = "test*.py"
_ID = re.compile(r"(?P<method>\w+) \((?P<place>[\w.]+)\)(?: .*)?")  # A subtest's description may follow.


class _Test(NamedTuple):
    """A test, or all those of a class or a module that could not be set up."""

    module: str
    name: str  # In full, with `*` for any rest.


def narrow(call: Call) -> Narrowed | None:
    tests = [_test(parts["method"], parts["place"]) for parts in map(_ID.fullmatch, call.tests) if parts]
    first = call.words[0].value if call.words else ""
    is_django = call.program.endswith("manage.py") and first == "test"
    arguments = call.arguments(_SWITCHES, start=int(is_django or first == "discover"))
    alone = [one.text for one in arguments if not one.option]
    if not tests:
        return None
    if is_django:
        words = ["test", *alone, *_pattern_option(tests, values_of(arguments, _PATTERN))]
    elif call.program != "unittest":
        if "unittest.main()" not in call.files.read(call.program):  # Nothing else is known to take its options.
            return None
        words = alone
    elif first == "discover" or not alone:
        words = ["discover", *_discovery(tests, arguments)]
    else:
        words = _names(tests, arguments, call)
        if not words:
            return None
    dropped = f"{_PATTERN}|{_START}|--parallel"
    selection = []
    # Several -k add up, so one for a whole class must not replace the command's own.
    if call.by_name and not (values_of(arguments, "-k") and any("*" in test.name for test in tests)):
        dropped += "|-k|-f|--failfast"
        selection = [word for name in unique(test.name for test in tests) for word in ("-k", f"*{name}")]
    stops_early = bool(values_of(arguments, _FAIL_FAST))
    return Narrowed([*words, *options_but(arguments, dropped), *quoted(selection)], stops_early)


def _test(method: str, place: str) -> _Test:
    if method == "setUpModule":
        return _Test(place, f"{place}.*")
    if place.startswith("unittest.loader._FailedTest"):
        return _Test(method, f"{method}.*")
    owner = place.removesuffix(f".{method}")  # Before Python 3.11, the place ends with the class.
    module = owner.rpartition(".")[0]
    return _Test(module, f"{owner}.*" if method in ("setUpClass", "tearDownClass") else f"{owner}.{method}")


def _discovery(tests: list[_Test], arguments: list[Argument]) -> list[str]:
    """The start, the pattern and the top folder may be given without their options, in that order."""
    alone = [one for one in arguments if not one.option]
    given = dict(zip(("-s", "-p", "-t"), alone, strict=False))
    patterns = [given.pop("-p").value] if "-p" in given else values_of(arguments, _PATTERN)
    folders = [f"{option} {one.text}" for option, one in given.items()]
    folders += [one.text for one in arguments if re.fullmatch(_START, one.option)]
    return [*folders, *_pattern_option(tests, patterns)]


def _pattern_option(tests: list[_Test], given: list[str]) -> list[str]:
    names = unique(f"{test.module.rpartition('.')[2]}.py" for test in tests)
    return ["-p", *quoted([_pattern_for(names, given[-1] if given else _DEFAULT_PATTERN)])]


def _pattern_for(names: list[str], whole: str) -> str:
    """There can be only one, so for several files it goes by the first letter in which they differ."""
    if not all(fnmatchcase(name, whole) for name in names):  # Another module's `load_tests` brought them.
        return whole
    if len(names) == 1:
        return names[0]
    columns = zip(*names, strict=False)
    shared = "".join(letters[0] for letters in takewhile(lambda letters: len(set(letters)) == 1, columns))
    start, _, end = whole.partition("*")
    if not shared.startswith(start) or "*" in end:
        return whole
    letters = "".join(sorted({name[len(shared)] for name in names}))
    pattern = f"{shared}[{letters}]*{end}"
    return pattern if all(fnmatchcase(name, pattern) for name in names) else whole


def _names(tests: list[_Test], arguments: list[Argument], call: Call) -> list[str]:
    """Those of the command's modules, classes and files that hold one of the tests."""

    def holds_a_test(given: Argument) -> bool:
        name = given.value
        if name.endswith(".py"):
            name = call.files.relative(name).removesuffix(".py").replace("/", ".")
        return any(fnmatchcase(test.name, f"{name}.*") or fnmatchcase(name, test.name) for test in tests)

    alone = [one for one in arguments if not one.option]
    if any(re.search(r"[*?$`]", one.value) for one in alone):  # Only the shell knows which they are.
        return [one.text for one in alone]
    return [one.text for one in alone if holds_a_test(one)]


NARROWER = Narrower(r"unittest|.+\.py", narrow)
