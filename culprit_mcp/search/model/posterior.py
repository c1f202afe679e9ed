"""The chance that each change is the culprit, given the runs so far.

Hypotheses. Either one node h brought the failure, or none did. A tree is *bad* if it holds the change of h, and
otherwise *good*.

Rates. Each task fails at an unknown rate b on good trees, and a on bad ones. Runs are independent, and so are the
rates of different tasks. A command is one task. A run that fails in another way than today's is not counted at all.

Prior. "None" gets NO_CULPRIT, and the nodes share the rest in proportion to the weights of the clues. The pair (b, a)
has a continuous prior π, which depends only on whether there is a culprit: see `rates.py`.

Likelihood. If a task had P passes and F failures on good trees, and P' and F' on bad ones, then

    L = Π over tasks of  ∫∫ π(b, a) · (1 - b)^P · b^F · (1 - a)^P' · a^F' db da

Undone trees. Today's tree without some changes should be good if h is among them, and bad otherwise. That can be
wrong, so the model sums over *cases*, each of which says which undone trees are bad. A case is two choices:

    undoing h cures today's tree     weight CURE_RATE      the trees that undo h are good
    or it does not                   1 - CURE_RATE         all are bad, as with a second culprit

    no tree is an exception          1
    or one is bad, unexpectedly      1 - CURE_HOLDS
    or one is good, unexpectedly     its `false_cure`

Posterior. With W the product of a case's two weights,

    P(h | runs)  ∝  prior(h) · Σ over cases c of  W(c) · L(h, c)

Prediction. The chance of some further runs is the likelihood with them, over the likelihood without them.

Hypotheses that no tree tells apart have the same likelihood, so it is computed once for each *group* of them. The axes
of the arrays are s (sample), g (group), c (case), t (task) and k (passes, failures).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # Its subpackages load on first use.
from numpy.typing import NDArray

from culprit_mcp.search import tuning
from culprit_mcp.search.graph import Floats, Mask
from culprit_mcp.search.model.rates import RatePrior

TINY = 1e-300  # Stands in for a total of 0, to divide by.
_A_PASS = np.array([1.0, 0.0])
_A_FAILURE = np.array([0.0, 1.0])


@dataclass(frozen=True)
class StateSample:
    """The runs of one state of the history."""

    has_change: Floats  # For each node: does this state hold its change? A share, when several states are one tree.
    counts: Floats  # Passes and failures, a row for each task.


@dataclass(frozen=True)
class UndoSample:
    """The runs of today's tree without some changes."""

    undone: Mask
    counts: Floats
    false_cure: float  # How often this undo would help although the culprit is not in it.


class Posterior:
    """What the runs say of each hypothesis. Hypothesis i is that node i is the culprit, and the last that none is."""

    def __init__(
        self,
        rates: RatePrior,
        prior: Floats,
        tasks: int,
        states: Sequence[StateSample],
        undos: Sequence[UndoSample] = (),
    ) -> None:
        node_marks, counts = _stack(states, undos, len(prior), tasks)
        self._group_of, marks = _group_hypotheses(node_marks)
        is_bad, case_weights = _cases(marks[len(states) :] > 0, undos)
        self._rates = rates
        self._on_bad_trees = _counts_on_bad_trees(marks[: len(states)], is_bad, counts)
        self._on_good_trees = counts.sum(axis=0) - self._on_bad_trees
        groups = marks.shape[1]
        self._has_culprit = (np.arange(groups) < groups - 1).astype(float)[:, None, None]

        self._log_by_task = self._log_likelihood()
        log_by_case = _log(case_weights) + self._log_by_task.sum(axis=2)
        log_evidence = np.logaddexp.reduce(log_by_case, axis=1)
        self._log_case_chances = log_by_case - log_evidence[:, None]  # log P(c | g)

        # Each of these has a row for each hypothesis.
        self.weights: Floats = scipy.special.softmax(_log_prior(prior) + log_evidence[self._group_of])
        curing_cases = np.exp(self._log_case_chances[:, : len(undos) + 1])
        self.curable: Floats = curing_cases.sum(axis=1)[self._group_of]  # The chance that undoing h cures today.

    @cached_property
    def rates_before(self) -> Floats:
        """For each hypothesis and task, the expected b: the chance that the next run of a good tree fails."""
        return self._chance_of_failing(self._log_likelihood(good=_A_FAILURE), self._log_likelihood(good=_A_PASS))

    @cached_property
    def rates_after(self) -> Floats:
        """The same for a, and a bad tree."""
        return self._chance_of_failing(self._log_likelihood(bad=_A_FAILURE), self._log_likelihood(bad=_A_PASS))

    @property
    def chances(self) -> Floats:
        """For each node, the chance that it is the culprit."""
        return self.weights[:-1]

    @property
    def no_culprit(self) -> float:
        return float(self.weights[-1])

    @property
    def leader(self) -> int:
        """The likeliest node."""
        return int(self.chances.round(tuning.DECIMALS_RANKED).argmax())

    @property
    def leader_chance(self) -> float:
        return float(self.chances.max())

    @property
    def runner_up_chance(self) -> float:
        return float(np.delete(self.chances, self.leader).max(initial=0))

    @property
    def failure_rate_today(self) -> float:
        return float(self.weights @ self.rates_after.mean(axis=1))

    def likeliest(self, share: float) -> list[int]:
        """The fewest nodes that hold `share` of the chance that some node is the culprit, oldest first."""
        order = np.argsort(-self.chances.round(tuning.DECIMALS_RANKED), kind="stable")
        enough = np.searchsorted(np.cumsum(self.chances[order]), share * self.chances.sum()) + 1
        return sorted(int(node) for node in order[:enough] if self.chances[node] > 0)

    def chances_good(self, counts: Floats, prior: Floats | float) -> Floats:
        """Under each hypothesis, the chance that a further tree with these results is good.

        By Bayes' rule, its odds are  prior / (1 - prior) · P(counts | good) / P(counts | bad).
        """
        if_good = self._log_prediction(self._log_likelihood(good=counts))
        if_bad = self._log_prediction(self._log_likelihood(bad=counts))
        return np.asarray(scipy.special.expit(np.log(prior / (1 - prior)) + if_good - if_bad))

    def _log_likelihood(self, good: Floats | float = 0, bad: Floats | float = 0) -> Floats:
        """As [g, c, t], of the runs so far and of these further ones."""
        return self._rates.log_likelihood(self._on_good_trees + good, self._on_bad_trees + bad, self._has_culprit)

    def _log_prediction(self, log_with_more_runs: Floats) -> Floats:
        """Under each hypothesis, the log chance of those runs."""
        by_case = self._log_case_chances + (log_with_more_runs - self._log_by_task).sum(axis=2)
        return np.asarray(np.logaddexp.reduce(by_case, axis=1)[self._group_of])

    def _chance_of_failing(self, log_with_a_failure: Floats, log_with_a_pass: Floats) -> Floats:
        by_case = scipy.special.expit(log_with_a_failure - log_with_a_pass)
        # Σ over cases c of  P(c | g) · by_case[g, c, t]
        return np.asarray(np.einsum("gc,gct->gt", np.exp(self._log_case_chances), by_case)[self._group_of])


def _stack(states: Sequence[StateSample], undos: Sequence[UndoSample], nodes: int, tasks: int) -> tuple[Floats, Floats]:
    """The samples as arrays, states first: marks[s, node] and counts[s, t, k].

    A state marks the changes that it holds, and an undone tree those that it undoes.
    """
    marks = [*(state.has_change for state in states), *(undo.undone for undo in undos)]
    counts = [*(state.counts for state in states), *(undo.counts for undo in undos)]
    return np.array(marks, dtype=float).reshape(len(marks), nodes), np.array(counts).reshape(len(counts), tasks, 2)


def _group_hypotheses(marks: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The group of each hypothesis, and marks[s, g]. "No culprit" is the last group, which no sample marks."""
    # Summed with unrelated irrational weights, columns that differ give numbers that differ, and those sort fast.
    samples = len(marks)
    fingerprints = np.sqrt(np.arange(2, samples + 2) + np.pi) @ marks
    _, first_members, group_of_node = np.unique(fingerprints, return_index=True, return_inverse=True)
    group_of = np.append(group_of_node, len(first_members))
    return group_of, np.hstack([marks[:, first_members], np.zeros((samples, 1))])


def _cases(undoes_culprit: Mask, undos: Sequence[UndoSample]) -> tuple[Floats, Floats]:
    """From undoes_culprit[s, g]: is_bad[s, g, c], and W[g, c]. The cases in which undoing h cures come first."""
    trees, groups = undoes_culprit.shape
    # Until the reshape, a case has two axes: whether undoing h cures, and which tree is the exception (0 for none).
    expected_bad = np.stack([~undoes_culprit, np.ones_like(undoes_culprit)], axis=2)[..., None]
    is_exception = np.eye(trees, trees + 1, 1, dtype=bool)[:, None, None, :]
    is_bad = expected_bad ^ is_exception

    false_cures = np.array([undo.false_cure for undo in undos])[:, None, None, None]
    weight_as_exception = np.where(expected_bad, false_cures, 1 - tuning.CURE_HOLDS)
    exception_weights = np.where(is_exception, weight_as_exception, 1).prod(axis=0)
    weights = exception_weights * np.array([[tuning.CURE_RATE], [1 - tuning.CURE_RATE]])

    cases = 2 * (trees + 1)
    return is_bad.reshape(trees, groups, cases).astype(float), weights.reshape(groups, cases)


def _counts_on_bad_trees(holds_culprit: Floats, is_bad: Floats, counts: Floats) -> Floats:
    """P' and F', as [g, c, t, k]."""
    states = len(holds_culprit)
    # Σ over states s of  holds_culprit[s, g] · counts[s, t, k], which is the same in every case
    on_states = np.einsum("sg,stk->gtk", holds_culprit, counts[:states])[:, None]
    # Σ over undone trees s of  is_bad[s, g, c] · counts[s, t, k]
    on_undone_trees = np.einsum("sgc,stk->gctk", is_bad, counts[states:])
    return np.asarray(on_states + on_undone_trees)


def _log_prior(weights: Floats) -> Floats:
    """Of each hypothesis, from the weights of the nodes."""
    of_nodes = weights / max(weights.sum(), TINY) * (1 - tuning.NO_CULPRIT)
    return _log(np.append(of_nodes, tuning.NO_CULPRIT))


def _log(chances: Floats) -> Floats:
    """What is impossible gets -inf, with no warning."""
    with np.errstate(divide="ignore"):
        return np.log(chances)
