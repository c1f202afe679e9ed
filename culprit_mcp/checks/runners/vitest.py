"""Vitest. An id is `file > suite > test`, or `file [ file ]` for a file that did not load."""

import re

from culprit_mcp.checks.runners.findings import Findings, Mistake, no_tests, rejected
from culprit_mcp.checks.runners.scanning import blocks, first_error, matches

_FAILURE = re.compile(r" +FAIL +(\S.*(?: > .+| \[ .+ \]))")
_TOTAL = re.compile(r" +(Test Files|Tests)  (\d+ [a-z ]+(?:\| \d+ [a-z ]+)*)\((\d+)\)")
_FAILED_SUITES = re.compile(r"⎯+ Failed Suites \d+ ⎯+")
_NO_FILES = re.compile(r"No test files found, exiting with code \d")
_BAD_OPTION = re.compile(r"CACError: (.+)")


def read(lines: list[str]) -> Findings:
    findings = Findings(cut_short=bool(matches(_FAILED_SUITES, lines)))
    # Tests with the same error are listed together, above one copy of it.
    kind = ""
    for failure, body in reversed(list(blocks(_FAILURE, lines))):
        if body:
            kind = first_error(body)
        findings.failed[failure[1]] = kind
    for total in matches(_TOTAL, lines):
        if sum(map(int, re.findall(r"\d+", total[2]))) < int(total[3]):  # `--bail` leaves some unaccounted for.
            findings.cut_short = True
        if total[1] != "Tests":
            continue
        if "passed" in total[2] or "fail" in total[2]:
            findings.finished += 1
            findings.ran = True
        else:
            findings.mistake = Mistake("it skipped every test", (0,))
    if matches(_NO_FILES, lines):
        findings.mistake = no_tests(1)
    # Other programs use the same library for their options.
    if (options := matches(_BAD_OPTION, lines)) and any("/vitest/dist/" in line for line in lines):
        findings.mistake = rejected("Vitest", options[0][1], 1)
    return findings
