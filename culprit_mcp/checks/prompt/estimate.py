"""How many provider calls a prompt's search makes."""

import math
from statistics import fmean

from culprit_mcp.request import Request
from culprit_mcp.running.calls import CallEstimate
from culprit_mcp.search.judges.tasks import planned_repetitions
from culprit_mcp.search.tuning import RETEST_RUNS, TELLING_TASKS

_PROOF_RUNS = 2
_LAST_RERUNS = 4  # Usually, of the culprit and the good end together.
# The limit leaves room for each call to be repeated, and for the runs that a noisy model needs whatever the cases.
_ROOM_FOR_RETRIES = 2
_RUNS_AGAINST_NOISE = 200


def estimate_calls(calls_by_case: list[int], changes: int, request: Request) -> CallEstimate:
    """Both ends, the steps between them, the proof and the last reruns, with their repeats."""
    calls = sorted(calls_by_case, reverse=True)
    k = 1 if request.deterministic else planned_repetitions(len(calls), max(request.k, request.runs))
    runs_after_the_ends = math.ceil(math.log2(max(changes, 1))) * k + _PROOF_RUNS + _LAST_RERUNS
    usual = 2 * k * sum(calls) + runs_after_the_ends * sum(calls[:TELLING_TASKS])
    if len(calls) > 1:  # One flipped case is lost in the totals, so it is retested at both ends.
        runs_of_that_case = 2 * (k + max(k, RETEST_RUNS)) + runs_after_the_ends + k
        usual = max(usual, 2 * sum(calls) + runs_of_that_case * calls[0])
    against_noise = 0 if request.deterministic else round(_RUNS_AGAINST_NOISE * fmean(calls))
    return CallEstimate(usual, _ROOM_FOR_RETRIES * usual + against_noise)
