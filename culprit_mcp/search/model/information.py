"""How much one more run is expected to tell about the culprit.

That is the mutual information of the run's outcome and the hypothesis h. With f(h) the chance that the run fails
under h, and H the entropy of a coin, it is summed over the tasks:

    gain = H(Σ P(h) · f(h)) - Σ P(h) · H(f(h))

The first term is how unsure the outcome is, and the second is how much of that is mere noise. For a steady check the
second is 0, and the best state is the one that halves the chances, as in plain bisection.
"""

from collections.abc import Sequence

import numpy as np
import scipy  # Its subpackages load on first use.

from culprit_mcp.search import tuning
from culprit_mcp.search.graph import Floats, Graph, Mask
from culprit_mcp.search.model.posterior import Posterior


def gains_of_states(posterior: Posterior, graph: Graph, chosen: Sequence[int] = ()) -> Floats:
    """For each node, the gain of running it, beyond what the runs at `chosen` will tell."""
    # For each hypothesis, f and H(f) side by side: on a good state, and how much more they are on a bad one.
    if_good = np.hstack([posterior.rates_before, _entropy(posterior.rates_before)])
    rise_if_bad = np.hstack([posterior.rates_after, _entropy(posterior.rates_after)]) - if_good
    gains = np.zeros(graph.size)
    for weights in _outcome_patterns(posterior, graph, chosen):
        pattern_chance = weights.sum()
        if pattern_chance > tuning.NEGLIGIBLE_PATTERN:
            # A state is bad under just those hypotheses that blame one of its ancestors.
            rises = graph.sum_over_ancestors((weights[:, None] * rise_if_bad)[:-1])
            fails, noise = np.hsplit((weights @ if_good + rises) / pattern_chance, 2)
            gains += pattern_chance * (_entropy(fails) - noise).sum(axis=1)
    return gains.round(tuning.DECIMALS_RANKED)


def gain_of_undo(posterior: Posterior, undone: Mask, counts: Floats, false_cure: float) -> float:
    """The gain of one more run of today's tree without `undone`, which has given `counts` so far."""
    undoes_culprit = np.append(undone, False)
    true_cure = np.clip(posterior.curable * tuning.CURE_HOLDS, false_cure, None)
    prior = np.where(undoes_culprit, true_cure, false_cure)
    good = posterior.chances_good(counts, prior)[:, None]
    fails = good * posterior.rates_before + (1 - good) * posterior.rates_after
    gains = _entropy(posterior.weights @ fails) - posterior.weights @ _entropy(fails)
    return round(float(gains.sum()), tuning.DECIMALS_RANKED)


def _outcome_patterns(posterior: Posterior, graph: Graph, chosen: Sequence[int]) -> list[Floats]:
    """For the likeliest ways in which the runs at `chosen` may come out, P(h and that way) for each hypothesis."""
    patterns = [posterior.weights]
    for node in chosen:
        is_bad = np.append(graph.ancestors(node), False)
        fails = np.where(is_bad, posterior.rates_after.mean(axis=1), posterior.rates_before.mean(axis=1))
        patterns = [weights * chance for weights in patterns for chance in (fails, 1 - fails)]
        patterns.sort(key=lambda weights: -weights.sum())
        patterns = patterns[: tuning.MAX_OUTCOME_PATTERNS]
    return patterns


def _entropy(chance: Floats) -> Floats:
    chance = np.clip(chance, 0, 1)
    return np.asarray(scipy.special.entr(chance) + scipy.special.entr(1 - chance))
