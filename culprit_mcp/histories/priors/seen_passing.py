"""The culprit is unlikely to come before a state at which the agent saw the check pass."""

from culprit_mcp.histories.priors.clue import ClueFacts, Weighing

# Strong, but not as strong as a run of ours: that pass may have been luck, or had another environment.
_BEFORE_A_SEEN_PASS = 0.02
# With a check that flakes, a pass after the culprit is no surprise.
_BEFORE_A_FLAKY_PASS = 0.4


def weigh(facts: ClueFacts) -> Weighing:
    weighing = Weighing(facts)
    if facts.shape.seen_passing:
        factor = _BEFORE_A_FLAKY_PASS if facts.shape.has_flaked else _BEFORE_A_SEEN_PASS
        weighing.factors[facts.graph.ancestors(facts.shape.seen_passing)] = factor
    return weighing
