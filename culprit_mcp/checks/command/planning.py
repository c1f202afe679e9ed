"""Fixes which command a search runs, where and in which shell, from what the hook saw of the agent."""

import os

from culprit_mcp.checks.number.reading import OF_THE_PROCESS
from culprit_mcp.histories.command_paths import words_of
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.workspace.workspace import Workspace
from shadow.adapters import always_uses_bash
from shadow.environment import saved_environment
from shadow.errors import UserError
from shadow.redact import MASK, redact
from shadow.shell.unwrapping import unwrap
from shadow.sightings import Sighting, last_failure, sightings


def complete_plan(plan: SearchPlan, workspace: Workspace, *, has_folder: bool) -> None:
    request = plan.request
    if request.command:
        seen = _latest_run_of(request.command, workspace)
    else:
        seen = _last_failure(workspace, even_if_mended=request.find_fix)
        request.command = seen.typed
    if seen and not has_folder and _began_in_its_folder(seen, request.command, workspace.root):
        plan.folder = seen.folder
    unwrapped = unwrap(request.command)
    plan.readings = [unwrapped.command, *unwrapped.alternatives]
    if request.measure and request.measure not in OF_THE_PROCESS:  # A pipe may be what picks the number.
        plan.readings = []
    if not plan.may_be_from_settings("command"):
        plan.shell = _agents_shell(workspace)
    plan.widens = plan.has_an_open_range
    plan.is_opened = False
    plan.is_held = True


def _latest_run_of(command: str, workspace: Workspace) -> Sighting | None:
    """A person's command runs where it was typed, so only an agent's is looked up."""
    if not workspace.for_agent:
        return None
    same = sightings(workspace.store.timeline, check=redact(unwrap(command).command))
    return same[0] if same else None


def _last_failure(workspace: Workspace, *, even_if_mended: bool) -> Sighting:
    seen = last_failure(workspace.store.timeline)
    if even_if_mended:
        seen = next((own for own in sightings(workspace.store.timeline) if own.passed is False), None)
    if not seen:
        raise UserError("No failed command of the agent's is recorded; give the command that fails.")
    if MASK in seen.typed:
        raise UserError("The last failed command held a secret, so it was not kept whole; give it yourself.")
    return seen


def _began_in_its_folder(seen: Sighting, command: str, root: str) -> bool:
    if seen.folder.startswith(".."):
        return False
    # A hook that only runs after the command sees the folder that its `cd` led to.
    words = words_of(command)
    return words[:1] != ["cd"] or os.path.isdir(os.path.join(root, seen.folder, *words[1:2]))


def _agents_shell(workspace: Workspace) -> str | None:
    """zsh, if the latest agent's commands run in that. Otherwise they run in bash."""
    hosts = [session.host for session in workspace.store.timeline.sessions() if session.host]
    if not hosts and not workspace.for_agent:
        return None
    if hosts and always_uses_bash(hosts[0]):
        return None
    variables = dict(os.environ) | saved_environment(workspace.store.folder)
    shell = variables.get("CLAUDE_CODE_SHELL") or variables.get("SHELL", "")
    return shell if os.path.basename(shell).startswith("zsh") else None
