# OLD-NAME: the whole module.
from culprit_mcp.search.judges.reruns import anything_still_passes, good_end_still_passes, odds_unchanged
from culprit_mcp.search.tuning import ODDS_CHANGED as CHANGED

__all__ = ["CHANGED", "anything_still_passes", "good_end_still_passes", "odds_unchanged"]
