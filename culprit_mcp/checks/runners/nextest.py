"""`cargo nextest`. An id is its own, `crate::binary tests::adds`."""

import re

from culprit_mcp.checks.runners.findings import Findings, no_tests, rejected
from culprit_mcp.checks.runners.scanning import matches

START = re.compile(r" +Starting \d+ tests? across \d+ binar.*")
END = re.compile(r" +Summary \[ *[\d.]+s\] (?P<run>\d+)(?:/(?P<planned>\d+))? tests? run: .*")
_RESULT = re.compile(
    r" *(?:TRY \d+ )?(?P<status>[A-Z][A-Z+ /\d-]*) \[ *[\d.]+s\] (?:\([ \d/─]+\) )?(?P<test>\S+ +\S.*)"
)
_NOT_A_FAILURE = re.compile(r"(?:SETUP )?(?:PASS|LEAK)|SLOW|SKIP|FLAKY.*|TIMEOUT-PASS|TMPASS")
_USAGE = re.compile(r"Usage: cargo[ -]nextest\b.*")
_BAD_OPTION = re.compile(r"error: (.+)")


def read(lines: list[str]) -> Findings:
    findings = Findings()
    if matches(START, lines) or matches(END, lines):
        for result in matches(_RESULT, lines):
            test = " ".join(result["test"].split())
            if _NOT_A_FAILURE.fullmatch(result["status"]):
                findings.failed.pop(test, None)  # It passed when it was tried again.
            else:
                findings.failed[test] = result["status"]
    for summary in matches(END, lines):
        findings.finished += 1
        findings.cut_short = findings.cut_short or summary["planned"] is not None
        findings.ran = findings.ran or int(summary["run"]) > 0
        findings.mistake = no_tests(4)
    if matches(_USAGE, lines) and (options := matches(_BAD_OPTION, lines)):
        findings.mistake = rejected("cargo nextest", options[0][1], 2)
    return findings
