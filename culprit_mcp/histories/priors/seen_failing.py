"""The culprit is unlikely to come after a state that was seen to fail as today's does.

That is a state on which the agent met this failure, or one that brought a late test which failed at once.
"""

from culprit_mcp.histories.priors.clue import ClueFacts, Weighing
from culprit_mcp.search.evidence import Run

# Strong, but not 0: that failure may have been mended, and today's brought by a later change.
_AFTER_A_SEEN_FAILURE = 0.02
# A check that flakes may have failed then by chance.
_AFTER_A_FLAKY_FAILURE = 0.3


def weigh(facts: ClueFacts) -> Weighing:
    weighing = Weighing(facts)
    shape = facts.shape
    nodes = [node for node, seen in shape.seen_failing.items() if any(_shows(seen, run) for run in facts.failures)]
    if shape.late_tests and shape.late_tests_failed:
        nodes.append(shape.late_tests.node)
    if nodes and min(nodes) > 0:  # A failure at the old end says nothing of where in the range to look.
        factor = _AFTER_A_FLAKY_FAILURE if shape.has_flaked else _AFTER_A_SEEN_FAILURE
        weighing.factors[~facts.graph.ancestors(min(nodes))] = factor
    return weighing


def _shows(seen: Run, today: Run) -> bool:
    """Only if it has all of today's failures, since some of those may have been there from the start."""
    if today.failed_tests:
        return today.failed_tests.keys() <= seen.failed_tests.keys()
    return not today.is_silent and _without_exit_code(today) == _without_exit_code(seen)


def _without_exit_code(run: Run) -> str:
    """The hook does not keep it."""
    return run.signature.partition(": ")[2]
