"""Turns what a user asks for into a stored search."""

import os
import re
from typing import TYPE_CHECKING, Any

from culprit_mcp.histories.edits import find_edit, first_snapshot
from culprit_mcp.histories.testfiles import words_of
from culprit_mcp.operations.workspace import Workspace
from culprit_mcp.request import PATH_OPTIONS, Request, load_request, settings_in_effect
from culprit_mcp.running.clearance import agree, deliveries
from culprit_mcp.running.ledger import SearchPlan, new_plan
from culprit_mcp.running.withheld import TYPED_OPTIONS
from shadow.environment import saved_environment
from shadow.errors import UserError
from shadow.known_secrets import hidden, known
from shadow.redact import MASK, redact
from shadow.settings import read_settings
from shadow.shell.unwrapping import unwrap
from shadow.sightings import last_failure, sightings

if TYPE_CHECKING:
    from culprit_mcp.histories.commits import Repository

# The other hosts run commands in the user's own shell.
_ALWAYS_BASH = ("gemini-cli", "pi", "copilot")
_SEARCHES_CONSULTED = 5


def plan_search(workspace: Workspace, options: dict[str, Any], folder: str | None = None) -> SearchPlan:
    """Fix the range as it is now, so that the agent may go on editing. `folder` is where the command runs."""
    for option in TYPED_OPTIONS:
        known().learn_command(options.get(option) or "")
    _refuse_a_copied_mask(workspace, options)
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
    is_untyped = not (options.get("command") or options.get("task_command"))
    is_from_settings = is_untyped and request.command is not None
    seen_in = _agents_command(workspace, request) if request.kind == "command" else None
    plan = new_plan(request, _folder(workspace, folder) or seen_in or ("." if is_untyped else workspace.folder))
    plan.from_settings = sorted(settings_in_effect(workspace.root, options))
    note_given_addresses(workspace, plan, options)
    timeline, repository = workspace.store.timeline, _repository(workspace)
    plan.head, plan.branch = repository.head, repository.branch
    if request.good:
        plan.commits = repository.ends(request.good, request.bad or "HEAD")
        plan.branch = plan.branch if plan.commits[1] == plan.head else None
        if plan.commits[0] != repository.resolve(request.good):
            plan.notes.append(
                f"{request.good!r} is on another branch, so the search began where the two fork, "
                f"at commit {plan.commits[0][:8]}. The check was not known to pass there."
            )
    else:
        plan.edits = first_snapshot(timeline, request.session, request.start), last
    if request.command and request.kind == "command":
        unwrapped = unwrap(request.command)
        plan.readings = [unwrapped.command, *unwrapped.alternatives]
        plan.shell = None if is_from_settings else _agents_shell(workspace)
        plan.widens = not (request.good or request.session or request.start)
        plan.is_opened, plan.is_held = False, True
    if request.suite_ref and request.suite_ref.startswith("edit:") and request.suite_ref[5:].isdecimal():
        plan.suite_tree = find_edit(timeline, int(request.suite_ref[5:])).tree
    elif request.suite_ref:
        plan.suite_tree = repository.resolve(request.suite_ref)
    return plan


def note_given_addresses(workspace: Workspace, plan: SearchPlan, options: dict[str, Any]) -> None:
    """An address that the user gives is agreed to. An agent that repeats the settings' own has agreed to nothing."""
    for delivery in deliveries(plan.request):
        if not options.get(delivery.option):
            continue
        if not workspace.for_agent:
            agree(workspace.store.folder, delivery)
        elif _host(str(read_settings(workspace.root).get(delivery.option, ""))) == _host(delivery.address):
            plan.from_settings = [*(plan.from_settings or []), delivery.option]


def _host(address: str) -> str:
    authority = re.split(r"[/?#]", address.strip().lower().rpartition("://")[2])[0]
    return re.sub(r"\.?(?::\d*)?$", "", authority.rpartition("@")[2])


def _refuse_a_copied_mask(workspace: Workspace, options: dict[str, Any]) -> None:
    """A result's suggested call has its secrets hidden, and would run with the mask as the password."""
    masked = [text for option in TYPED_OPTIONS if MASK in (text := options.get(option) or "")]
    for search in workspace.ledger.latest_searches(_SEARCHES_CONSULTED) if masked else []:
        plan = workspace.ledger.plan(search)
        typed = [getattr(plan.request, option) or "" for option in TYPED_OPTIONS]
        if any(hidden(text) in masked and (plan.lacking or text not in masked) for text in typed):
            raise UserError(f"The command has {MASK} where a secret was; put the secret back in its place.")


def _repository(workspace: Workspace) -> "Repository":
    from culprit_mcp.histories.commits import Repository  # GitPython is slow to import.

    return Repository(workspace.project)


def _agents_shell(workspace: Workspace) -> str | None:
    """zsh, if the latest agent's commands run in that. Otherwise they run in bash."""
    host = next((session.host for session in workspace.store.timeline.sessions() if session.host), None)
    if host in _ALWAYS_BASH or not (host or workspace.for_agent):
        return None
    variables = dict(os.environ) | saved_environment(workspace.store.folder)
    shell = variables.get("CLAUDE_CODE_SHELL") or variables.get("SHELL", "")
    return shell if os.path.basename(shell).startswith("zsh") else None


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
        same = sightings(timeline, check=redact(unwrap(request.command).command)) if workspace.for_agent else []
        seen = next(iter(same), None)
    else:
        if not (seen := last_failure(timeline)):
            raise UserError("No failed command of the agent's is recorded; give the command that fails.")
        if MASK in seen.typed:
            raise UserError("The last failed command held a secret, so it was not kept whole; give it yourself.")
        request.command = seen.typed
    if not seen or seen.folder.startswith(".."):
        return None
    # A hook that only runs after the command sees the folder that its `cd` led to.
    words = words_of(request.command)
    if words[:1] == ["cd"] and not os.path.isdir(os.path.join(workspace.root, seen.folder, *words[1:2])):
        return None
    return seen.folder
