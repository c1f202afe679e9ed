"""Reading finished searches."""

from culprit_mcp.operations.workspace import Workspace
from culprit_mcp.reports.brief import brief
from culprit_mcp.results import SearchResult, Verification
from culprit_mcp.running.clearance import require_clearance
from shadow.errors import UserError


def finished_search(workspace: Workspace, search: str | None) -> SearchResult:
    plan = workspace.ledger.plan(search)
    if result := workspace.ledger.result(plan.id):
        return result
    raise UserError(f"Search {plan.id} has not finished; wait for it, or continue it with `resume`.")


def search_with_culprit(workspace: Workspace, search: str | None) -> SearchResult:
    """For a repair that will run its check again."""
    result = _with_culprit(workspace, search)
    require_clearance(workspace.ledger.plan(result.search), workspace.store.folder)
    return result


def _with_culprit(workspace: Workspace, search: str | None) -> SearchResult:
    result = finished_search(workspace, search)
    if not result.culprit:
        raise UserError(f"Search {result.search} ended as {result.status}, with no culprit to repair; bisect again.")
    return result


def latest_verification(workspace: Workspace, search: str) -> Verification | None:
    stored = workspace.ledger.notes(search, "verification")
    return Verification.model_validate(stored[-1]["result"]) if stored else None


def fix_it(workspace: Workspace, search: str | None) -> tuple[SearchResult, str]:
    """The search, and the brief for an agent. The brief carries the verdict on the last failed attempt."""
    result = _with_culprit(workspace, search)
    last = latest_verification(workspace, result.search)
    return result, brief(result, last.feedback if last and last.status == "unverified" else "")


def report(workspace: Workspace, search: str | None, form: str) -> str:
    from culprit_mcp.reports.html import html_report  # Jinja is slow to import.
    from culprit_mcp.reports.markdown import markdown_report

    result = finished_search(workspace, search)
    return (html_report if form == "html" else markdown_report)(result, latest_verification(workspace, result.search))
