"""`cargo test`. An id is `tests::adds (-p cart --lib)`, with the options that select the test's binary.

Each binary counts as a runner that finished. Cargo takes them in a fixed order and stops after the first that fails,
so a run that stopped before some binary has a lower count than one that reached it.
"""

import re

from culprit_mcp.checks.runners.cargo_narrowing import TEST
from culprit_mcp.checks.runners.runner import Mistake, Runner, RunnerReport, no_tests, rejected
from culprit_mcp.checks.runners.scanning import blocks, matches, tallies

_BINARY = re.compile(r" +(?:Running .+ \(.+\)|Doc-tests \S+)")
_START = re.compile(r"running (\d+) tests?")
_FAILURE = re.compile(r"test (.+?)(?: - (?:should panic|compile fail|compile))? \.\.\. FAILED")
_LISTED = re.compile(r"    (\S.*)")
_RERUN = re.compile(r"error: (?:doc)?test failed, to rerun pass [`'](.+)[`']")
_LINE_NUMBER = re.compile(r" ?\(line \d+\)")
_BAD_OPTION = re.compile(r"error: (.+)")
_USAGE = re.compile(r"Usage: cargo test\b.*")
_BAD_TEST_OPTION = re.compile(r"error: (Unrecognized option: .+|Argument to option .+ missing)")
_NO_TARGET = re.compile(r"error: (no test target named .+)")


def read(lines: list[str]) -> RunnerReport:
    counts = [int(start[1]) for start in matches(_START, lines)]
    report = RunnerReport(ran=any(counts), mistake=_mistake(lines))
    # A binary with a harness of its own runs its tests without counting them.
    if counts and len(counts) >= len(matches(_BINARY, lines)) and not report.mistake:
        report.mistake = no_tests()
    report.cut_short = any(line.startswith("error: could not compile ") for line in lines)
    _add_binaries(report, lines)
    return report


def _add_binaries(report: RunnerReport, lines: list[str]) -> None:
    """Add each test binary's failures. Cargo names a binary only after its output, in the advice to rerun it."""
    tests: list[str] = []  # The failures of the binary that is not named yet.
    listed: list[str] | None = None  # The names under "failures:", or None outside that list.
    reached_end = False
    for line in lines:
        if _START.fullmatch(line):
            reached_end = False
        elif failure := _FAILURE.fullmatch(line):
            tests.append(failure[1])
        elif line == "failures:":
            listed = []
        elif line.startswith("test result: "):
            if listed:
                tests.extend(listed)
            listed = None
            reached_end = line.startswith("test result: FAILED")
            report.finished += 1
            report.counted = (report.counted or 0) + tallies(line).get("failed", 0)
        elif rerun := _RERUN.fullmatch(line):
            report.failed.update({_id(test, rerun[1]): "" for test in tests})
            # It crashed, or has a harness of its own. Either way its tests are not accounted for.
            if not reached_end and report.ran:
                report.failed[f"({rerun[1]})"] = ""
                report.cut_short = True
            tests = []
            reached_end = False
        elif listed is not None and (name := _LISTED.fullmatch(line)):
            listed.append(name[1])
    report.failed.update({_id(test, ""): "" for test in tests})


def _id(test: str, binary: str) -> str:
    name = _LINE_NUMBER.sub("", test)
    # A doc-test's name starts with its file.
    if not binary or binary.endswith("--doc"):
        return name
    return f"{name} ({binary})"


def _mistake(lines: list[str]) -> Mistake | None:
    options = matches(_BAD_OPTION, lines)
    if options and matches(_USAGE, lines):
        return rejected("cargo test", options[0][1], 1)
    if targets := matches(_NO_TARGET, lines):
        return rejected("cargo test", targets[0][1], 101)
    for option, body in blocks(_BAD_TEST_OPTION, lines):
        if matches(_RERUN, body[:2]):
            return rejected("cargo test", option[1], 101)
    return None


RUNNER = Runner(read, invocation=r"cargo(?: run)? test", narrower=TEST)
