"""The test runners that are known."""

import re

from culprit_mcp.checks.runners import (
    cargo,
    ctest,
    go,
    jest,
    meson,
    mocha,
    nextest,
    node,
    promptfoo,
    pytest,
    unittest,
    vitest,
)
from culprit_mcp.checks.runners.runner import RunnerReport, combined

# A runner that quotes other programs' output hides it from those below, so such runners come first.
RUNNERS = (
    ctest.RUNNER,
    meson.RUNNER,
    nextest.RUNNER,
    promptfoo.RUNNER,
    pytest.RUNNER,
    unittest.RUNNER,
    node.RUNNER,
    jest.RUNNER,
    vitest.RUNNER,
    mocha.RUNNER,
    go.RUNNER,
    cargo.RUNNER,
)
NARROWERS = [runner.narrower for runner in RUNNERS if runner.narrower]
# Commands that are known to run tests, and have no module that reads their output.
_OTHER_INVOCATIONS = ("rspec", r"(?:make|dotnet|deno|mix|swift|npm|pnpm|yarn|bun)(?: run)? test")

# A regular expression without capturing groups for the words that start any test runner.
INVOCATION = "(?:{})".format("|".join([*(runner.invocation for runner in RUNNERS), *_OTHER_INVOCATIONS]))


def read_runners(lines: list[str]) -> RunnerReport:
    """A command may start several runners, so each one reads the output."""
    reports = []
    for runner in RUNNERS:
        reports.append(runner.read(lines))
        if runner.quotes_between:
            lines = _outside(lines, *runner.quotes_between)
    return combined(reports)


def _outside(lines: list[str], start: re.Pattern[str], end: re.Pattern[str]) -> list[str]:
    """The lines that are not between a `start` and its `end`."""
    outside: list[str] = []
    inside: list[str] = []
    for line in lines:
        if inside and end.fullmatch(line):
            inside = []
        elif inside or start.fullmatch(line):
            inside.append(line)
        else:
            outside.append(line)
    # A start with no end may be any program's line.
    return outside + inside
