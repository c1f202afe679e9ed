"""Reading finished searches."""

from typing import Any

from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.ledger.records import VERDICT
from culprit_mcp.reports.brief import brief
from culprit_mcp.results import SearchResult, Verification
from culprit_mcp.running.clearance import require_clearance
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError


def finished_search(workspace: Workspace, search: str | None) -> SearchResult:
    plan = workspace.ledger.plan(search)
    if result := workspace.ledger.result(plan.id):
        return result
    raise UserError(f"Search {plan.id} has not finished; wait for it, or continue it with `resume`.")


def search_to_repair(
    workspace: Workspace, search: str | None, options: dict[str, Any], *, budget_usd: float | None
) -> tuple[SearchPlan, SearchResult]:
    """A search with a culprit, whose check may be run again. `budget_usd` replaces its own, unless `options` do."""
    result = _search_with_culprit(workspace, search)
    plan = workspace.ledger.plan(result.search)
    require_clearance(plan, workspace.store.folder)
    plan.request = plan.request.model_copy(update={"budget_usd": budget_usd}).updated(options)
    return plan, result


def fix_it(workspace: Workspace, search: str | None) -> tuple[SearchResult, str]:
    """The search, and the brief for an agent. The brief carries the verdict on the last failed attempt."""
    result = _search_with_culprit(workspace, search)
    last = _latest_verdict(workspace, result.search)
    feedback = last.feedback if last and last.status == "unverified" else ""
    return result, brief(result, feedback)


def report(workspace: Workspace, search: str | None, form: str) -> str:
    from culprit_mcp.reports.html import html_report  # Jinja is slow to import.
    from culprit_mcp.reports.markdown import markdown_report

    result = finished_search(workspace, search)
    write = html_report if form == "html" else markdown_report
    return write(result, _latest_verdict(workspace, result.search))


def _search_with_culprit(workspace: Workspace, search: str | None) -> SearchResult:
    result = finished_search(workspace, search)
    if result.aim == "fix":
        raise UserError(f"Search {result.search} looked for a fix, so it has nothing to repair; name another search.")
    if not result.culprit:
        raise UserError(f"Search {result.search} ended as {result.status}, with no culprit to repair; bisect again.")
    return result


def _latest_verdict(workspace: Workspace, search: str) -> Verification | None:
    verdicts = workspace.ledger.records(search).read(VERDICT)
    return verdicts[-1].result if verdicts else None
