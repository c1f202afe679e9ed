"""Starting and resuming a search."""

from typing import Any

from culprit_mcp.bisecting.planning import plan_search, plan_to_resume
from culprit_mcp.bisecting.searcher import run_search
from culprit_mcp.results import SearchResult
from culprit_mcp.workspace.control import Control
from culprit_mcp.workspace.workspace import Workspace


def bisect(workspace: Workspace, options: dict[str, Any], control: Control) -> SearchResult:
    return run_search(workspace, plan_search(workspace, options), control)


def resume(workspace: Workspace, search: str | None, options: dict[str, Any], control: Control) -> SearchResult:
    """Budgets of runs and time lapse unless they are given again. One in dollars is granted once more."""
    plan = plan_to_resume(workspace, search, options)
    result = workspace.ledger.result(plan.id)
    if result and not result.resumable:
        return result
    plan.request = plan.request.model_copy(update={"max_runs": None, "time_budget": None}).updated(options)
    return run_search(workspace, plan, control)
