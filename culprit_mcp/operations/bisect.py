"""Starting and resuming a search."""

from typing import Any

from culprit_mcp.bisecting.planning import plan_search, plan_to_resume
from culprit_mcp.bisecting.searcher import run_search
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.operations.joining import make_way, running_search, same_search, wait_for
from culprit_mcp.request import BUDGET_OPTIONS
from culprit_mcp.results import SearchResult
from culprit_mcp.workspace.control import Control
from culprit_mcp.workspace.workspace import Workspace


def bisect(workspace: Workspace, options: dict[str, Any], control: Control) -> SearchResult:
    plan = plan_search(workspace, options)
    plan.id = same_search(workspace, plan) or plan.id
    return run_or_join(workspace, plan, control)


def run_or_join(workspace: Workspace, plan: SearchPlan, control: Control) -> SearchResult:
    """A plan with an automatic search's id takes that one's result, or goes on from where it stopped."""
    result = wait_for(workspace, plan.id, control)
    if not result:
        make_way(workspace, plan)
        return run_search(workspace, plan, control)
    if result.culprit or result.status == "error" or control.cancelled.is_set():
        return result
    return resume(workspace, plan.id, plan.request.model_dump(include=set(BUDGET_OPTIONS)), control)


def resume(workspace: Workspace, search: str | None, options: dict[str, Any], control: Control) -> SearchResult:
    """Budgets of runs and time lapse unless they are given again. One in dollars is granted once more."""
    plan = plan_to_resume(workspace, search, options)
    if running_search(workspace, plan.id):
        wait_for(workspace, plan.id, control)
        plan = plan_to_resume(workspace, plan.id, options)  # It has changed meanwhile.
    result = workspace.ledger.result(plan.id)
    if result and not result.resumable:
        return result
    plan.request = plan.request.model_copy(update={"max_runs": None, "time_budget": None}).updated(options)
    make_way(workspace, plan)
    return run_search(workspace, plan, control)
