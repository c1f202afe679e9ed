"""Gives an answer without a culprit its likeliest cause, and says what of today's every state was run with."""

from collections.abc import Callable

from culprit_mcp.checks.causes.causes import Cause, Causes
from culprit_mcp.results import SearchResult
from culprit_mcp.running.attempt import Attempt, J
from culprit_mcp.running.stops import Mismatch, Trespassed
from culprit_mcp.search.evidence import Run

_OUTSIDE_THE_FILES = Cause(
    "It may depend on something outside the project's files, such as a service or a dependency that has "
    "changed since; or it is flaky, and then resuming goes on regardless."
)


def explain(
    result: SearchResult,
    attempt: Attempt[J],
    causes: Causes,
    cause_of_a_pass: Callable[[Run], Cause | None] = lambda run: None,
) -> None:
    judge, stop = attempt.judge, attempt.stop
    runs = [*judge.failures(), *judge.evidence.on(judge.today)]
    if not runs or isinstance(stop, Trespassed):
        return
    today = runs[0]
    cause = None
    if isinstance(stop, Mismatch):
        cause = _cause_of_a_mismatch(causes, stop.run, today)
    elif result.status == "never_passed" and not stop:
        reason = "Most likely it never worked, or needs something outside the project's files."
        cause = causes.likeliest(today) or Cause(f"{reason} {attempt.states.history.further_back()}")
    elif result.status == "error" and not stop:
        cause = causes.likeliest(today)
    elif result.status == "no_regression" and today.outcome == "pass":
        cause = cause_of_a_pass(today)
    if cause:
        result.cause = cause.text
        result.message = f"{result.message} {cause.text}"
        result.withheld_variables = cause.variables
        if cause.options or cause.variables:
            result.retry = causes.retry(cause)
    result.notes += causes.notes_on_builds(today, result.cause, offers_a_retry=bool(result.retry))


def _cause_of_a_mismatch(causes: Causes, odd: Run, today: Run) -> Cause:
    """`odd` is the run that contradicted the agent's."""
    if odd.mistake:
        return causes.missing_path(odd) or Cause("Correct the command, or the folder in which it runs.")
    return (
        causes.named_variable(odd)
        or causes.missing_path(odd)
        or causes.likeliest(today)
        or causes.any_variable()
        or _OUTSIDE_THE_FILES
    )
