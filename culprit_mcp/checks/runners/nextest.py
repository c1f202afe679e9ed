"""`cargo nextest`. An id is its own, `crate::binary tests::adds`."""

import re

from culprit_mcp.checks.runners.cargo_narrowing import NEXTEST
from culprit_mcp.checks.runners.runner import Runner, RunnerReport, no_tests, rejected
from culprit_mcp.checks.runners.scanning import matches

_START = re.compile(r" +Starting \d+ tests? across \d+ binar.*")
_END = re.compile(r" +Summary \[ *[\d.]+s\] (?P<run>\d+)(?:/(?P<planned>\d+))? tests? run: .*")
_RESULT = re.compile(
    r" *(?:TRY \d+ )?(?P<status>[A-Z][A-Z+ /\d-]*) \[ *[\d.]+s\] (?:\([ \d/─]+\) )?(?P<test>\S+ +\S.*)"
)
_NOT_A_FAILURE = re.compile(r"(?:SETUP )?(?:PASS|LEAK)|SLOW|SKIP|FLAKY.*|TIMEOUT-PASS|TMPASS")
_USAGE = re.compile(r"Usage: cargo[ -]nextest\b.*")
_BAD_OPTION = re.compile(r"error: (.+)")


def read(lines: list[str]) -> RunnerReport:
    report = RunnerReport()
    if matches(_START, lines) or matches(_END, lines):
        for result in matches(_RESULT, lines):
            test = " ".join(result["test"].split())
            if _NOT_A_FAILURE.fullmatch(result["status"]):
                report.failed.pop(test, None)  # It passed when it was tried again.
            else:
                report.failed[test] = result["status"]
    for summary in matches(_END, lines):
        report.finished += 1
        if summary["planned"] is not None:  # It says how many were planned only when it ran fewer.
            report.cut_short = True
        if int(summary["run"]) > 0:
            report.ran = True
        report.mistake = no_tests(4)
    options = matches(_BAD_OPTION, lines)
    if options and matches(_USAGE, lines):
        report.mistake = rejected("cargo nextest", options[0][1], 2)
    return report


RUNNER = Runner(read, invocation="cargo nextest run", quotes_between=(_START, _END), narrower=NEXTEST)
