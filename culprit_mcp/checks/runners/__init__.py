"""Reads which tests failed from the output of the common test runners and compilers."""

import re
from dataclasses import dataclass, field

from culprit_mcp.checks.runners import compilers, junit_xml, workspaces
from culprit_mcp.checks.runners.findings import Findings, Mistake, combined
from culprit_mcp.checks.runners.registry import read_runners

_LONGEST_LINE = 1000  # So that no pattern's time grows faster than the output.
# How runners that have no reader here count the tests that they ran.
_OTHER_TESTS = re.compile(
    r"(?i)\b[1-9]\d* (?:(?:tests? )?passed|examples?,|specs?,|runs,)|Tests run: [1-9]|^OK \([1-9]"
)


@dataclass(frozen=True)
class TestReport:
    failed: dict[str, str] = field(default_factory=dict)  # Test id to kind of failure.
    finished: int = 0  # How many runners reached their end; 0 if any was cut short.
    mistake: Mistake | None = None  # Only when nothing shows that a test ran.


def read_tests(output: str, junit: list[bytes]) -> TestReport:
    lines = [line[:_LONGEST_LINE] for line in output.split("\n")]
    packages = {package: _read_package(package, own) for package, own in workspaces.split(lines).items()}
    printed = combined(packages.values())
    written = junit_xml.read(junit)
    if failed := written.failed or printed.failed:
        if printed.cut_short or workspaces.stopped_early(lines):
            return TestReport(failed)
        return TestReport(failed, printed.finished or len(junit))
    if printed.ran or written.ran or printed.mistake is None:
        return TestReport()
    # A package that says nothing known may have run tests all the same.
    unexplained = any(package != workspaces.ROOT and not found.mistake for package, found in packages.items())
    if unexplained or any(map(_OTHER_TESTS.search, lines)):
        return TestReport()
    return TestReport(mistake=printed.mistake)


def _read_package(package: workspaces.Package, lines: list[str]) -> Findings:
    findings = read_runners(lines)
    findings.failed = findings.failed or compilers.read(lines)
    findings.failed = {package.id_prefix + test: kind for test, kind in findings.failed.items()}
    return findings
