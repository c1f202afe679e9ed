"""The prior over a check's failure rates, and the likelihood of some runs under it.

A check fails at a rate b on good trees and a on bad ones. The prior is a mixture of *kinds* of check, such as "steady"
or "newly flaky". In each kind both rates have a Beta prior, so they can be integrated out. For P passes and F failures
at a rate with the prior Beta(f, p), and B the Beta function,

    ∫ (1 - r)^P · r^F · Beta(r; f, p) dr  =  B(f + F, p + P) / B(f, p)

A kind's likelihood is the product of that for its two rates. Where the culprit changed nothing, there is one rate for
all the runs. A culprit only ever raises the rate, so a kind may be cut down to a - b > δ. That multiplies its
likelihood by the chance of such a rise after the runs, over its chance before them.

The kinds and their weights are in `tuning.py`.
"""

from collections.abc import Mapping

import numpy as np
import scipy  # Its subpackages load on first use.

from culprit_mcp.search import tuning
from culprit_mcp.search.graph import Floats
from culprit_mcp.search.tuning import KindOfCheck

Weights = Mapping[KindOfCheck, float]


class RatePrior:
    """Kinds of check, with one weight for each if there is a culprit and another if there is none."""

    def __init__(self, with_culprit: Weights, without_culprit: Weights) -> None:
        kinds = list({**with_culprit, **without_culprit})
        self._log_weights = np.array([_log_shares(weights, kinds) for weights in (without_culprit, with_culprit)])
        # [kind, k]: each Beta prior, as the passes and failures that it stands for.
        self._before = np.array([kind.before for kind in kinds])
        self._after = np.array([kind.after or kind.before for kind in kinds])
        self._has_one_rate = np.array([[kind.after is None] for kind in kinds])
        self._rising = [index for index, kind in enumerate(kinds) if kind.least_rise]
        self._least_rises = np.array([kinds[index].least_rise for index in self._rising])

    def log_likelihood(self, good: Floats, bad: Floats, has_culprit: Floats) -> Floats:
        """Of the passes and failures on good trees and on bad ones, which are along the last axis."""
        # Most hypotheses share their counts with others, and the special functions are slow.
        rows = np.concatenate(np.broadcast_arrays(good, bad), axis=-1)
        shape = rows.shape[:-1]
        rows = rows.reshape(-1, 4)
        _, first, row_of = np.unique(rows @ _UNRELATED, return_index=True, return_inverse=True)
        distinct = np.vstack([rows[first], np.zeros(4)])
        by_kind = self._log_integrals(distinct[:, None, :2], distinct[:, None, 2:])
        by_kind = by_kind[:-1] - by_kind[-1]  # With no runs, the likelihood is 1.
        by_hypothesis = np.logaddexp.reduce(by_kind[:, None, :] + self._log_weights, axis=2)
        return np.asarray(by_hypothesis[row_of.reshape(shape), has_culprit.astype(int)])

    def _log_integrals(self, good: Floats, bad: Floats) -> Floats:
        """As [row, kind], and not yet divided by their values for no runs."""
        before = self._before + good + np.where(self._has_one_rate, bad, 0)
        after = self._after + np.where(self._has_one_rate, 0, bad)
        logs = _log_beta(before) + _log_beta(after)
        logs[:, self._rising] += _log_chance_of_a_rise(
            before[:, self._rising], after[:, self._rising], self._least_rises
        )
        return logs


# Summed with these weights, counts that differ give numbers that differ.
_UNRELATED = np.array([1, np.pi, np.e**3, np.sqrt(10007)])


def _log_shares(weights: Weights, kinds: list[KindOfCheck]) -> Floats:
    column = np.array([weights.get(kind, 0.0) for kind in kinds])
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(column / column.sum()))


def _log_beta(counts: Floats) -> Floats:
    return np.asarray(scipy.special.betaln(counts[..., 0], counts[..., 1]))


def _log_chance_of_a_rise(before: Floats, after: Floats, least_rise: Floats) -> Floats:
    """log P(a - b > δ). The difference of two Beta variables is taken for normal, with its exact mean and variance."""
    mean_before, variance_before = _moments(before)
    mean_after, variance_after = _moments(after)
    deviations = (mean_after - mean_before - least_rise) / np.sqrt(variance_before + variance_after)
    return np.asarray(scipy.special.log_ndtr(deviations))


def _moments(counts: Floats) -> tuple[Floats, Floats]:
    total = counts.sum(axis=-1)
    mean = counts[..., 1] / total
    return mean, mean * (1 - mean) / (total + 1)


# For a check whose every run is trusted.
STEADY = RatePrior({tuning.STEADY: 1}, {tuning.ALWAYS_FAILED: 1})
# For one task of a suite.
TASK = RatePrior(tuning.TASK_RISES | {tuning.UNTOUCHED: tuning.TASK_UNTOUCHED}, {tuning.UNTOUCHED: 1})


def for_a_command(steady: float) -> RatePrior:
    """`steady` is the chance that the command gives one result on each tree."""
    flaky = {kind: (1 - steady) * share for kind, share in tuning.FLAKY_COMMANDS.items()}
    return RatePrior(
        with_culprit={tuning.STEADY: steady, **flaky},
        without_culprit={tuning.ALWAYS_FAILED: steady, tuning.ALWAYS_FLAKY: 1 - steady},
    )


def for_fallen_tasks(tasks: int, confidence: float) -> RatePrior:
    """`TASK`, changed so that a culprit which touches none of these tasks is too rare to hold the search up."""
    all_untouched = (1 - confidence) / tuning.UNTOUCHED_MARGIN
    untouched = min(tuning.TASK_UNTOUCHED, all_untouched ** (1 / tasks))
    total = sum(tuning.TASK_RISES.values())
    rises = {kind: (1 - untouched) * weight / total for kind, weight in tuning.TASK_RISES.items()}
    return RatePrior(rises | {tuning.UNTOUCHED: untouched}, {tuning.UNTOUCHED: 1})
