"""CMake's ctest. An id is the test's name, and the kind is ctest's word: Failed, Timeout, SEGFAULT, Not Run."""

import re
from itertools import takewhile

from culprit_mcp.checks.runners.findings import Findings, no_tests, rejected
from culprit_mcp.checks.runners.scanning import blocks, matches

START = re.compile(r" +Start +\d+: .+")
END = re.compile(r"\d+% tests passed(?:, \d+ tests? failed)? out of \d+")
_RESULT = re.compile(r" *(\d+)/(\d+) Test +#\d+: .*")
_FAILURES = re.compile(r"The following tests FAILED:")
_FAILURE = re.compile(r"\s+\d+ - (.+) \(([^()]+)\)(?: [^()]*)?")  # Newer versions add the test's labels.
_NO_TESTS = re.compile(r"No tests were found!!!|No test configuration file found!")
_BAD_OPTION = re.compile(r"CMake Error: (Unknown argument: .+|'--[\w-]+' given invalid value .+)")


def read(lines: list[str]) -> Findings:
    findings = Findings()
    progress = None
    for line in lines:
        if result := _RESULT.fullmatch(line):
            progress = result
            findings.ran = True
        elif END.fullmatch(line):
            findings.finished += 1
            findings.ran = True
            if progress and progress[1] != progress[2]:  # `--stop-on-failure`.
                findings.cut_short = True
    for _, body in blocks(_FAILURES, lines):
        for failure in matches(_FAILURE, list(takewhile(_FAILURE.fullmatch, body))):
            findings.failed[failure[1]] = failure[2]
    # A program that was not built is listed once, in place of all the tests that would be discovered in it.
    if "Not Run" in findings.failed.values():
        findings.cut_short = True
    if matches(_NO_TESTS, lines):
        findings.mistake = no_tests(8)
    elif (options := matches(_BAD_OPTION, lines)) and not any("'cmake --help'" in line for line in lines):
        findings.mistake = rejected("ctest", options[0][1], 1)
    return findings
