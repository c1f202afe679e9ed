"""The posterior over (culprit, failure rate before, failure rate after)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # Its subpackages load on first use.

from culprit_mcp.search.graph import Floats, Graph, Mask
from culprit_mcp.search.rates import Rates

# How often undoing the true culprit on today's tree is enough. It is not when there is a second one.
CURE_RATE = 0.9
_CURED_ANYWAY = 0.99  # Then, how often undoing it along with others still helps.
_NO_CULPRIT = 0.15
_MAX_OUTCOME_PATTERNS = 16


@dataclass(frozen=True)
class StateSample:
    has_change: Floats  # For each node: does this state hold its change? A share, when several states are one tree.
    counts: Floats  # Passes and failures, a row for each task.


@dataclass(frozen=True)
class UndoSample:
    undone: Mask
    counts: Floats
    false_cure: float  # How often this undo would help although the culprit is not in it.


class Posterior:
    """Hypothesis i < n says that node i brought the failure. The last one says that no node did."""

    def __init__(
        self, rates: Rates, prior: Floats, tasks: int, states: Sequence[StateSample], undos: Sequence[UndoSample] = ()
    ) -> None:
        self._good = np.log([1 - rates.before, rates.before])
        self._bad = np.log([1 - rates.after, rates.after])
        rows = [*(state.has_change for state in states), *(undo.undone for undo in undos)]
        samples = np.array(rows, dtype=float).reshape(len(rows), len(prior))
        counts = np.array([state.counts for state in states] + [undo.counts for undo in undos]).reshape(
            len(rows), tasks, 2
        )
        # Nodes that no sample tells apart share one computation. The axes below are (group, case, task, rate).
        fingerprints = np.sqrt(np.arange(2, len(rows) + 2) + np.pi) @ samples
        _, first, groups = np.unique(fingerprints, return_index=True, return_inverse=True)
        self._group = np.append(groups, len(first))
        samples = np.hstack([samples[:, first], np.zeros((len(rows), 1))])
        still_bad, case_weights = _cases(samples[len(states) :] > 0, undos)
        after = np.einsum("sg,stk->gtk", samples[: len(states)], counts[: len(states)])[:, None]
        after = after + np.einsum("sgc,stk->gctk", still_bad, counts[len(states) :])
        with np.errstate(divide="ignore"):
            weights = np.log([*[rates.with_culprit] * len(first), rates.without_culprit])[:, None, None]
            joint = weights + (counts.sum(axis=0) - after) @ self._good + after @ self._bad
            marginal = scipy.special.logsumexp(joint, axis=3)
            cases = np.log(case_weights) + marginal.sum(axis=2)
            evidence = scipy.special.logsumexp(cases, axis=1)
            cases = np.exp(cases - evidence[:, None])
            rate_chances = np.einsum("gc,gctr->gtr", cases, np.exp(joint - marginal[..., None]))
            self._rates = np.log(rate_chances)
            shares = np.append(prior / max(prior.sum(), 1e-300) * (1 - _NO_CULPRIT), _NO_CULPRIT)
            self._weights: Floats = scipy.special.softmax(np.log(shares) + evidence[self._group])
        self._curable = cases[:, : len(undos) + 1].sum(axis=1)[self._group]
        self._before = (rate_chances @ rates.before)[self._group]
        self._after = (rate_chances @ rates.after)[self._group]

    @property
    def chances(self) -> Floats:
        return self._weights[:-1]

    @property
    def no_culprit(self) -> float:
        return float(self._weights[-1])

    @property
    def failure_rate_today(self) -> float:
        return float(self._weights @ self._after.mean(axis=1))

    def likeliest(self, share: float) -> list[int]:
        """The fewest nodes that hold `share` of the chance that some node is the culprit, oldest first."""
        order = np.argsort(-self.chances, kind="stable")
        enough = np.searchsorted(np.cumsum(self.chances[order]), share * self.chances.sum()) + 1
        return sorted(int(node) for node in order[:enough] if self.chances[node] > 0)

    def chance_good(self, counts: Floats, prior: float, culprit: int) -> float:
        """The chance that a tree with these results fails at the old rate, if `culprit` is right."""
        good, bad = self._log_likelihoods(counts)
        return float(scipy.special.expit(np.log(prior / (1 - prior)) + good[culprit] - bad[culprit]))

    def gains(self, graph: Graph, chosen: Sequence[int] = ()) -> Floats:
        """What a run of each node would tell about the culprit, beyond the runs at `chosen`."""
        patterns = [self._weights]
        for node in chosen:
            fails = np.where(np.append(graph.ancestors(node), False), self._after.mean(1), self._before.mean(1))
            patterns = [weights * chance for weights in patterns for chance in (fails, 1 - fails)]
            patterns = sorted(patterns, key=lambda weights: -weights.sum())[:_MAX_OUTCOME_PATTERNS]
        total = np.zeros(graph.size)
        before = np.hstack([self._before, _entropy(self._before)])
        rise = np.hstack([self._after, _entropy(self._after)]) - before
        for weights in patterns:
            if (mass := weights.sum()) > 1e-6:
                sums = (weights @ before + graph.sum_over_ancestors((weights[:, None] * rise)[:-1])) / mass
                fails, noise = np.hsplit(sums, 2)
                total += mass * (_entropy(fails) - noise).sum(axis=1)
        return total

    def gain_of_undo(self, undone: Mask, counts: Floats, false_cure: float) -> float:
        """What one more run of today's tree without `undone` would tell, after `counts`."""
        curable = np.clip(self._curable * _CURED_ANYWAY, false_cure, None)
        cures = np.where(np.append(undone, False), curable, false_cure)
        good, bad = self._log_likelihoods(counts)
        cured = scipy.special.expit(np.log(cures / (1 - cures)) + good - bad)[:, None]
        fails = cured * self._before + (1 - cured) * self._after
        return float((_entropy(self._weights @ fails) - self._weights @ _entropy(fails)).sum())

    def _log_likelihoods(self, counts: Floats) -> tuple[Floats, Floats]:
        """Of `counts` at the old rate and at the new rate, under each hypothesis."""
        good, bad = (
            scipy.special.logsumexp(self._rates + counts @ side, axis=2).sum(axis=1) for side in (self._good, self._bad)
        )
        return good[self._group], bad[self._group]


def _cases(undoes_culprit: Mask, undos: Sequence[UndoSample]) -> tuple[Floats, Floats]:
    """The ways in which the undone trees may stand: which of them still fail, and the weight of each way.

    Either undoing the culprit cures today's tree or nothing does. In both, at most one tree is an exception.
    """
    expected = np.stack([~undoes_culprit, np.ones_like(undoes_culprit)], axis=2)[..., None]
    exception = np.eye(len(undos), len(undos) + 1, 1, dtype=bool)[:, None, None, :]
    false_cures = np.array([undo.false_cure for undo in undos])[:, None, None, None]
    surprise = np.where(exception, np.where(expected, false_cures, 1 - _CURED_ANYWAY), 1).prod(axis=0)
    weights = surprise * np.array([[CURE_RATE], [1 - CURE_RATE]])
    shape = (undoes_culprit.shape[1], 2 * (len(undos) + 1))
    return (expected ^ exception).reshape(len(undos), *shape).astype(float), weights.reshape(shape)


def _entropy(chance: Floats) -> Floats:
    chance = np.clip(chance, 0, 1)
    return np.asarray(scipy.special.entr(chance) + scipy.special.entr(1 - chance))
