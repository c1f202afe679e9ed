"""Narrows Node's runner: `node --test --test-name-pattern='^cart$' test/cart.test.js`.

Only the outermost name is matched, since a subtest runs only if the test around it does.
"""

import re

from culprit_mcp.checks.runners.narrowing import (
    Call,
    Narrowed,
    Narrower,
    any_of,
    as_path_argument,
    is_selected,
    literal,
    options_but,
    quoted,
    values_of,
)
from culprit_mcp.histories.testfiles import is_test_path

_SWITCHES = (
    r"--(?:test|test-only|test-force-exit|no-[\w-]+|enable-source-maps|expose-\w+|trace-\w+|throw-deprecation"
    r"|experimental-(?!loader|default-type|test-isolation|config-file)[\w-]+)"
)
_COVERAGE = r"--experimental-test-coverage|--test-coverage-.+"
_FILE = re.compile(r".+\.[cm]?[jt]sx?")


def narrow(call: Call) -> Narrowed | None:
    arguments = call.arguments(_SWITCHES)
    options = [one.option for one in arguments]
    # After the name of a script, `--test` is that script's.
    if "--test" not in options or "" in options[: options.index("--test")] or "--test-shard" in options:
        return None
    names_by_file: dict[str, list[str]] = {}
    for test in call.tests:
        printed, *names = test.split(" › ")
        file = call.files.relative(printed)
        # The file is where the test was declared, which may be a helper that is never run by itself.
        is_run = is_selected(file, arguments, call.files) if "" in options else is_test_path(file)
        if _FILE.fullmatch(file) and is_run:
            names_by_file.setdefault(file, []).append(names[0] if names else "")
    if not names_by_file:
        return None
    files = call.present(names_by_file)
    names = [name for file in files for name in names_by_file[file]]
    words = options_but(arguments, f"--|{_COVERAGE}")
    lacks_the_tests = False
    if call.by_name and all(names) and not values_of(arguments, "--test-name-pattern"):
        words.append(f"--test-name-pattern={quoted([f'^{any_of(map(literal, names))}$'])[0]}")
        # From Node 22 on, a file in which nothing matches counts as a test that passed.
        sources = "".join(map(call.files.read, files)).replace("\\", "")
        lacks_the_tests = bool(sources) and not any(name.replace("\\", "") in sources for name in names)
    return Narrowed([*words, *quoted(map(as_path_argument, files))], lacks_the_tests=lacks_the_tests)


NARROWER = Narrower("node|tsx", narrow)
