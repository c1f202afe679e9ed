"""What becomes of an automatic search when somebody asks for a search. It is joined or stopped, and never raced."""

import time

from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.request import BUDGET_OPTIONS, Request
from culprit_mcp.results import Progress, SearchResult
from culprit_mcp.workspace.control import Control
from culprit_mcp.workspace.workspace import Workspace
from shadow.auto.board import POLL_SECONDS, AutoSearch, Board
from shadow.redact import redact
from shadow.shell.unwrapping import unwrap


def same_search(workspace: Workspace, plan: SearchPlan) -> str | None:
    """The automatic search that asks just what `plan` does, if it still runs or the agent has yet to hear of it."""
    board = Board(workspace.project)
    running = board.running()
    for search in board.searches().values():
        if (search.id == running or workspace.for_agent) and _asks_the_same(workspace, search, plan):
            return search.id
    return None


def running_search(workspace: Workspace, search: str | None) -> str | None:
    """The automatic search that runs, if its id begins so."""
    running = Board(workspace.project).running()
    if running and running.startswith(search or ""):
        return running
    return None


def wait_for(workspace: Workspace, search: str, control: Control) -> SearchResult | None:
    """Pass on an automatic search's progress until it ends, and return its result. To cancel this is to stop it."""
    board = Board(workspace.project)
    if board.running() == search:
        # Whoever waits runs no check meanwhile, and a call that was refused would keep it paused.
        board.update(search, lambda listed: listed._replace(waits_for=()))
    passed_on = None
    while board.running() == search:
        if control.cancelled.is_set():
            board.stop()
            break
        listed = board.searches().get(search)
        if listed and listed.progress and listed.progress != passed_on:
            passed_on = listed.progress
            control.on_progress(Progress.model_validate_json(passed_on))
        time.sleep(POLL_SECONDS)
    return workspace.ledger.result(search)


def make_way(workspace: Workspace, plan: SearchPlan) -> None:
    """Stop the automatic search, whose runs stay in the ledger. Drop any answer that `plan` is about to outdate."""
    board = Board(workspace.project)
    board.stop()
    board.remove(lambda search: _has_the_same_check(search, plan))


def count_as_told(workspace: Workspace, search: str) -> None:
    """The agent has had the result from a tool, so the hook need not repeat it."""
    Board(workspace.project).remove(lambda listed: listed.id == search)


def _has_the_same_check(search: AutoSearch, plan: SearchPlan) -> bool:
    command = plan.request.command
    return bool(command) and search.folder == plan.folder and search.check == redact(unwrap(str(command)).command)


def _asks_the_same(workspace: Workspace, search: AutoSearch, plan: SearchPlan) -> bool:
    if not plan.edits or not _has_the_same_check(search, plan):
        return False
    free = {"command", *BUDGET_OPTIONS}
    if plan.request.model_dump(exclude=free) != Request.model_validate({}).model_dump(exclude=free):
        return False
    then, now = map(workspace.store.timeline.snapshot, (search.snapshot, plan.edits[1]))
    return bool(then and now and then.tree == now.tree)
