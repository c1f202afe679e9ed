"""Turns how a command ended into a run that the search can compare with others."""

import re
from dataclasses import replace

from culprit_mcp.checks.normalise import ERROR_LINE, normalised
from culprit_mcp.checks.runners import TestReport, read_tests
from culprit_mcp.running.tracing.summary import executed_lines
from culprit_mcp.running.worker import Execution
from culprit_mcp.search.evidence import SET_UP_FAILED, Run
from culprit_mcp.search.judges.target import error_class
from culprit_mcp.text import kept_output, one_line, printable
from shadow.redact import redact

CANNOT_BE_TESTED = 125
CANNOT_BE_STARTED = (126, 127)  # The shell's codes for a program that is not executable, or not there.
_MAX_TESTS = 2000
_NOT_THERE = re.compile(
    r"python[\d.]*: (?:No module named|can't open file)|Missing script:|No rule to make target|Failed to spawn"
)
_FAILED_RECIPE = re.compile(r"(?m)^g?make(?:\[\d+\])?: \*\*\* \[.*\] Error (\d{1,3})$")
_COMPLAINT = re.compile(r"(?i)error|fail|fatal|panic|assert|expected|exception|not found|wrong|denied")
# What the program around the failing one adds, which is the same for every failure.
_WRAPPING = re.compile(
    r"npm (?:ERR|error)|make(?:\[\d+\])?: |error Command failed| ?ELIFECYCLE|Node\.js v|FAIL(?:ED)?\W*$|\s+at "
)


def interpret(execution: Execution, timeout: float) -> Run:
    run = _untraced(execution, timeout)
    if execution.trace is None:
        return run
    return replace(run, traced=True, executed=executed_lines(execution.trace, run.failed_tests))


def _untraced(execution: Execution, timeout: float) -> Run:
    ended = execution.exit
    output = printable(ended.output)
    if not execution.set_up:
        return Run("skip", SET_UP_FAILED, unrunnable=True, output=kept_output(output), seconds=ended.seconds)
    if ended.code == CANNOT_BE_TESTED:
        return Run("skip", "skipped", output=kept_output(output), seconds=ended.seconds)
    if ended.code is None:
        said = f"{kept_output(output)}\n[stopped after {timeout:g} s]".lstrip()
        return Run("fail", "timeout", "timeout", output=said, read=execution.read, seconds=ended.seconds)
    tests = read_tests(output, execution.junit)
    mistake = _mistake(tests, ended.code, output)
    if ended.code == 0:
        return Run("pass", output=kept_output(output) if mistake else "", seconds=ended.seconds, mistake=mistake)
    return replace(_failure(tests, ended.code, output), read=execution.read, seconds=ended.seconds, mistake=mistake)


def _failure(tests: TestReport, code: int, output: str) -> Run:
    failed = {redact(test): redact(kind) for test, kind in sorted(tests.failed.items())[:_MAX_TESTS]}
    if failed:
        signature = repr(failed)
        kind = " ".join(sorted({error_class(kind) for kind in failed.values()}))
    else:
        signature, kind = _error(output)
    misses_its_program = not failed and bool(_NOT_THERE.search(output[-2000:]))
    return Run(
        "fail",
        signature=redact(f"exit {code}: {signature}"),
        kind=kind or f"exit {code}",
        failed_tests=failed,
        finished=tests.finished,
        unrunnable=code in CANNOT_BE_STARTED or misses_its_program,
        output=kept_output(output) or f"[no output; exit code {code}]",
    )


def _mistake(tests: TestReport, code: int, output: str) -> str:
    """In `ctest && ./smoke-test`, that ctest found nothing is not why the command failed."""
    if tests.mistake is None:
        return ""
    # make exits with 2 whatever its recipe did, and prints the recipe's code.
    if code == 2 and (recipe := _FAILED_RECIPE.search(output)):
        code = int(recipe[1])
    return one_line(redact(tests.mistake.clause)) if code in tests.mistake.exit_codes else ""


def _error(output: str) -> tuple[str, str]:
    """A signature and a kind for a failure that names no test."""
    lines = [line[:400] for line in output.split("\n")[-400:] if line.strip() and not _WRAPPING.match(line)]
    for index in reversed(range(len(lines))):
        if error := ERROR_LINE.match(lines[index]):
            message = error["message"] or _source_line(lines[:index])
            return f"{error['name']}: {normalised(message)}", error["name"]
    complaints = [line for line in lines if _COMPLAINT.search(line)]
    telling = complaints[-3:] or lines[-1:]
    return " | ".join(map(normalised, telling)), ""


def _source_line(before: list[str]) -> str:
    """A bare `assert` has no message, so the line that the traceback quotes tells it from the next one."""
    quoted = [line for line in before[-2:] if line.startswith("    ") and line.strip(" ^~")]
    return quoted[-1] if quoted else ""
