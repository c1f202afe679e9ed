"""Reads how a suite's task came out: a pass, a failure, an outage, or no result."""

import json
import os
import re
from dataclasses import replace

from culprit_mcp.checks.failures import CANNOT_BE_STARTED, interpret
from culprit_mcp.checks.metrics import REPORTED_FIELDS, metrics_in
from culprit_mcp.checks.normalise import normalised
from culprit_mcp.checks.printed_json import PrintedObject, objects_in
from culprit_mcp.checks.tasks import outages
from culprit_mcp.running.stops import Outage
from culprit_mcp.running.worker import Execution
from culprit_mcp.search.evidence import Run
from culprit_mcp.search.judges.first_pass import CRASHED
from culprit_mcp.search.judges.tasks import NO_RESULT
from culprit_mcp.text import kept_output, last_line, one_line, printable
from shadow.redact import redact

_SIGNAL_OFFSET = 128  # A shell exits with this plus the number of the signal that ended its program.
_ENDING = 1000  # Characters of output in which an outage or a crash is looked for.
# As in JSON that was cut short, or in an object as Python or Node prints it.
_LIKE_A_RESULT = re.compile(r"""[{,]\s*(["']?)passed\1\s*:|^[ \t]*(["'])passed\2\s*:""", re.MULTILINE)
_OPENS_A_LINE = re.compile(r"(?m)^[ \t]*\{")
# Signs that the task's program did not get as far as the task.
_BREAKDOWN = re.compile(
    r"\b(?:Attribute|FileNotFound|Import|Indentation|Key|ModuleNotFound|Name|Reference|Syntax|Type)Error\b"
    r"|Cannot find module|unrecognized arguments|arguments are required"
)
_LOG_FIELDS = {"level", "levelname", "severity"}


def read_task(execution: Execution, timeout: float) -> Run:
    ended = execution.exit
    run = interpret(execution, timeout)
    if run.outcome == "skip":
        return run
    if run.unrunnable:  # Its program is missing in this state, which is the state's fault.
        run = replace(run, kind=CRASHED)
    run = replace(run, output=kept_output(ended.output), read=execution.read, unrunnable=False)
    if ended.code is None:
        return run
    report, unreadable = _result_in(printable(ended.stdout).rstrip(), has_failed=ended.code != 0)
    run = replace(run, metrics=metrics_in(report))
    if report.get("error") and report.get("passed") is not True:
        return _read_error(run, report)
    if report.get("passed") in (True, False):
        return _read_verdict(run, report)
    return _read_exit(run, ended.code, printable(ended.output[-_ENDING:]), unreadable)


def _read_exit(run: Run, code: int, ending: str, unreadable: str) -> Run:
    """For a task that printed no verdict, or only the `unreadable` one."""
    if code == os.EX_TEMPFAIL or (code and outages.output_shows_an_outage(ending)):
        raise _outage(f"the task ended with {one_line(run.output[-200:])!r}", ending, run)
    if code in CANNOT_BE_STARTED:
        return replace(run, outcome="skip", unrunnable=True)
    was_killed = code < 0 or code > _SIGNAL_OFFSET
    has_crashed = was_killed or (code and outages.last_exception(ending))
    if unreadable and not has_crashed:
        reason = f'its result {one_line(redact(unreadable), 100)!r} is not JSON with "passed" as true or false'
        return replace(run, outcome="skip", signature=NO_RESULT, mistake=reason)
    if run.outcome == "fail" and _BREAKDOWN.search(run.signature):
        return replace(run, kind=CRASHED)
    return run


def _result_in(stdout: str, *, has_failed: bool) -> tuple[dict[str, object], str]:
    """The last result, and its text if it cannot be read."""
    printed = list(objects_in(stdout))
    results = [found for found in printed if _is_a_result(found, len(stdout))]
    # One in the middle of a line may only be quoted by a log.
    last = max(results, key=lambda found: ("passed" in found.fields, found.begins_a_line, found.start), default=None)
    if broken := _broken_result(stdout, printed, last.end if last else 0):
        return {}, broken
    if not last:
        return {}, ""
    passed = last.fields.get("passed", False)
    is_the_last_word = last.begins_a_line and last.end == len(stdout)
    if passed is True and has_failed and not is_the_last_word:  # It may be the result of one step only.
        return last.fields | {"passed": None}, ""
    if passed not in (True, False):
        return last.fields, stdout[last.start : last.end]
    return last.fields, ""


def _is_a_result(found: PrintedObject, end_of_output: int) -> bool:
    names = found.fields.keys()
    is_its_own = found.begins_a_line and names.isdisjoint(_LOG_FIELDS)
    if "passed" in names:
        return is_its_own or isinstance(found.fields["passed"], bool)
    return is_its_own and (names <= {"error", *REPORTED_FIELDS} or found.end == end_of_output)


def _broken_result(stdout: str, printed: list[PrintedObject], start: int) -> str:
    """A line after `start`, and outside every object, that looks like a result."""
    later = [found for found in printed if found.start >= start]
    starts = [start, *(found.end for found in later)]
    ends = [*(found.start for found in later), len(stdout)]
    for gap in (stdout[begin:end] for begin, end in zip(starts, ends, strict=True)):
        if (like := _LIKE_A_RESULT.search(gap)) and _OPENS_A_LINE.search(gap, 0, like.end()):
            return gap[gap.rfind("{", 0, like.end()) :][:200]
    return ""


def _read_error(run: Run, report: dict[str, object]) -> Run:
    error = str(report["error"])
    is_unexplained = report.get("passed") is None and not outages.ends_in_a_fault(error)
    if is_unexplained or outages.error_is_an_outage(error):
        raise _outage(f"the task reported {one_line(redact(error))!r}", error, run)
    if _BREAKDOWN.search(error):
        return replace(run, outcome="fail", kind=CRASHED, signature=normalised(redact(last_line(error))))
    return replace(run, outcome="fail", kind="task")


def _read_verdict(run: Run, report: dict[str, object]) -> Run:
    if report["passed"]:
        return replace(run, outcome="pass", kind="", mistake="")
    if outages.output_shows_an_outage(said := json.dumps(report)):
        raise _outage(f"the task reported {one_line(redact(said))}", said, run)
    return replace(run, outcome="fail", kind="task")


def _outage(reason: str, text: str, run: Run) -> Outage:
    return Outage(reason, run, retry=not outages.is_about_the_account(text))
