"""CMake's ctest. An id is the test's name, and the kind is ctest's word: Failed, Timeout, SEGFAULT, Not Run."""

import re
from itertools import takewhile

from culprit_mcp.checks.runners.narrowing import Call, Narrowed, Narrower, any_of, literal, quoted
from culprit_mcp.checks.runners.runner import Mistake, Runner, RunnerReport, no_tests, rejected
from culprit_mcp.checks.runners.scanning import blocks, matches

_START = re.compile(r" +Start +\d+: .+")
_END = re.compile(r"\d+% tests passed(?:, \d+ tests? failed)? out of \d+")
_RESULT = re.compile(r" *(?P<number>\d+)/(?P<planned>\d+) Test +#\d+: .*")
_FAILURES = re.compile(r"The following tests FAILED:")
_FAILURE = re.compile(r"\s+\d+ - (.+) \(([^()]+)\)(?: [^()]*)?")  # Newer versions add the test's labels.
_NO_TESTS = re.compile(r"No tests were found!!!|No test configuration file found!")
_BAD_OPTION = re.compile(r"CMake Error: (Unknown argument: .+|'--[\w-]+' given invalid value .+)")
_SWITCHES = r"-j\d+|-V+|-Q|--(?:output-on-failure|stop-on-failure|verbose|quiet|progress|schedule-random)"
_SELECTING = r"-R|--tests-regex"
_OWN_CHOICE = r"-[IUSDT]|--(?:union|rerun-failed|build-and-test)"  # Tests by their number, or a dashboard's steps.


def read(lines: list[str]) -> RunnerReport:
    report = RunnerReport()
    progress = None
    for line in lines:
        if result := _RESULT.fullmatch(line):
            progress = result
            report.ran = True
        elif _END.fullmatch(line):
            report.finished += 1
            report.ran = True
            if progress and progress["number"] != progress["planned"]:  # `--stop-on-failure`.
                report.cut_short = True
    for _, body in blocks(_FAILURES, lines):
        for failure in matches(_FAILURE, list(takewhile(_FAILURE.fullmatch, body))):
            report.failed[failure[1]] = failure[2]
    # A program that was not built is listed once, in place of all the tests that would be discovered in it.
    if "Not Run" in report.failed.values():
        report.cut_short = True
    report.mistake = _mistake(lines)
    return report


def _mistake(lines: list[str]) -> Mistake | None:
    if matches(_NO_TESTS, lines):
        return no_tests(8)
    options = matches(_BAD_OPTION, lines)
    if options and not any("'cmake --help'" in line for line in lines):  # CMake itself complains in the same words.
        return rejected("ctest", options[0][1], 1)
    return None


def narrow(call: Call) -> Narrowed | None:
    """A test is a program, so there is no file to fall back on. ctest adds the fixtures that a test needs."""
    arguments = call.arguments(_SWITCHES)
    if not call.by_name or any(re.fullmatch(_OWN_CHOICE, one.option) for one in arguments):
        return None
    kept = [one.text for one in arguments if not re.fullmatch(_SELECTING, one.option)]
    return Narrowed([*kept, "-R", *quoted([f"^{any_of(map(literal, call.tests))}$"])])


RUNNER = Runner(read, invocation="ctest", quotes_between=(_START, _END), narrower=Narrower("ctest", narrow))
