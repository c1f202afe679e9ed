"""Narrows Mocha: `mocha test/ --ignore '!{,./}**/cart.js' --grep '^Cart adds up$'`.

Mocha adds the files on its command line to those in its configuration, so naming one would load the others all the
same. Ignoring all others works wherever they are named, and can load nothing that the whole command does not.
Its output names no files, so they are found by the titles in them.
"""

import re
from posixpath import basename

from culprit_mcp.checks.runners.files import Files
from culprit_mcp.checks.runners.narrowing import (
    Argument,
    Call,
    Narrowed,
    Narrower,
    any_of,
    is_selected,
    literal,
    quoted,
    unique,
    values_of,
)
from culprit_mcp.histories.testfiles import is_test_path

_SWITCHES = (
    r"-[bcCipSA]|--(?:bail|recursive|exit|check-leaks|parallel|colors?|no-[\w-]+|invert|sort|full-trace|async-only"
    r"|forbid-\w+|inline-diffs|diff|allow-uncaught|trace-\w+|throw-deprecation|enable-source-maps|experimental-[\w-]+)"
)
_FILTERS = r"-[gfi]|--f?grep|--invert"
_BAIL = r"-b|--bail"
_PARALLEL = r"-p|--parallel"
_CONFIGURATIONS = [f".mocharc.{ending}" for ending in ("js", "cjs", "mjs", "yaml", "yml", "json", "jsonc")]
_ENDINGS = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx", ".coffee")
_HOOK = re.compile(r'"(?:before|after) (?:all|each)" hook.*')
# What a file does for the tests in all the others.
_SHARED_SET_UP = (
    r"^((before|after)(Each)?\(|global(This)?\.[A-Za-z_]+ *=|chai\.(use|should)\(|process\.env\.[A-Z_]+ *=)"
)
_MAX_SET_UP_FILES = 5  # With more, each test file sets itself up.
_QUOTES = "'\"`"


def narrow(call: Call) -> Narrowed | None:
    arguments = call.arguments(_SWITCHES)
    configuration = _configuration(call.files, arguments)
    tests = [test.split(" › ") for test in call.tests]
    files = _files_to_load(tests, call.files)
    if files and "spec" not in configuration and _loads_only_others(files, arguments, call):
        return None
    dropped = _PARALLEL
    added = ["--ignore", _all_but(files)] if files else []
    patterns = list(map(_pattern, tests))
    if call.by_name and all(patterns) and "grep" not in configuration:
        dropped += f"|{_FILTERS}|{_BAIL}"
        added += ["--grep", f"^{any_of(patterns)}$"]
    if not added:
        return None
    if "parallel" in configuration:
        added.append("--no-parallel")
    kept = [one.text for one in arguments if not re.fullmatch(dropped, one.option)]
    bails = bool(values_of(arguments, _BAIL) or re.search(r"\bbail\b(?!\W*false)", configuration))
    return Narrowed([*kept, *quoted(added)], stops_early=bails)


def _configuration(files: Files, arguments: list[Argument]) -> str:
    """As text, since it may be a program."""
    paths = [*_CONFIGURATIONS, "test/mocha.opts", *values_of(arguments, "--config|--opts")]
    return "\n".join([*map(files.read, paths), str(files.read_json("package.json").get("mocha", ""))])


def _loads_only_others(files: list[str], arguments: list[Argument], call: Call) -> bool:
    """A folder that the state lacks may be built from those files."""
    folders = [call.files.relative(given).partition("/")[0] for given in values_of(arguments, "")]
    return all(map(call.files.has, folders)) and not any(is_selected(file, arguments, call.files) for file in files)


def _pattern(titles: list[str]) -> str:
    """For a hook, all the tests of its suite. Empty for a hook outside any suite."""
    if not _HOOK.fullmatch(titles[-1]):
        return literal(" ".join(titles))
    return literal(" ".join(titles[:-1])) + " .*" if titles[:-1] else ""


def _files_to_load(tests: list[list[str]], files: Files) -> list[str]:
    """Nothing unless every test is found, since a title may be made up as the file runs."""
    # A title that holds a quote or a backslash is written otherwise in the source.
    titles = {title for test in tests for title in test if not re.search(r"['\"`\\]", title)}
    if not titles:
        return []
    scripts = files.find(f"{_SHARED_SET_UP}|[{_QUOTES}]{any_of(map(literal, sorted(titles)))}[{_QUOTES}]", _ENDINGS)
    titles_in = {path: {text[1:-1] for text in found if text[0] in _QUOTES} for path, found in scripts.items()}
    homes = [_homes(test, titles_in) for test in tests]
    if not all(homes):
        return []
    set_up = [path for path, found in scripts.items() if is_test_path(path) and len(found) > len(titles_in[path])]
    if len(set_up) > _MAX_SET_UP_FILES:
        set_up = []
    return unique([*(path for paths in homes for path in paths), *set_up])


def _homes(test: list[str], titles_in: dict[str, set[str]]) -> list[str]:
    """The files that hold most of the test's titles. If they lack its outermost suite, those with that too."""
    holding = [path for path, titles in titles_in.items() if titles.intersection(test)]
    holding = list(filter(is_test_path, holding)) or holding
    counts = {path: len(titles_in[path].intersection(test)) for path in holding}
    best = [path for path in holding if counts[path] == max(counts.values())]
    if any(test[0] in titles_in[path] for path in best):
        return best
    return best + [path for path in holding if test[0] in titles_in[path]]


def _all_but(files: list[str]) -> str:
    """By name alone and with any ending, since what is loaded may be built from these into another folder."""
    stems = unique(re.sub(r"[^\w.-]", "?", basename(file).rpartition(".")[0]) for file in files)
    names = stems[0] if len(stems) == 1 else f"{{{','.join(stems)}}}"
    return f"!{{,./}}**/{names}.*"


NARROWER = Narrower("_?mocha|ts-mocha", narrow)
