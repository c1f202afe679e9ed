"""If a late test failed as soon as it came, the culprit is unlikely to come after it."""

from culprit_mcp.histories.priors.clue import ClueFacts, Weighing

# Strong, but not 0: that failure may have been mended, and today's brought by a later change.
_AFTER_A_SEEN_FAILURE = 0.02


def weigh(facts: ClueFacts) -> Weighing:
    weighing = Weighing(facts)
    late = facts.shape.late_tests
    if late and facts.shape.late_tests_failed:
        weighing.factors[~facts.graph.ancestors(late.node)] = _AFTER_A_SEEN_FAILURE
    return weighing
