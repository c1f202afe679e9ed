"""The classical tests for pass rates."""

import numpy as np
import scipy  # Its stats are slow to import, and load on first use. A command's search never needs them.

from culprit_mcp.search.evidence import Tally


def wilson(tally: Tally) -> tuple[float, float]:
    """The 95% Wilson score interval."""
    passes, runs = tally
    if not runs:
        return 0.0, 1.0
    interval = scipy.stats.binomtest(passes, runs).proportion_ci(method="wilson")
    return float(interval.low), float(interval.high)


def fisher(higher: Tally, lower: Tally) -> float:
    """The one-sided p-value of the first pass rate being above the second."""
    table = np.array([[passes, runs - passes] for passes, runs in (higher, lower)])
    # Rounded, so that a p-value of exactly 0.05 does not slip under the threshold.
    return round(float(scipy.stats.fisher_exact(table, alternative="greater").pvalue), 12)
