"""Priors over a check's failure rate before the culprit and after it."""

from dataclasses import dataclass

import numpy as np

from culprit_mcp.search.graph import Floats

Weights = dict[tuple[float, float], float]


@dataclass(frozen=True)
class Rates:
    before: Floats
    after: Floats
    with_culprit: Floats  # The weight of each pair if there is a culprit,
    without_culprit: Floats  # and if there is none.


def _rates(with_culprit: Weights, without_culprit: Weights) -> Rates:
    pairs = sorted({*with_culprit, *without_culprit})
    # Not quite 0 and 1, so that evidence which fits no pair still ranks the hypotheses.
    before, after = np.clip(np.array(pairs).T, 1e-9, 1 - 1e-9)
    first, second = (np.array([table.get(pair, 0.0) for pair in pairs]) for table in (with_culprit, without_culprit))
    return Rates(before, after, first / first.sum(), second / second.sum())


def _spread(total: float, pairs: list[tuple[float, float]]) -> Weights:
    return dict.fromkeys(pairs, total / len(pairs))


_LEVELS = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
_UNCHANGED = [(level, level) for level in _LEVELS]
_NEWLY_FLAKY = [(0.0, after) for after in (0.15, 0.3, 0.5, 0.7, 0.9)]
_ALREADY_FLAKY = [(before, 1.0) for before in (0.05, 0.1, 0.25, 0.5)]
_FLAKIER = [(before, after) for before in (0.05, 0.15, 0.3) for after in (0.4, 0.6, 0.85) if after - before > 0.2]

# Half of the weight is on a steady check, which makes that case cheap. The rest is on rates that only rise.
COMMAND = _rates(
    {(0.0, 1.0): 0.5} | _spread(0.25, _NEWLY_FLAKY) | _spread(0.1, _ALREADY_FLAKY) | _spread(0.15, _FLAKIER),
    {(1.0, 1.0): 0.4} | _spread(0.6, _UNCHANGED),
)
STEADY = _rates({(0.0, 1.0): 1.0}, {(1.0, 1.0): 1.0})
# One task of a suite may be untouched by the culprit, and have looked worse by chance.
_UNTOUCHED = [(0.02, 0.02), *_UNCHANGED]
TASK = _rates(
    {(0.0, 1.0): 0.15} | _spread(0.1, _NEWLY_FLAKY) | _spread(0.1, _ALREADY_FLAKY) | _spread(0.15, _FLAKIER)
    | _spread(0.5, _UNTOUCHED),
    _spread(1.0, _UNTOUCHED),
)  # fmt: skip
