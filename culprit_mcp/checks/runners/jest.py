"""Jest. An id is the test's file, suites and name."""

import re

from culprit_mcp.checks.runners.jest_narrowing import JEST
from culprit_mcp.checks.runners.runner import Mistake, Runner, RunnerReport, no_tests, rejected
from culprit_mcp.checks.runners.scanning import blocks, first_error, matches, tallies

# A slow file has its time after its name.
_FILE = re.compile(r" ?(FAIL|PASS) +(\S.*?)(?: \([\d.]+ ?(?:m?s|MB heap size)\b[^()]*\))?")
_FAILURE = re.compile(r"  ● (.+)")
_FILES = re.compile(r"Test Suites: (?P<tallies>.*?)(?P<run>\d+) of (?P<planned>\d+) total")
_TESTS = re.compile(r"Tests: +(.*\d+ total)")
_NO_TESTS = re.compile(r"No tests found(?:, exiting with code \d| related to files changed .*)")
_FILTERED = re.compile(r"Ran all test suites.* with tests matching .*")
_UNRECOGNIZED = re.compile(r"● Unrecognized CLI Parameters?:")


def read(lines: list[str]) -> RunnerReport:
    totals = [tallies(total[1]) for total in matches(_TESTS, lines)]
    finished = len([total for total in totals if "passed" in total or "failed" in total])
    report = RunnerReport(finished=finished, ran=finished > 0, mistake=_mistake(lines))
    if totals:
        report.counted = sum(total.get("failed", 0) for total in totals)
    for file, file_output in blocks(_FILE, lines):
        if file[1] == "PASS":
            continue
        for failure, body in blocks(_FAILURE, file_output):
            if failure[1] != "Console":
                report.failed[f"{file[2]} › {failure[1]}"] = first_error(body)
    report.cut_short = "  ● Test suite failed to run" in lines or _bailed(lines)
    return report


def _bailed(lines: list[str]) -> bool:
    """Whether `--bail` left some files neither run nor skipped."""
    for files in matches(_FILES, lines):
        accounted_for = int(files["run"]) + tallies(files["tallies"]).get("skipped", 0)
        if accounted_for < int(files["planned"]):
            return True
    return False


def _mistake(lines: list[str]) -> Mistake | None:
    for _, body in blocks(_UNRECOGNIZED, lines):
        explanation = " ".join(body).partition("CLI Options Documentation")[0]
        return rejected("Jest", " ".join(explanation.split()).removesuffix("."), 1)
    if matches(_NO_TESTS, lines):
        return no_tests(1)
    if matches(_FILTERED, lines):
        return no_tests()
    return None


RUNNER = Runner(read, invocation="jest", narrower=JEST)
