# OLD-NAME: the whole module.
from culprit_mcp.search.judges.judge import Judge, Policy

__all__ = ["Judge", "Policy"]
