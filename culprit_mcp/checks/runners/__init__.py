"""Reads which tests failed from the output of the common test runners and compilers."""

import re
from dataclasses import dataclass, field
from itertools import groupby, islice

from culprit_mcp.checks.runners import compilers, junit_xml, workspaces
from culprit_mcp.checks.runners.registry import read_runners
from culprit_mcp.checks.runners.runner import Mistake, RunnerReport, combined

_LONGEST_LINE = 1000  # So that no pattern's time grows faster than the output.
_MOST_ALIKE = 100  # Equal lines in a row. More come from a loop that prints, and each reader would scan them all.
# How runners that have no reader here count the tests that they ran.
_OTHER_TESTS = re.compile(
    r"(?i)\b[1-9]\d* (?:(?:tests? )?passed|examples?,|specs?,|runs,)|Tests run: [1-9]|^OK \([1-9]"
)


@dataclass(frozen=True)
class TestReport:
    """What a command's output says about its tests, from all the runners that it started."""

    failed: dict[str, str] = field(default_factory=dict)  # Test id to kind of failure.
    finished: int = 0  # How many runners reached their end; 0 if any was cut short.
    mistake: Mistake | None = None  # Only when nothing shows that a test ran.
    # Whether `failed` is all: no runner said that it stopped early, and each failure that they counted is listed.
    # None if they counted none.
    is_complete: bool | None = field(default=None, compare=False)


def read_tests(output: str, junit: list[bytes]) -> TestReport:
    """`junit` holds the JUnit XML reports that the command wrote. Their failures are preferred to the printed ones."""
    lines = [line[:_LONGEST_LINE] for _, same in groupby(output.split("\n")) for line in islice(same, _MOST_ALIKE)]
    packages = {package: _read_package(package, own) for package, own in workspaces.split(lines).items()}
    printed = combined(packages.values())
    written = junit_xml.read(junit)
    failed = written.failed or printed.failed
    if failed:
        if printed.cut_short or workspaces.stopped_early(lines):
            return TestReport(failed, is_complete=False)
        finished = 0 if printed.may_have_bailed else printed.finished or len(junit)
        is_complete = None if printed.counted is None else len(failed) >= printed.counted
        return TestReport(failed, finished, is_complete=is_complete)
    if printed.ran or written.ran or printed.mistake is None or _other_tests_may_have_run(packages, lines):
        return TestReport()
    return TestReport(mistake=printed.mistake)


def _other_tests_may_have_run(packages: dict[workspaces.Package, RunnerReport], lines: list[str]) -> bool:
    """Whether a runner that is not known here may have run tests, in a workspace's package or anywhere else."""
    for package, report in packages.items():
        if package != workspaces.ROOT and not report.mistake:
            return True
    return any(map(_OTHER_TESTS.search, lines))


def _read_package(package: workspaces.Package, lines: list[str]) -> RunnerReport:
    report = read_runners(lines)
    failed = report.failed or compilers.read(lines)
    report.failed = {package.id_prefix + test: kind for test, kind in failed.items()}
    return report
