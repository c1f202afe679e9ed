"""Turns how a command ended into a run that the search can compare with others."""

import re

from culprit_mcp.checks.normalise import ERROR_LINE, normalised
from culprit_mcp.checks.runners import TestReport, read_tests
from culprit_mcp.running.worker import Execution
from culprit_mcp.search.evidence import SET_UP_FAILED, Run
from culprit_mcp.text import clipped, one_line, printable
from shadow.redact import redact

CANNOT_BE_TESTED = 125
_KEPT_OUTPUT, _MAX_TESTS = 6000, 2000
_NOT_THERE = re.compile(
    r"python[\d.]*: (?:No module named|can't open file)|Missing script:|No rule to make target|Failed to spawn"
)
_PROGRESS_DOTS = re.compile(r"(?m)^(?:\S+ )?[.sxXFE]+ +\[ *\d+%\]\n")
_FAILED_RECIPE = re.compile(r"(?m)^g?make(?:\[\d+\])?: \*\*\* \[.*\] Error (\d{1,3})$")
_COMPLAINT = re.compile(r"(?i)error|fail|fatal|panic|assert|expected|exception|not found|wrong|denied")
# What the program around the failing one adds, which is the same for every failure.
_WRAPPING = re.compile(
    r"npm (?:ERR|error)|make(?:\[\d+\])?: |error Command failed| ?ELIFECYCLE|Node\.js v|FAIL(?:ED)?\W*$|\s+at "
)


def interpret(outcome: Execution, timeout: float) -> Run:
    done = outcome.exit
    output = printable(done.output)
    if not outcome.set_up:
        return Run("skip", SET_UP_FAILED, unrunnable=True, output=kept(output), seconds=done.seconds)
    if done.code == CANNOT_BE_TESTED:
        return Run("skip", "skipped", output=kept(output), seconds=done.seconds)
    if done.code is None:
        note = f"{kept(output)}\n[stopped after {timeout:g} s]"
        return Run("fail", "timeout", "timeout", output=note.lstrip(), read=outcome.read, seconds=done.seconds)
    tests = read_tests(output, outcome.junit)
    mistake = _mistake(tests, done.code, output)
    if done.code == 0:
        return Run("pass", output=kept(output) if mistake else "", seconds=done.seconds, mistake=mistake)
    failed = {redact(test): redact(kind) for test, kind in sorted(tests.failed.items())[:_MAX_TESTS]}
    if failed:
        signature, kind = repr(failed), " ".join(sorted({kind.partition(":")[0] for kind in failed.values()}))
    else:
        signature, kind = _error(output)
    return Run(
        "fail",
        redact(f"exit {done.code}: {signature}"),
        kind or f"exit {done.code}",
        failed,
        tests.finished,
        unrunnable=done.code in (126, 127) or bool(not failed and _NOT_THERE.search(output[-2000:])),
        output=kept(output) or f"[no output; exit code {done.code}]",
        read=outcome.read,
        seconds=done.seconds,
        mistake=mistake,
    )


def kept(output: str) -> str:
    """What the ledger keeps of a run's output. The end matters most."""
    output = _PROGRESS_DOTS.sub("", output)
    return clipped(redact(clipped(output, 4 * _KEPT_OUTPUT, 0.25)), _KEPT_OUTPUT, 0.25)


def _mistake(tests: TestReport, code: int, output: str) -> str:
    """In `ctest && ./smoke-test`, that ctest found nothing is not why the command failed."""
    if tests.mistake is None:
        return ""
    # make exits with 2 whatever its recipe did, and prints the recipe's code.
    if code == 2 and (recipe := _FAILED_RECIPE.search(output)):
        code = int(recipe[1])
    return one_line(redact(tests.mistake.clause)) if code in tests.mistake.exit_codes else ""


def _error(output: str) -> tuple[str, str]:
    lines = [line[:400] for line in output.split("\n")[-400:] if line.strip() and not _WRAPPING.match(line)]
    if errors := [(index, error) for index, line in enumerate(lines) if (error := ERROR_LINE.match(line))]:
        index, error = errors[-1]
        # A bare `assert` has no message, so its source line tells it from the next one.
        source = [line for line in lines[max(index - 2, 0) : index] if line.startswith("    ") and line.strip(" ^~")]
        return f"{error['name']}: {normalised(error['message'] or ''.join(source[-1:]))}", error["name"]
    telling = [line for line in lines if _COMPLAINT.search(line)][-3:] or lines[-1:]
    return " | ".join(map(normalised, telling)), ""
