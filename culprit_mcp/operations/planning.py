"""Turns what a user asks for into a stored search."""

import os
from typing import Any

from culprit_mcp.histories.edits import find_edit, first_snapshot
from culprit_mcp.operations.workspace import Workspace
from culprit_mcp.request import PATH_OPTIONS, Request, load_request
from culprit_mcp.running.ledger import SearchPlan, new_plan
from shadow import calls
from shadow.errors import UserError
from shadow.redact import MASK, redact


def plan_search(workspace: Workspace, options: dict[str, Any], folder: str | None = None) -> SearchPlan:
    """Fix the range as it is now, so that the agent may go on editing. `folder` is where the command runs."""
    request = load_request(
        workspace.root, {name: _from_root(workspace, name, value) for name, value in options.items()}
    )
    for name in PATH_OPTIONS:  # The settings' own paths start at the root.
        if not options.get(name) and (value := getattr(request, name)):
            paths = (
                [os.path.join(workspace.root, path) for path in value]
                if isinstance(value, list)
                else os.path.join(workspace.root, value)
            )
            setattr(request, name, _from_root(workspace, name, paths))
    if not request.good:
        last = workspace.snapshot().number
    from_settings = not (options.get("command") or options.get("task_command"))
    seen_in = _agents_command(workspace, request) if request.kind == "command" else None
    plan = new_plan(request, _folder(workspace, folder) or seen_in or ("." if from_settings else workspace.folder))
    timeline = workspace.store.timeline
    if request.good:
        from culprit_mcp.histories.commits import Repository  # GitPython is slow to import.

        plan.commits = Repository(workspace.project).ends(request.good, request.bad or "HEAD")
    else:
        plan.edits = first_snapshot(timeline, request.session, request.start), last
    if request.suite_ref and request.suite_ref.startswith("edit:") and request.suite_ref[5:].isdecimal():
        plan.suite_tree = find_edit(timeline, int(request.suite_ref[5:])).tree
    elif request.suite_ref:
        from culprit_mcp.histories.commits import Repository

        plan.suite_tree = Repository(workspace.project).resolve(request.suite_ref)
    return plan


def _from_root(workspace: Workspace, option: str, value: Any) -> Any:
    if option not in PATH_OPTIONS or not value:
        return value
    if isinstance(value, str):
        return workspace.path_from_root(value, option=option)
    return [workspace.path_from_root(path, option=option) for path in value]


def _folder(workspace: Workspace, folder: str | None) -> str | None:
    if not folder:
        return None
    full = os.path.realpath(os.path.join(workspace.root, folder))
    relative = os.path.relpath(full, workspace.root)
    if relative.split("/")[0] == ".." or not os.path.isdir(full):
        raise UserError(f"{folder} is not a folder of the project; name one from its root.")
    return relative


def _agents_command(workspace: Workspace, request: Request) -> str | None:
    """Fill in the last failed command if none was given. Returns the folder in which the agent ran the command."""
    timeline = workspace.store.timeline
    if request.command:
        seen = calls.commands(timeline, command=redact(request.command)) if workspace.for_agent else []
    else:
        seen = [entry for entry in calls.commands(timeline) if entry.failing]
        if not seen:
            raise UserError("No failed command of the agent's is recorded; give the command that fails.")
        if MASK in seen[0].command:
            raise UserError("The last failed command held a secret, so it was not kept whole; give it yourself.")
        request.command = seen[0].command
    # A hook sees the folder after the command, so one that starts with `cd` did not start there.
    if not seen or seen[0].folder.startswith("..") or (request.command or "").lstrip().startswith("cd "):
        return None
    return seen[0].folder
