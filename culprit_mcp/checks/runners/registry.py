"""The runners that can be read. A command may start several, so each reader sees the output."""

import re

from culprit_mcp.checks.runners import cargo, ctest, go, jest, meson, mocha, nextest, node, pytest, unittest, vitest
from culprit_mcp.checks.runners.findings import Findings, combined

# These start test programs and quote their output, which would otherwise be read as a second runner's.
_QUOTING_RUNNERS = [
    (ctest.read, ctest.START, ctest.END),
    (meson.read, meson.START, meson.END),
    (nextest.read, nextest.START, nextest.END),
]
_RUNNERS = [pytest.read, unittest.read, node.read, jest.read, vitest.read, mocha.read, go.read, cargo.read]


def read_runners(lines: list[str]) -> Findings:
    parts = []
    for read, start, end in _QUOTING_RUNNERS:
        parts.append(read(lines))
        lines = _outside(lines, start, end)
    parts.extend(read(lines) for read in _RUNNERS)
    return combined(parts)


def _outside(lines: list[str], start: re.Pattern[str], end: re.Pattern[str]) -> list[str]:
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
