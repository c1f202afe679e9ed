"""The level of a measured number on each tree, with the noise and the drift taken out.

Model. Run i, of tree j, gives  y = level(j) + drift(i) + noise.  The noise is normal, with an unknown variance σ². The
drift is a random walk from one run to the next. A *cold* run, the first after a checkout, may be far noisier than the
others. So the runs' covariance is σ² K, with

    K[i, i'] = q · min(i, i')  +  (1 + c · cold(i)) if i = i'

Nothing is assumed about how the levels relate, so any number of changes may move the number, either way.

Levels. For given q and c, and X saying which tree each run was of, generalised least squares gives

    A = Xᵀ K⁻¹ X        levels = A⁻¹ Xᵀ K⁻¹ y        S = rᵀ K⁻¹ r,  with the residuals r = y - X · levels

With flat priors on the levels and on log σ², a weighted sum w · levels has Student's distribution. It has
n = runs - trees degrees of freedom, and the squared scale  S / n · wᵀ A⁻¹ w.

Conditions. q and c are not known, so the model is a mixture over the pairs in `tuning.py`, each with the weight
(|K| · |A| · S^n)^-½. Only repeats of a tree tell the pairs apart. Under drift, only runs that lie close together can be
compared, which is why `most_telling` then interleaves the trees.

Spikes. A run that lies far from the others of its tree, as when the machine stalled, is left out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy  # Its subpackages load on first use.

from culprit_mcp.search import tuning
from culprit_mcp.search.graph import Floats

Weights = Mapping[str, float]  # By tree.
_ROUNDING = 1e-9  # Relative to the numbers' size, a smaller difference is none.
_MEDIAN_TO_DEVIATION = 1.4826  # Of a normal distribution's absolute values.
_HALVINGS = 50  # In solving for a quantile.


class Sample(NamedTuple):
    """One run's number, on a scale on which more is worse."""

    tree: str
    value: float
    is_cold: bool = False


@dataclass(frozen=True)
class Estimate:
    """What is known of one quantity: a mixture of Student's distributions, one for each pair of conditions."""

    shares: Floats
    centres: Floats
    scales: Floats
    freedom: int

    @property
    def mean(self) -> float:
        return float(self.shares @ self.centres)

    def chance_above(self, bound: float) -> float:
        return float(self.shares @ scipy.special.stdtr(self.freedom, (self.centres - bound) / self.scales))

    def interval(self) -> tuple[float, float]:
        """It holds the quantity with a chance of 95%."""
        return self._quantile(0.025), self._quantile(0.975)

    def _quantile(self, share: float) -> float:
        of_each = self.centres + self.scales * scipy.special.stdtrit(self.freedom, share)
        low, high = float(of_each.min()), float(of_each.max())
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            if 1 - self.chance_above(middle) < share:
                low = middle
            else:
                high = middle
        return low


class Levels:
    """The fit of the model to some runs, in the order in which they were made. Arrays have a row for each condition."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples = list(samples)
        self._columns = {tree: index for index, tree in enumerate(dict.fromkeys(own.tree for own in samples))}
        self._values = np.array([sample.value for sample in samples])
        self._design = np.eye(len(self._columns))[[self._columns[sample.tree] for sample in samples]]
        self._repeats = len(samples) - len(self._columns)
        self._freedom = max(self._repeats, 1)
        self._least_noise = _ROUNDING * max(float(np.abs(self._values).max()), _ROUNDING)

        is_cold = np.array([sample.is_cold for sample in samples])
        colds = tuning.COLD_VARIANCES if is_cold.any() else tuning.COLD_VARIANCES[:1]
        self._drifts, extra = np.array([(drift, cold) for drift in tuning.DRIFTS for cold in colds]).T
        self._times = np.arange(len(samples), dtype=float)
        walk = self._drifts[:, None, None] * np.minimum.outer(self._times, self._times)
        covariance = walk + np.eye(len(samples)) * (1 + extra[:, None] * is_cold)[:, None, :]

        self._precision = np.linalg.inv(covariance)  # K⁻¹
        self._weighted_design = self._design.T @ self._precision  # Xᵀ K⁻¹
        self._uncertainty = np.linalg.inv(self._weighted_design @ self._design)  # A⁻¹
        centred = self._values - self._values.mean()  # Or rounding would pass for noise.
        self._levels = self._uncertainty @ self._weighted_design @ centred
        self._residuals = centred - self._levels @ self._design.T
        squares = np.einsum("ci,cij,cj->c", self._residuals, self._precision, self._residuals)  # S
        self._variances = np.maximum(squares / self._freedom, self._least_noise**2)

        log_sizes = np.linalg.slogdet(covariance)[1] - np.linalg.slogdet(self._uncertainty)[1]
        log_priors = np.log([tuning.DRIFTS[drift] for drift in self._drifts])
        self._shares = scipy.special.softmax(log_priors - (log_sizes + self._repeats * np.log(self._variances)) / 2)

    @classmethod
    def without_spikes(cls, samples: Sequence[Sample]) -> "Levels":
        kept = list(samples)
        levels = cls(kept)
        while len(kept) > (1 - tuning.MOST_SPIKES) * len(samples) + 1 and (spike := levels._worst_spike()) is not None:
            del kept[spike]
            levels = cls(kept)
        return levels

    @cached_property
    def is_exact(self) -> bool:
        """Whether every tree has given just one number, however often it was run."""
        return len({(sample.tree, sample.value) for sample in self._samples}) == len(self._columns)

    @property
    def noise(self) -> float:
        """The standard deviation of one warm run, against its neighbour."""
        return float(self._shares @ np.sqrt(self._variances * (1 + self._drifts / 2)))

    def level(self, tree: str) -> float:
        """With the mean drift, so that it lies among the numbers that were seen."""
        with_drift = self._levels[:, self._columns[tree]] + self._residuals.mean(axis=1)
        return float(self._shares @ with_drift + self._values.mean())

    def estimate(self, weights: Weights) -> Estimate:
        """Of a sum of levels, whose weights add up to 0."""
        vector = self._vector(weights)
        scales = np.sqrt(self._variances * (self._uncertainty @ vector @ vector))
        return Estimate(self._shares, self._levels @ vector, np.maximum(scales, self._least_noise), self._freedom)

    def most_telling(self, weights: Weights) -> str:
        """The tree whose next run would narrow that sum the most.

        With k the new run's covariance with the old ones, and u = e(tree) - Xᵀ K⁻¹ k, it takes this off the variance:

            (wᵀ A⁻¹ u)² / (K[new, new] - kᵀ K⁻¹ k + uᵀ A⁻¹ u)
        """
        with_the_old = self._drifts[:, None] * self._times  # k
        explained = np.einsum("ci,cij,cj->c", with_the_old, self._precision, with_the_old)
        own_variance = 1 + self._drifts * len(self._times) - explained
        shared = np.einsum("cti,ci->ct", self._weighted_design, with_the_old)
        gains = {}
        for tree in weights:
            news = self._vector({tree: 1}) - shared  # u
            spread = np.einsum("cst,ct->cs", self._uncertainty, news)
            gain = (spread @ self._vector(weights)) ** 2 / (own_variance + (spread * news).sum(axis=1))
            gains[tree] = float(self._shares @ (gain * self._variances / self._variances.max()))
        return max(gains, key=lambda tree: round(gains[tree] / max(gains.values(), default=1), tuning.DECIMALS_RANKED))

    def _vector(self, weights: Weights) -> Floats:
        vector = np.zeros(len(self._columns))
        for tree, weight in weights.items():
            vector[self._columns[tree]] = weight
        return vector

    def _worst_spike(self) -> int | None:
        """By the likeliest conditions. Each residual is scaled by what the other runs let one expect of it."""
        if self._repeats < tuning.REPEATS_FOR_A_SPIKE:
            return None
        best = int(self._shares.argmax())
        weighted = self._weighted_design[best]
        room = np.diag(self._precision[best] - weighted.T @ self._uncertainty[best] @ weighted)
        is_repeated = self._design @ self._design.sum(axis=0) > 1
        scaled = (self._precision[best] @ self._residuals[best])[is_repeated] / np.sqrt(room[is_repeated])
        usual = _MEDIAN_TO_DEVIATION * float(np.median(np.abs(scaled)))
        # Of a tree's two runs, either may be the spike. It is mostly the worse one.
        worst = int((np.abs(scaled) + scaled * 1e-6).argmax())
        # A number with few values, such as a count, mostly repeats exactly. Its other values are no spikes.
        if usual < 1000 * self._least_noise or abs(scaled[worst]) < tuning.SPIKE * usual:
            return None
        return int(np.flatnonzero(is_repeated)[worst])
