"""`go test`. An id is `package TestName/subtest`, or the package alone if it failed outside any test."""

import re

from culprit_mcp.checks.normalise import kind_of, normalised
from culprit_mcp.checks.runners.go_narrowing import NARROWER
from culprit_mcp.checks.runners.runner import Mistake, Runner, RunnerReport, no_tests, rejected
from culprit_mcp.checks.runners.scanning import blocks, matches

_PACKAGE = re.compile(r"(?P<result>ok|FAIL|\?)\s+(?P<name>\S+)\s+(?P<detail>(?:[\d.]+s\b|\(cached\)|\[[a-z ]+\]).*)")
_FAILURE = re.compile(r" *--- FAIL: (\S+) \([\d.]+s\)")
_BUILD_HEADING = re.compile(r"# (\S+?)(?:_test)?(?: \[\S+\])?")
_BAD_FLAG = re.compile(r"flag provided but not defined: -(?!test\.).+|invalid .*value .+ for (?:flag )?-.+")
_USAGE = re.compile(r"usage: go test .*|Usage of \S+\.test:")
_PANIC_NOTE = re.compile(r" \[recovered.*\]$")


def read(lines: list[str]) -> RunnerReport:
    report = RunnerReport()
    build_errors = {heading[1]: body[0] for heading, body in blocks(_BUILD_HEADING, lines) if body}
    # A package is named after its output.
    output: list[str] = []
    for line in lines:
        if package := _PACKAGE.fullmatch(line):
            _add_package(report, package, output, build_errors)
            output = []
        else:
            output.append(line)
    without_a_package = _failures(output)  # From a test binary that was started directly.
    if without_a_package:
        report.failed.update(without_a_package)
        report.cut_short = True
    if mistake := _bad_flag(output):
        report.mistake = mistake
    return report


def _add_package(report: RunnerReport, package: re.Match[str], output: list[str], build_errors: dict[str, str]) -> None:
    if package["result"] != "?":  # That marks a package without test files.
        report.finished += 1
    if package["result"] == "FAIL":
        _add_failed_package(report, package, output, build_errors.get(package["name"], ""))
        return
    found_none = "[no test" in package["detail"] or "testing: warning: no tests to run" in output
    if not found_none or _has_benchmarks(output):
        report.ran = True
    elif not report.mistake:
        report.mistake = no_tests()


def _add_failed_package(report: RunnerReport, package: re.Match[str], output: list[str], build_error: str) -> None:
    name = package["name"]
    failures = _failures(output)
    if failures:
        report.failed.update({f"{name} {test}": kind for test, kind in failures.items()})
        report.cut_short |= _ended_abruptly(output)
        return
    report.cut_short = True  # It failed outside any test.
    if mistake := _bad_flag(output):
        report.mistake = mistake
    elif build_error.endswith(": directory not found"):
        report.mistake = rejected("go test", build_error, 1)
    elif package["detail"].startswith("["):  # As in "[build failed]".
        report.failed[name] = f"{package['detail'].strip('[]')}: {normalised(build_error)}"
    else:
        report.failed[name] = _panic(output) or f"exit: {normalised(_last_words(output))}"


def _failures(output: list[str]) -> dict[str, str]:
    return {failure[1]: _panic(body[:2]) or "assertion" for failure, body in blocks(_FAILURE, output)}


def _panic(output: list[str]) -> str:
    """The kind of the first panic, or nothing."""
    for line in output:
        if line.startswith("panic: "):
            return kind_of(_PANIC_NOTE.sub("", line))
    return ""


def _ended_abruptly(output: list[str]) -> bool:
    """A test binary that reaches its end prints a bare FAIL."""
    return "FAIL" not in output or bool(_panic(output))


def _has_benchmarks(output: list[str]) -> bool:
    return any(line.startswith(("Benchmark", "fuzz: ")) for line in output)


def _last_words(output: list[str]) -> str:
    for line in reversed(output):
        if line.strip() and not line.startswith("exit status "):
            return line
    return ""


def _bad_flag(output: list[str]) -> Mistake | None:
    if any(line.startswith("=== RUN") for line in output):
        return None
    for flag, body in blocks(_BAD_FLAG, output):
        if matches(_USAGE, body[:1]):
            return rejected("go test", flag[0], 1, 2)
    return None


RUNNER = Runner(read, invocation=r"go(?: run)? test", narrower=NARROWER)
