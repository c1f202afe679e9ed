"""The prior: how suspect each change is before any state between the ends is run.

Every change starts with a weight of 1, and each clue multiplies it. A wrong clue costs runs, never the answer.
To add a clue, write a module here with a `weigh` function as `clue.Clue` describes, and list it in `CLUES`.
"""

import numpy as np

from culprit_mcp.histories.priors import (
    executed_lines,
    files_read,
    named_in_output,
    only_tests,
    seen_failing,
    seen_passing,
)
from culprit_mcp.histories.priors.clue import Clue, ClueFacts
from culprit_mcp.search.graph import Floats, Mask
from culprit_mcp.search.space import Clues
from culprit_mcp.trees.objects import is_within

CLUES: list[Clue] = [
    files_read,
    executed_lines,
    only_tests,
    named_in_output,
    seen_passing,
    seen_failing,
]

# The user is told how many changes weigh less than this. It is between the weights of mild and of strong clues.
_SET_ASIDE_BELOW = 0.1
# The changes that --file leaves out get this much together, as a share of the others' weight. It is not 0, so that
# the real culprit is still named if the runs rule out every change to that file.
_OUTSIDE_THE_FILE = 1e-3
_LEAST_TOTAL = 1e-9  # Stands in for a total of 0, to divide by.


def weigh_changes(facts: ClueFacts) -> Clues:
    weights = np.ones(facts.graph.size)
    inert = np.zeros(facts.graph.size, dtype=bool)
    for clue in CLUES:
        weighing = clue.weigh(facts)
        weights *= weighing.factors
        inert |= weighing.inert
    weights[_cannot_be_the_culprit(facts)] = 0
    set_aside = int(np.count_nonzero((weights > 0) & (weights < _SET_ASIDE_BELOW)))

    if facts.shape.file:
        outside = _leave_alone(facts, facts.shape.names_of_the_file)
        _scale_down(weights, outside)
        inert |= outside
    return Clues(weights, inert, facts.shape.seen_passing, set_aside)


def _cannot_be_the_culprit(facts: ClueFacts) -> list[int]:
    """The changes that make no difference to the trees that are run."""
    nodes = [node for node, files in enumerate(facts.changes) if not files]
    late = facts.shape.late_tests
    if late and not facts.diffs.hunks(late.node):  # It only brought the tests, which every state has.
        nodes.append(late.node)
    return nodes


def _leave_alone(facts: ClueFacts, paths: tuple[str, ...]) -> Mask:
    """The changes that touch nothing at or below `paths`."""
    return np.array([not any(is_within(file.path, paths) for file in files) for files in facts.changes])


def _scale_down(weights: Floats, outside: Mask) -> None:
    weights[outside] *= _OUTSIDE_THE_FILE * weights[~outside].sum() / max(weights[outside].sum(), _LEAST_TOTAL)
