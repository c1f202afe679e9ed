"""Makes one automatic search, within its limits, and leaves the answer on the board."""

import os
import signal
from contextlib import suppress

from culprit_mcp.auto.supervisor import Supervisor
from culprit_mcp.auto.wording import answer_line, failure_line
from culprit_mcp.bisecting.planning import settle_plan
from culprit_mcp.bisecting.searcher import run_search
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.operations.workspace import Control, Workspace, open_workspace
from culprit_mcp.request import Request
from culprit_mcp.results import Progress, SearchResult
from shadow.auto.board import AutoSearch, Board
from shadow.errors import UserError
from shadow.project import find_project

# A steady search of a session takes about 10 runs. One that needs many more is for the agent to ask for.
MAX_RUNS = 30
MAX_SECONDS = 5 * 60


def main(name: str) -> None:
    project = find_project(os.getcwd())
    board = Board(project)
    with board.editing() as searches:  # The hook saves the board after it has started this process.
        search = searches.get(name)
    if not search:
        return
    supervisor = Supervisor(project, search, MAX_SECONDS)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: supervisor.end())
    try:
        with open_workspace(project.root, for_agent=True) as workspace:
            result = _search(workspace, search, supervisor)
        line = answer_line(search, result) if result else None
    except UserError as error:
        line = failure_line(search, str(error))
    board.update(name, lambda listed: listed._replace(answer=line))


def _search(workspace: Workspace, search: AutoSearch, supervisor: Supervisor) -> SearchResult | None:
    """Stops for each pause, and is then resumed. None if it had to end before it began."""
    board = Board(workspace.project)

    def post(progress: Progress) -> None:
        with suppress(OSError):  # It is only for whoever waits.
            board.update(search.id, lambda listed: listed._replace(progress=progress.model_dump_json()))

    plan = _plan(workspace, search)
    workspace.ledger.save_plan(plan)
    result = None
    while cancelled := supervisor.next_go():
        plan.request.time_budget = supervisor.seconds_left
        result = run_search(workspace, plan, Control(cancelled, post))
        was_interrupted = cancelled.is_set() and result.resumable and result.status != "error"
        if not was_interrupted or result.runs >= MAX_RUNS:
            break
    return result


def _plan(workspace: Workspace, search: AutoSearch) -> SearchPlan:
    """No setting of the project's applies, since the user has agreed to none. The range ends at the failure."""
    request = Request.model_validate({"command": search.command, "max_runs": MAX_RUNS})
    plan = SearchPlan(id=search.id, time=search.time, request=request, folder=search.folder, from_settings=[])
    plan.notes.append("This search began by itself when the check broke, so no option came from culprit-mcp.toml.")
    settle_plan(plan, workspace, search.snapshot, has_folder=True)
    return plan
