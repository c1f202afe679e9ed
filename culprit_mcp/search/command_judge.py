# OLD-NAME: the whole module.
from culprit_mcp.search.judges.command import CommandJudge, passes_to_rule_out
from culprit_mcp.search.judges.target import TargetFailure as Target

__all__ = ["CommandJudge", "Target", "passes_to_rule_out"]
