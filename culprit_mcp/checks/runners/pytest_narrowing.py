"""Narrows pytest: `pytest tests/test_cart.py::test_total -q`.

pytest refuses the whole run if one node id is not found. So an id is given only if its file plainly defines it, and
never with parameters. The rest is left to `-k`, which selects what there is.
"""

import re
import shlex
from posixpath import basename

from culprit_mcp.checks.runners.files import Files
from culprit_mcp.checks.runners.narrowing import (
    Argument,
    Call,
    Narrowed,
    Narrower,
    added_to_variable,
    as_path_argument,
    is_selected,
    options_but,
    quoted,
    unique,
    values_of,
)

_SWITCHES = (
    r"-[qvsxl]+|-[rnpWkmco][^=].*|--(?:quiet|verbose|exitfirst|showlocals|full-trace|strict(?:-\w+)?|no-[\w-]+"
    r"|disable-[\w-]+|doctest-modules|cov-(?:branch|append)|cache-clear|runxfail|continue-on-collection-errors"
    r"|[lfn]f|last-failed|failed-first|pyargs|forked|benchmark-(?:skip|disable))"
)
_WORKERS = r"-n.*|--numprocesses|--dist|--maxprocesses"
_COVERAGE = r"--cov(?:-.+)?"
_STOPPING = r"-x|--exitfirst|--maxfail"
_KEYWORDS = r"-k.*"
# A subtest's description may follow.
_ID = re.compile(r"(?P<file>[^:]+\.(?:py|rst|txt|md))(?:::(?P<names>[\w.:-]+)(?P<parameters>\[.*\])?(?: .*)?)?")
_KEYWORD = re.compile(r"[\w:+.\[\]/-]+")  # All that `-k` can say.
_CONFIGURATIONS = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
_ADDOPTS = re.compile(r"(?m)^addopts *[=:].*(?:\n(?:[ \t\]\"'#].*)?)*")


class _Test:
    """The parts of a node id."""

    def __init__(self, parts: re.Match[str], files: Files) -> None:
        self.file = _find_file(parts["file"], files)
        self.names: list[str] = parts["names"].split("::") if parts["names"] else []
        self.parameters: str = parts["parameters"] or ""

    @property
    def function(self) -> str:
        return "::".join([self.file, *self.names])

    @property
    def keyword(self) -> str:
        if not self.names:
            return basename(self.file)
        with_parameters = self.names[-1] + self.parameters
        return with_parameters if _KEYWORD.fullmatch(with_parameters) else self.names[-1]

    def is_defined_in(self, files: Files) -> bool:
        source = files.read(self.file)
        return all(re.search(rf"(?m)^\s*(?:async )?(?:def|class) {re.escape(name)}\b", source) for name in self.names)


def narrow(call: Call) -> Narrowed | None:
    arguments = call.arguments(_SWITCHES)
    tests = [test for test in _tests_of(call) if is_selected(test.file, arguments, call.files)]
    if not tests or values_of(arguments, "--pyargs"):
        return None
    files = call.present(test.file for test in tests)
    tests = [test for test in tests if test.file in files]
    configured = _configured_options(call.files)
    dropped = f"{_WORKERS}|{_COVERAGE}"
    targets = files
    selection: list[str] = []
    if call.by_name:
        dropped += f"|{_STOPPING}"
        are_defined = all(test.is_defined_in(call.files) for test in tests)
        if are_defined:
            targets = unique(test.function for test in tests)
        if not are_defined or any(test.parameters for test in tests):
            selection = _selection(tests, _own_keywords(arguments), configured)
        if selection:
            dropped += f"|{_KEYWORDS}"
    targets = [within for target in targets for within in _within_the_given(target, arguments, call.files)]
    words = [*quoted(map(as_path_argument, unique(targets))), *options_but(arguments, f"--|{dropped}")]
    return Narrowed([*words, *quoted(selection), *_without_slow_plugins(configured)])


def by_variables(call: Call) -> list[str] | None:
    """Paths in `PYTEST_ADDOPTS` would only add to the command's own, so the pattern for test files is set instead."""
    tests = _tests_of(call)
    names = unique(basename(test.file) for test in tests)
    if not tests or not all(re.fullmatch(r"[\w.-]+\.py", name) for name in names):
        return None
    configured = _configured_options(call.files)
    words = ["-o", f"python_files={' '.join(names)}"]
    if call.by_name:
        words += _selection(tests, "", configured)
    starters = ["Makefile", "tox.ini", "noxfile.py", "justfile", *(word.value for word in call.words)]
    if any(re.search(r"pytest.* --cov\b", call.files.read(path)) for path in starters):
        configured += " --cov"
    words = [*(f'"{word}"' if " " in word else word for word in words), *_without_slow_plugins(configured)]
    assignments = [added_to_variable("PYTEST_ADDOPTS", words)]
    if any(basename(word.value) == "tox" for word in call.words):  # It passes on only the variables that it is told to.
        section = "testenv" if call.files.has("tox.ini") else "env_run_base"
        assignments.append(f"TOX_OVERRIDE={shlex.quote(f'{section}.pass_env+=PYTEST_ADDOPTS')}")
    return assignments


def _tests_of(call: Call) -> list[_Test]:
    return [_Test(parts, call.files) for parts in map(_ID.fullmatch, call.tests) if parts]


def _find_file(printed: str, files: Files) -> str:
    """pytest writes a path from the current folder, or from the one that holds its configuration."""
    for above in files.upwards():
        if above.has(printed):
            return files.path_to(above, printed)
    return files.relative(printed)


def _within_the_given(target: str, arguments: list[Argument], files: Files) -> list[str]:
    """Where the command names single tests, it must not come to run the others beside them."""
    given = []
    for word in values_of(arguments, ""):
        path, separator, names = word.partition("::")
        given.append(files.relative(path) + separator + names)
    if any(re.match(rf"{re.escape(one)}(?:$|::|/)", target) for one in given):
        return [target]
    return [one for one in given if one.startswith((f"{target}::", f"{target}["))] or [target]


def _own_keywords(arguments: list[Argument]) -> str:
    """The command's own `-k` expression. The last one counts."""
    expressions = [one.option[2:] or one.value for one in arguments if re.fullmatch(_KEYWORDS, one.option)]
    return expressions[-1] if expressions else ""


def _selection(tests: list[_Test], own: str, configured: str) -> list[str]:
    """Nothing where a second `-k` would replace one that cannot be repeated here."""
    keywords = unique(test.keyword for test in tests)
    if _has_option(configured, "-k") or re.search("[$`]", own) or not all(map(_KEYWORD.fullmatch, keywords)):
        return []
    expression = " or ".join(keywords)
    return ["-k", f"({own}) and ({expression})" if own else expression]


def _configured_options(files: Files) -> str:
    """The text of the nearest `addopts`, without comments."""
    for above in files.upwards():
        for name in _CONFIGURATIONS:
            if addopts := _ADDOPTS.search(above.read(name)):
                return re.sub(r"(?m)(?:^|\s)#.*", "", addopts[0])
    return ""


def _without_slow_plugins(configured: str) -> list[str]:
    """Workers take longer to start than a few tests to run, and a few tests reach no threshold of coverage."""
    words = []
    if _has_option(configured, "-n|--numprocesses"):
        words.append("-n0")
    if _has_option(configured, "--cov"):
        words.append("--no-cov")
    return words


def _has_option(text: str, options: str) -> bool:
    return bool(re.search(rf"(?<![\w-])(?:{options})", text))


NARROWER = Narrower(r"py\.?test", narrow, by_variables)
