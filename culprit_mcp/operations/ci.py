"""A search as a gate, for a pull request or a branch that has gone red."""

from typing import Any

from culprit_mcp.bisecting.planning import plan_search
from culprit_mcp.bisecting.searcher import run_search
from culprit_mcp.histories.commits import Repository
from culprit_mcp.histories.deepening import Deepener
from culprit_mcp.reports.markdown import markdown_report
from culprit_mcp.results import CiResult, CiVerdict, SearchResult
from culprit_mcp.workspace.control import Control
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError


def ci(workspace: Workspace, base: str, head: str, options: dict[str, Any], control: Control) -> CiResult:
    if not base.strip("0 "):  # What a forge gives as the commit before a branch's first push.
        raise UserError("--base names no commit; give the branch to merge into, or the last commit that passed.")
    repository = Repository(workspace.project)
    last = repository.resolve(head)
    deepener = Deepener(repository)
    first = deepener.base_with_history(base, last)
    if repository.ask("merge-base", first, last) == last:
        raise UserError(f"{base!r} holds {head} already; give --base an older commit that passed, such as HEAD~20.")
    plan = plan_search(workspace, options | {"good": first, "bad": last, "find_fix": False})
    plan.is_a_gate = True
    plan.notes = ["The clone was shallow, so more of its history was fetched."] if deepener.has_deepened else []
    result = run_search(workspace, plan, control)
    verdict = _verdict_on(result)
    report = markdown_report(result, None, heading=verdict.replace("_", " ").capitalize())
    return CiResult(**result.model_dump(), verdict=verdict, report=report)


def _verdict_on(result: SearchResult) -> CiVerdict:
    if result.has_regressed:
        return "regression"
    return "no_regression" if result.status == "no_regression" else "cannot_tell"
