"""The chance that a task does worse after a repair than it did before the culprit.

A task has a pass rate on each of three sides: before the culprit, with it, and with the repair. The first is its
sound rate. Each of the other two is either that same rate or a clearly lower one, and the five stories in
`StoryWeights` say which. The chance is that of the stories in which the repair's rate is a lower one.
"""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from culprit_mcp.search.evidence import Tally
from culprit_mcp.search.graph import Floats

_PASS_RATES = np.array([0.995, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.005])
_STEADY = 0.4  # The prior share of sound tasks that always pass, and of broken ones that never do.


@dataclass(frozen=True)
class StoryWeights:
    """The weight of each thing that may have happened to a task."""

    never_fell: float
    recovered: float
    unmended: float
    half_mended: float
    newly_broken: float
    least_fall: float  # In its pass rate. A smaller one is not looked for.


# A task that seemed to fall may have been unlucky. One that did not may have been lucky. A command did fall.
FALLEN_TASK = StoryWeights(0.3, 0.3, 0.3, 0.08, 0.02, least_fall=0.25)
OTHER_TASK = StoryWeights(0.92, 0, 0, 0, 0.08, least_fall=0.25)
COMMAND = StoryWeights(0, 0.49, 0.49, 0.02, 0, least_fall=0.09)


@lru_cache(maxsize=4096)
def chance_broken(prior: StoryWeights, good: Tally, bad: Tally, now: Tally) -> float:
    """From the passes and runs before the culprit, after it, and with the repair."""
    sound_prior, lower = _weights(prior.least_fall)
    # Each array has an entry for each sound rate. `lower @ x` averages x over the rates that it can fall to.
    sound = sound_prior * _likelihood(good)
    with_bug = _likelihood(bad)
    repaired = _likelihood(now)
    fine = prior.never_fell * with_bug * repaired + prior.recovered * (lower @ with_bug) * repaired
    broken = (
        prior.unmended * (lower @ (with_bug * repaired))
        + prior.half_mended * (lower @ with_bug) * (lower @ repaired)
        + prior.newly_broken * with_bug * (lower @ repaired)
    )
    total = float(sound @ (fine + broken))
    return float(sound @ broken) / total if total else 1.0


@cache
def _weights(least_fall: float) -> tuple[Floats, Floats]:
    """The prior of each sound pass rate, and for each of those a row with the prior of the rates it can fall to."""
    sound = np.append(_STEADY, (1 - _STEADY) * _PASS_RATES[1:] / _PASS_RATES[1:].sum())
    is_lower = (_PASS_RATES[:, None] - _PASS_RATES[None, :] >= least_fall - 1e-9).astype(float)
    lower = (1 - _STEADY) * is_lower / np.maximum(is_lower.sum(axis=1, keepdims=True), 1)
    lower[:, -1] += _STEADY * is_lower[:, -1]
    return sound, lower


def _likelihood(tally: Tally) -> Floats:
    """Scaled, since only its shape matters."""
    passes, runs = tally
    logs = passes * np.log(_PASS_RATES) + (runs - passes) * np.log(1 - _PASS_RATES)
    return np.asarray(np.exp(logs - logs.max()))
