"""Gives an answer without a culprit its likeliest cause, and says what of today's every state was run with."""

import os
from typing import Any

from culprit_mcp.operations.attempts import Attempt
from culprit_mcp.operations.causes import Cause, Causes
from culprit_mcp.operations.trespasses import Trespassed
from culprit_mcp.operations.workbench import Workbench
from culprit_mcp.results import SearchResult
from culprit_mcp.running.stops import Mismatch
from culprit_mcp.search.evidence import Run
from culprit_mcp.text import listed
from shadow.shell.verdict import passed_by_output

_REPEATED_OPTIONS = {"command", "session", "start", "good", "bad", "file", "pin", "setup", "link", "timeout"}
_REPEATED_OPTIONS |= {"deterministic", "suite", "task_command"}


def explain(result: SearchResult, workbench: Workbench, attempt: Attempt) -> None:
    judge, stop = attempt.search.judge, attempt.stop
    runs = [*judge.failures(), *judge.evidence.on(judge.today)]
    if not runs or isinstance(stop, Trespassed):
        return
    causes = Causes(workbench, runs[0])
    cause: Cause | None
    if isinstance(stop, Mismatch):
        cause = _cause_of_a_mismatch(workbench, causes, stop.run)
    elif result.status in ("never_passed", "error") and not stop:
        cause = causes.likeliest() or _general_cause(result, workbench)
    else:
        cause = _cause_of_a_pass(workbench, runs[0]) if result.status == "no_regression" else None
    if cause:
        result.cause, result.withheld_variables = cause.text, cause.variables
        result.message = f"{result.message} {cause.text}"
        result.retry = _retry(workbench, cause.options) if cause.options or cause.variables else None
    result.notes += _notes(result, workbench, causes)


def _cause_of_a_mismatch(workbench: Workbench, today: Causes, run: Run) -> Cause:
    own = Causes(workbench, run)
    if run.mistake:
        return own.missing_path() or Cause("Correct the command, or the folder in which it runs.")
    return (
        own.named_variable()
        or own.missing_path()
        or today.likeliest()
        or today.any_variable()
        or Cause(
            "It may depend on something outside the project's files, such as a service or a dependency that has "
            "changed since; or it is flaky, and then resuming goes on regardless."
        )
    )


def _general_cause(result: SearchResult, workbench: Workbench) -> Cause | None:
    if result.status != "never_passed":
        return None
    reason = "Most likely it never worked, or needs something outside the project's files."
    return Cause(f"{reason} {workbench.history.further_back()}")


def _cause_of_a_pass(workbench: Workbench, run: Run) -> Cause | None:
    if run.outcome != "pass" or workbench.request.kind != "command":
        return None
    if passed_by_output(run.output) is False:
        return Cause("Its output reports a failure, yet it exits with 0; give the command that the script runs.")
    if workbench.seen.failure_today:
        return Cause(
            "It failed for you on these very files, so suspect what the copy makes afresh: "
            "out-of-date build output, a cache, or a file that an earlier run left."
        )
    return None


def _notes(result: SearchResult, workbench: Workbench, causes: Causes) -> list[str]:
    said = []
    if folders := [os.path.relpath(folder.path, causes.root) for folder in causes.supplies.configured]:
        steps = "configured" if workbench.surroundings.builds else "configured and built"
        said.append(f"Each state was {steps} in its own {listed(folders)}, with the options of yours.")
    files = [path for path in causes.todays_files("stale", "behind") if path not in (result.cause or "")]
    if files and not result.retry:
        said.append(
            f"Every state ran today's {listed(files, 3)}, although its sources were edited. "
            "To test those edits too, give the command that makes it as --setup."
        )
    return said


def _retry(workbench: Workbench, mend: dict[str, Any]) -> dict[str, Any]:
    """The whole call, with paths as they must be typed where this one was made."""
    workspace, plan = workbench.workspace, workbench.plan
    options = plan.request.model_dump(include=_REPEATED_OPTIONS, exclude_defaults=True, by_alias=True) | mend

    def from_here(path: str) -> str:
        return os.path.relpath(os.path.join(workspace.root, path), os.path.join(workspace.root, workspace.folder))

    for name in options.keys() & {"pin", "link"}:
        options[name] = list(map(from_here, options[name]))
    for name in options.keys() & {"file", "suite"}:
        options[name] = from_here(options[name])
    return options if plan.folder == workspace.folder else options | {"folder": plan.folder}
