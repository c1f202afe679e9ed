"""The classical tests for pass rates. A rate is (passes, runs)."""

import numpy as np
import scipy  # Its stats are slow to import, and load on first use. A command's search never needs them.

Tally = tuple[int, int]
ALPHA = 0.05


def share(rate: Tally) -> float:
    return rate[0] / rate[1] if rate[1] else 0.0


def wilson(rate: Tally) -> tuple[float, float]:
    """The 95% Wilson score interval."""
    if not rate[1]:
        return 0.0, 1.0
    interval = scipy.stats.binomtest(*rate).proportion_ci(method="wilson")
    return float(interval.low), float(interval.high)


def fisher(higher: Tally, lower: Tally) -> float:
    """The one-sided p-value of the first rate being above the second."""
    table = np.array([[passes, runs - passes] for passes, runs in (higher, lower)])
    # Rounded, so that a p-value of exactly 0.05 does not slip under the threshold.
    return round(float(scipy.stats.fisher_exact(table, alternative="greater").pvalue), 12)
