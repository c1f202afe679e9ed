"""Mocha, with the spec or the dot reporter. An id is the test's suites and name: Mocha prints no file."""

import re
from itertools import takewhile

from culprit_mcp.checks.runners.mocha_narrowing import NARROWER
from culprit_mcp.checks.runners.runner import Runner, RunnerReport, no_tests, rejected
from culprit_mcp.checks.runners.scanning import blocks, first_error, indentation, matches

_FAILURE = re.compile(r"  \d+\) (.+)")
_PASSING = re.compile(r"  (\d+) passing \(\w+\)")
_FAILING = re.compile(r"  (\d+) failing")
_HOOK = re.compile(r'("(?:before|after) (?:all|each)" hook.*?)(?: (?:for|in) ".*")?')
_FIRST_FAILURE = re.compile(r" +1\) .+")
_PASS = re.compile(r" +[✔✓] .+")
_DOTS = re.compile(r"  [.,!]+")
_NO_FILES = re.compile(r"Error: No test files found(?:: .+)?")
# Mocha ignores options that it does not know. These words are its option parser's, which other programs use too.
_MISSING_VALUE = re.compile(r"(?:✖ ERROR|Error): (Not enough arguments following: (?:f?grep|reporter|require|ui))")
# How far Mocha indents the parts of a failure.
_FIRST_TITLE_INDENTATION = 7
_MESSAGE_INDENTATIONS = (5, 6)


def read(lines: list[str]) -> RunnerReport:
    passing = [int(total[1]) for total in matches(_PASSING, lines)]
    report = RunnerReport(finished=len(passing), ran=any(passing) or bool(matches(_FAILING, lines)))
    failures = 0
    for failure, body in blocks(_FAILURE, lines):
        titles = _titles(failure[1], body)
        if not titles:
            continue
        failures += 1
        kind = first_error(body[len(titles) - 1 :])
        # A hook is named after the test that it ran for, and the rest of its suite is dropped.
        if hook := _HOOK.fullmatch(titles[-1]):
            titles[-1] = hook[1]
            report.cut_short = True
        report.failed[" › ".join(titles)] = kind
    report.may_have_bailed = failures == 1 and not _went_on_after_failing(lines)
    if totals := matches(_FAILING, lines):
        report.counted = sum(int(total[1]) for total in totals)
    if values := matches(_MISSING_VALUE, lines):
        report.mistake = rejected("Mocha", values[0][1], 1)
    elif matches(_NO_FILES, lines):
        report.mistake = no_tests(1)
    elif passing:
        report.mistake = no_tests()
    return report


def _titles(first: str, body: list[str]) -> list[str]:
    """A failure's suites and name, each indented further, up to a colon. Nothing if this is another numbered line."""
    titles = [first]
    for depth, line in enumerate(body):
        if indentation(line) != _FIRST_TITLE_INDENTATION + 2 * depth:
            break
        titles.append(line.strip())
    message = [line for line in body[len(titles) - 1 :] if line.strip()]
    if not titles[-1].endswith(":") or not message or indentation(message[0]) not in _MESSAGE_INDENTATIONS:
        return []
    return [*titles[:-1], titles[-1].removesuffix(":")]


def _went_on_after_failing(lines: list[str]) -> bool:
    """`--bail` leaves no trace, except that no test follows the one failure."""
    progress = list(takewhile(lambda line: not _FAILING.fullmatch(line), lines))
    dots = "".join(line[0].strip() for line in matches(_DOTS, progress))
    if "." in dots.partition("!")[2]:  # The dot reporter prints ! for a failure, and . for a pass.
        return True
    return any(matches(_PASS, after) for _, after in blocks(_FIRST_FAILURE, progress))


RUNNER = Runner(read, invocation="mocha", narrower=NARROWER)
