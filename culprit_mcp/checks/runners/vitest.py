"""Vitest. An id is `file > suite > test`, or `file [ file ]` for a file that did not load."""

import re

from culprit_mcp.checks.runners.jest_narrowing import VITEST
from culprit_mcp.checks.runners.runner import Mistake, Runner, RunnerReport, no_tests, rejected
from culprit_mcp.checks.runners.scanning import blocks, first_error, matches, tallies

_FAILURE = re.compile(r" +FAIL +(\S.*(?: > .+| \[ .+ \]))")
_TOTAL = re.compile(r" +(?P<of>Test Files|Tests)  (?P<tallies>\d+ [a-z ]+(?:\| \d+ [a-z ]+)*)\((?P<planned>\d+)\)")
_FAILED_SUITES = re.compile(r"⎯+ Failed Suites \d+ ⎯+")
_NO_FILES = re.compile(r"No test files found, exiting with code \d")
_BAD_OPTION = re.compile(r"CACError: (.+)")


def read(lines: list[str]) -> RunnerReport:
    report = RunnerReport(cut_short=bool(matches(_FAILED_SUITES, lines)))
    # Tests with the same error are listed together, above one copy of it.
    kind = ""
    for failure, body in reversed(list(blocks(_FAILURE, lines))):
        if body:
            kind = first_error(body)
        report.failed[failure[1]] = kind
    for total in matches(_TOTAL, lines):
        accounted_for = sum(map(int, re.findall(r"\d+", total["tallies"])))
        if accounted_for < int(total["planned"]):  # `--bail`.
            report.cut_short = True
        if total["of"] != "Tests":
            continue
        report.counted = (report.counted or 0) + tallies(total["tallies"]).get("failed", 0)
        if "passed" in total["tallies"] or "fail" in total["tallies"]:
            report.finished += 1
            report.ran = True
        else:
            report.mistake = Mistake("it skipped every test", (0,))
    if matches(_NO_FILES, lines):
        report.mistake = no_tests(1)
    # Other programs use the same library for their options.
    options = matches(_BAD_OPTION, lines)
    if options and any("/vitest/dist/" in line for line in lines):
        report.mistake = rejected("Vitest", options[0][1], 1)
    return report


RUNNER = Runner(read, invocation=r"vitest(?: run)?", narrower=VITEST)
