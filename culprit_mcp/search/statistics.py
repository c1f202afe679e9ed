"""The classical tests for pass rates. A rate is (passes, runs)."""

import numpy as np

Rate = tuple[int, int]
ALPHA = 0.05


def share(rate: Rate) -> float:
    return rate[0] / rate[1] if rate[1] else 0.0


def wilson(rate: Rate) -> tuple[float, float]:
    """The 95% Wilson score interval."""
    from scipy.stats import binomtest  # Slow to import, and a command's search never needs it.

    if not rate[1]:
        return 0.0, 1.0
    interval = binomtest(*rate).proportion_ci(method="wilson")
    return float(interval.low), float(interval.high)


def fisher(higher: Rate, lower: Rate) -> float:
    """The one-sided p-value of the first rate being above the second."""
    from scipy.stats import fisher_exact

    table = np.array([[passes, runs - passes] for passes, runs in (higher, lower)])
    # Rounded, so that a p-value of exactly 0.05 does not slip under the threshold.
    return round(float(fisher_exact(table, alternative="greater").pvalue), 12)
