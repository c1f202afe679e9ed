"""`meson test`. An id is the name that it prints, with the suite and the project: `suite - project:name`."""

import re

from culprit_mcp.checks.runners.findings import Findings, no_tests, rejected
from culprit_mcp.checks.runners.scanning import matches

_RESULT = re.compile(
    r" *(?P<number>\d+)/(?P<planned>\d+) (?P<test>.*\S) +"
    r"(?P<status>OK|SKIP|IGNORED|EXPECTEDFAIL|FAIL|ERROR|TIMEOUT|UNEXPECTEDPASS|INTERRUPT) +[\d.]+s(?P<detail> .*)?"
)
START = _RESULT
END = re.compile(r"Ok: +\d+ *")
_FAILING = ("FAIL", "ERROR", "TIMEOUT", "UNEXPECTEDPASS")
_SIGNAL = re.compile(r"\bSIG[A-Z]+\b")
_NO_TESTS = re.compile(r"No (?:suitable )?tests defined\.")
_BAD_OPTION = re.compile(r"meson(?: test)?: error: (.+)")
_BAD_NAME = re.compile(r"ERROR: (.+ test name does not match any test)")


def read(lines: list[str]) -> Findings:
    findings = Findings()
    complete = False
    for line in lines:
        if result := _RESULT.fullmatch(line):
            findings.ran = True
            complete = complete or result["number"] == result["planned"]
            if result["status"] in _FAILING:
                findings.failed[result["test"]] = _kind(result["status"], result["detail"] or "")
            elif result["status"] == "INTERRUPT":
                findings.cut_short = True
        elif findings.ran and END.fullmatch(line):
            findings.finished += 1
            findings.cut_short = findings.cut_short or not complete  # `--maxfail`.
            complete = False
    if matches(_NO_TESTS, lines):
        findings.mistake = no_tests()
    elif options := matches(_BAD_OPTION, lines) or matches(_BAD_NAME, lines):
        findings.mistake = rejected("meson", options[0][1], 1, 2)
    return findings


def _kind(status: str, detail: str) -> str:
    # The exit status is left out: test frameworks return how many of their cases failed.
    signal = _SIGNAL.search(detail)
    return signal[0] if signal and status == "FAIL" else status
