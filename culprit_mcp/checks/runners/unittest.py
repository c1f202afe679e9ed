"""Python's unittest. An id is `test_total (test_cart.TestCart.test_total)`."""

import re

from culprit_mcp.checks.runners.runner import Runner, RunnerReport, no_tests, rejected
from culprit_mcp.checks.runners.scanning import blocks, first_error, matches
from culprit_mcp.checks.runners.unittest_narrowing import NARROWER

_RULE = re.compile(r"={5,}")
_FAILURE = re.compile(r"(?:FAIL|ERROR): (\w+ \(.+)")
_END = re.compile(r"Ran (\d+) tests? in .*")
_FAILED = re.compile(r"FAILED \((?:failures=(\d+))?(?:, )?(?:errors=(\d+))?.*\)")
_USAGE = re.compile(r"\S+ -m unittest(?: discover)?: error: (.+)")
# Each of these stands for tests that were never started.
_NOT_A_TEST = re.compile(r"unittest\.loader\._FailedTest|^setUp(?:Class|Module) ")
_ENDS_WITHOUT_FAILING = re.compile(r"(?:[.sxu]|\bok|\bskipped .*|expected failure)$")


def read(lines: list[str]) -> RunnerReport:
    counts = [int(end[1]) for end in matches(_END, lines)]
    report = RunnerReport(finished=len(counts), ran=any(counts))
    for _, body in blocks(_RULE, lines):
        if body and (failure := _FAILURE.fullmatch(body[0])):
            report.failed[failure[1]] = first_error(body)
    report.cut_short = any(map(_NOT_A_TEST.search, report.failed))
    report.may_have_bailed = len(report.failed) == 1 and not _went_on_after_failing(lines)
    if totals := matches(_FAILED, lines):
        report.counted = sum(int(count) for total in totals for count in total.groups("0"))
    if usage := matches(_USAGE, lines):
        report.mistake = rejected("unittest", usage[0][1], 2)
    elif counts:
        report.mistake = no_tests(5)
    return report


def _went_on_after_failing(lines: list[str]) -> bool:
    """`--failfast` leaves no trace, except that the one failure is the last result in the progress above it."""
    progress = ""
    for line in lines:
        if _FAILURE.fullmatch(line):
            break
        if line and not _RULE.fullmatch(line):
            progress = line
    return bool(_ENDS_WITHOUT_FAILING.search(progress))


RUNNER = Runner(read, invocation=r"unittest(?: discover)?", narrower=NARROWER)
