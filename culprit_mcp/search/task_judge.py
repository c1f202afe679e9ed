# OLD-NAME: the whole module.
from culprit_mcp.search.judges.tasks import JUDGED, NO_RESULT, TaskJudge, planned_repetitions
from culprit_mcp.search.tuning import RETEST_RUNS
from culprit_mcp.search.tuning import TELLING_TASKS as TELLING

__all__ = ["JUDGED", "NO_RESULT", "RETEST_RUNS", "TELLING", "TaskJudge", "planned_repetitions"]
