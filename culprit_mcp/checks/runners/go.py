"""`go test`. An id is `package TestName/subtest`, or the package alone if it failed outside any test."""

import re

from culprit_mcp.checks.normalise import kind_of, normalised
from culprit_mcp.checks.runners.findings import Findings, Mistake, no_tests, rejected
from culprit_mcp.checks.runners.scanning import blocks, matches

_PACKAGE = re.compile(r"(?P<result>ok|FAIL|\?)\s+(?P<name>\S+)\s+(?P<detail>(?:[\d.]+s\b|\(cached\)|\[[a-z ]+\]).*)")
_FAILURE = re.compile(r" *--- FAIL: (\S+) \([\d.]+s\)")
_BUILD_HEADING = re.compile(r"# (\S+?)(?:_test)?(?: \[\S+\])?")
_BAD_FLAG = re.compile(r"flag provided but not defined: -(?!test\.).+|invalid .*value .+ for (?:flag )?-.+")
_USAGE = re.compile(r"usage: go test .*|Usage of \S+\.test:")
_PANIC_NOTE = re.compile(r" \[recovered.*\]$")


def read(lines: list[str]) -> Findings:
    findings = Findings()
    build_errors = {heading[1]: body[0] for heading, body in blocks(_BUILD_HEADING, lines) if body}
    # A package is named after its output.
    output: list[str] = []
    for line in lines:
        if package := _PACKAGE.fullmatch(line):
            _add_package(findings, package, output, build_errors)
            output = []
        else:
            output.append(line)
    if unplaced := _failures(output):  # A test binary that was started directly.
        findings.failed.update(unplaced)
        findings.cut_short = True
    findings.mistake = _bad_flag(output) or findings.mistake
    return findings


def _add_package(findings: Findings, package: re.Match[str], output: list[str], build_errors: dict[str, str]) -> None:
    name, detail = package["name"], package["detail"]
    if package["result"] != "?":
        findings.finished += 1
    if package["result"] != "FAIL":
        found_none = "[no test" in detail or "testing: warning: no tests to run" in output
        if found_none and not _has_benchmarks(output):
            findings.mistake = findings.mistake or no_tests()
        else:
            findings.ran = True
    elif failures := _failures(output):
        findings.failed.update({f"{name} {test}": kind for test, kind in failures.items()})
        findings.cut_short = findings.cut_short or _ended_abruptly(output)
    elif mistake := _bad_flag(output):
        findings.mistake = mistake
        findings.cut_short = True
    elif build_errors.get(name, "").endswith(": directory not found"):
        findings.mistake = rejected("go test", build_errors[name], 1)
        findings.cut_short = True
    elif detail.startswith("["):
        findings.failed[name] = f"{detail.strip('[]')}: {normalised(build_errors.get(name, ''))}"
        findings.cut_short = True
    else:
        findings.failed[name] = _panic(output) or f"exit: {normalised(_last_words(output))}"
        findings.cut_short = True


def _failures(output: list[str]) -> dict[str, str]:
    return {failure[1]: _panic(body[:2]) or "assertion" for failure, body in blocks(_FAILURE, output)}


def _panic(output: list[str]) -> str:
    return next((kind_of(_PANIC_NOTE.sub("", line)) for line in output if line.startswith("panic: ")), "")


def _ended_abruptly(output: list[str]) -> bool:
    """A test binary that reaches its end prints a bare FAIL."""
    return "FAIL" not in output or bool(_panic(output))


def _has_benchmarks(output: list[str]) -> bool:
    return any(line.startswith(("Benchmark", "fuzz: ")) for line in output)


def _last_words(output: list[str]) -> str:
    return next((line for line in reversed(output) if line.strip() and not line.startswith("exit status ")), "")


def _bad_flag(output: list[str]) -> Mistake | None:
    if any(line.startswith("=== RUN") for line in output):
        return None
    for flag, body in blocks(_BAD_FLAG, output):
        if matches(_USAGE, body[:1]):
            return rejected("go test", flag[0], 1, 2)
    return None
