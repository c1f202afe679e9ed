"""Gives up on a state that hangs, long before the default time limit. Half-finished code often loops for ever."""

from dataclasses import replace

from culprit_mcp.request import Request
from culprit_mcp.search.evidence import Run

# A run is overdue at this many times the slowest so far, which may have built everything from nothing,
_TIMES_THE_SLOWEST = 15
# but never within this many seconds, since a busy machine can stall a quick one.
_LEAST_SECONDS = 30


def time_limit(request: Request, runs: list[Run]) -> float:
    """For the next run of a search that has made `runs`. A limit that the user chose stands.

    Only a pass shows how long the check takes, and if today's failure is a hang, then that is what is searched for.
    """
    is_default = request.timeout == Request.model_fields["timeout"].default
    has_passed = any(run.outcome == "pass" and not run.mistake for run in runs)
    if not is_default or not has_passed or any(run.kind == "timeout" for run in runs):
        return request.timeout
    slowest = max(run.seconds for run in runs)
    return min(request.timeout, max(_LEAST_SECONDS, _TIMES_THE_SLOWEST * slowest))


def untestable_if_overdue(run: Run, limit: float, request: Request) -> Run:
    """It might have ended within the whole limit, so it is no failure."""
    if run.kind == "timeout" and limit < request.timeout:
        return replace(run, outcome="skip", signature="overdue", kind="")
    return run
