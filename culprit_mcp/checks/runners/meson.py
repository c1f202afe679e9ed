"""`meson test`. An id is the name that it prints, with the suite and the project: `suite - project:name`."""

import re

from culprit_mcp.checks.runners.runner import Mistake, Runner, RunnerReport, no_tests, rejected
from culprit_mcp.checks.runners.scanning import matches

_RESULT = re.compile(
    r" *(?P<number>\d+)/(?P<planned>\d+) (?P<test>.*\S) +"
    r"(?P<status>OK|SKIP|IGNORED|EXPECTEDFAIL|FAIL|ERROR|TIMEOUT|UNEXPECTEDPASS|INTERRUPT) +[\d.]+s(?P<detail> .*)?"
)
_END = re.compile(r"Ok: +\d+ *")
_FAILING = ("FAIL", "ERROR", "TIMEOUT", "UNEXPECTEDPASS")
_SIGNAL = re.compile(r"\bSIG[A-Z]+\b")
_NO_TESTS = re.compile(r"No (?:suitable )?tests defined\.")
_BAD_OPTION = re.compile(r"meson(?: test)?: error: (.+)")
_BAD_NAME = re.compile(r"ERROR: (.+ test name does not match any test)")


def read(lines: list[str]) -> RunnerReport:
    report = RunnerReport()
    complete = False
    for line in lines:
        if result := _RESULT.fullmatch(line):
            report.ran = True
            if result["number"] == result["planned"]:
                complete = True
            if result["status"] in _FAILING:
                report.failed[result["test"]] = _kind(result["status"], result["detail"])
            elif result["status"] == "INTERRUPT":
                report.cut_short = True
        elif report.ran and _END.fullmatch(line):
            report.finished += 1
            if not complete:  # `--maxfail`.
                report.cut_short = True
            complete = False
    report.mistake = _mistake(lines)
    return report


def _kind(status: str, detail: str | None) -> str:
    # The exit status is left out: test frameworks return how many of their cases failed.
    if status == "FAIL" and detail and (signal := _SIGNAL.search(detail)):
        return signal[0]
    return status


def _mistake(lines: list[str]) -> Mistake | None:
    if matches(_NO_TESTS, lines):
        return no_tests()
    complaints = matches(_BAD_OPTION, lines) or matches(_BAD_NAME, lines)
    if complaints:
        return rejected("meson", complaints[0][1], 1, 2)
    return None


RUNNER = Runner(read, invocation=r"meson(?: run)? test", quotes_between=(_RESULT, _END))
