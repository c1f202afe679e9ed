"""The prior over a check's failure rates: π(before, after) in the model that `posterior.py` states.

It is a grid: a list of pairs, each with one weight if there is a culprit and another if there is none. A culprit only
ever raises the rate, and with no culprit the two rates are equal. The pairs and weights are in `tuning.py`.
"""

from dataclasses import dataclass, replace

import numpy as np

from culprit_mcp.search import tuning
from culprit_mcp.search.graph import Floats

RatePair = tuple[float, float]
Weights = dict[RatePair, float]

_ALWAYS_FAILED = (1.0, 1.0)
# Rates stay this far from 0 and 1, so that evidence which fits no pair still ranks the hypotheses.
_MARGIN = 1e-9


@dataclass(frozen=True)
class RatePrior:
    """A grid of failure rates. Each array has one entry for each pair."""

    before: Floats
    after: Floats
    with_culprit: Floats  # The weight of the pair if there is a culprit.
    without_culprit: Floats  # Its weight if there is none.


def _grid(with_culprit: Weights, without_culprit: Weights) -> RatePrior:
    pairs = sorted({*with_culprit, *without_culprit})
    before, after = np.clip(np.array(pairs).T, _MARGIN, 1 - _MARGIN)
    return RatePrior(before, after, _normalised(with_culprit, pairs), _normalised(without_culprit, pairs))


def _normalised(weights: Weights, pairs: list[RatePair]) -> Floats:
    column = np.array([weights.get(pair, 0.0) for pair in pairs])
    return np.asarray(column / column.sum())


def _spread(total: float, pairs: list[RatePair]) -> Weights:
    return dict.fromkeys(pairs, total / len(pairs))


def _rises(totals: dict[str, float]) -> Weights:
    weights: Weights = {}
    for kind, total in totals.items():
        weights |= _spread(total, tuning.RISES[kind])
    return weights


# For a check whose every run is trusted.
STEADY = _grid(with_culprit=_rises({"steady": 1.0}), without_culprit={_ALWAYS_FAILED: 1.0})
COMMAND = _grid(
    with_culprit=_rises(tuning.COMMAND_RISES),
    without_culprit={
        _ALWAYS_FAILED: tuning.COMMAND_ALWAYS_FAILED,
        **_spread(tuning.COMMAND_ALWAYS_FLAKY, tuning.UNCHANGED_RATES),
    },
)
# For one task of a suite.
TASK = _grid(
    with_culprit=_rises(tuning.TASK_RISES) | _spread(tuning.TASK_UNTOUCHED, tuning.UNTOUCHED_RATES),
    without_culprit=_spread(1.0, tuning.UNTOUCHED_RATES),
)


def for_fallen_tasks(tasks: int, confidence: float) -> RatePrior:
    """`TASK`, changed so that a culprit which touches none of these tasks is too rare to hold the search up."""
    all_untouched = (1 - confidence) / tuning.UNTOUCHED_MARGIN
    untouched = min(tuning.TASK_UNTOUCHED, all_untouched ** (1 / tasks))
    rises = np.where(TASK.before == TASK.after, 0, TASK.with_culprit)
    weights = untouched * TASK.without_culprit + (1 - untouched) * rises / rises.sum()
    return replace(TASK, with_culprit=weights)
