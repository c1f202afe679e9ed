"""Turns what a user asks for into a stored search."""

import os
import re
from typing import TYPE_CHECKING, Any

from culprit_mcp.checks.registry import check_class
from culprit_mcp.histories.edits import first_snapshot
from culprit_mcp.ledger.plans import SearchPlan, new_plan
from culprit_mcp.options import flag
from culprit_mcp.other_tools import Setting, addresses_in_files
from culprit_mcp.request import (
    ADDRESS_OPTIONS,
    OPTIONS_WITH_SECRETS,
    PATH_OPTIONS,
    Request,
    request_from,
    sourced_settings,
)
from culprit_mcp.running.clearance import agree, deliveries
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError
from shadow.known_secrets import hidden, known
from shadow.redact import MASK
from shadow.settings import FILE_NAME, read_settings
from shadow.sightings import last_failure

if TYPE_CHECKING:
    from culprit_mcp.histories.commits import Repository

_SEARCHES_CONSULTED = 5  # A suggested call is copied from a recent result.


def plan_search(workspace: Workspace, options: dict[str, Any], folder: str | None = None) -> SearchPlan:
    """Fix the range as it is now, so that the agent may go on editing. `folder` is where the check runs."""
    typed = [options[name] for name in OPTIONS_WITH_SECRETS if options.get(name)]
    for text in typed:
        known().learn_command(text)
    _refuse_a_copied_mask(workspace, typed)
    request, settings = _request_and_its_settings(workspace, options)
    last_snapshot = None if request.good else workspace.snapshot().number
    plan = new_plan(request, _folder(workspace, request, options, folder))
    plan.from_settings = sorted(settings)
    plan.borrowed_from = {name: own.source for name, own in settings.items() if own.source != FILE_NAME}
    _note_given_addresses(workspace, plan, options)
    settle_plan(plan, workspace, last_snapshot, has_folder=bool(folder))
    return plan


def settle_plan(plan: SearchPlan, workspace: Workspace, last_snapshot: int | None, *, has_folder: bool) -> None:
    """Fill in the check's own part, and the range. `last_snapshot` is None in a search of commits."""
    from culprit_mcp.histories.commits import Repository  # GitPython is slow to import.

    request = plan.request
    repository = Repository(workspace.project)
    plan.head = repository.head
    plan.branch = repository.branch
    check_class(request).complete_plan(plan, workspace, repository, has_folder=has_folder)
    if last_snapshot is None:
        _plan_commits(plan, repository)
    else:
        plan.edits = first_snapshot(workspace.store.timeline, request.session, request.start), last_snapshot


def plan_to_resume(workspace: Workspace, search: str | None, options: dict[str, Any]) -> SearchPlan:
    """An address among `options` cannot change the search's. Giving it again is how the user agrees to it."""
    plan = workspace.ledger.plan(search)
    for name in ADDRESS_OPTIONS:
        if options.get(name) not in (None, getattr(plan.request, name)):
            raise UserError(f"Search {plan.id} was not made with that {flag(name)}; give its own, or bisect again.")
    _note_given_addresses(workspace, plan, options)
    return plan


def _request_and_its_settings(workspace: Workspace, options: dict[str, Any]) -> tuple[Request, dict[str, Setting]]:
    """Typed paths start at the current folder, and those in the settings at the root."""
    typed = {name: _from_root(workspace, name, options[name]) for name in PATH_OPTIONS if options.get(name)}
    settings = sourced_settings(workspace.root, options | typed)
    if _is_about_the_agents_command(workspace, options, settings):
        settings = {name: setting for name, setting in settings.items() if setting.source == FILE_NAME}
    request = request_from(settings, options | typed)
    for name in PATH_OPTIONS:
        if name not in typed and getattr(request, name):
            setattr(request, name, _from_root(workspace, name, getattr(request, name), start=workspace.root))
    return request, settings


def _is_about_the_agents_command(workspace: Workspace, options: dict[str, Any], settings: dict[str, Setting]) -> bool:
    """Another tool's suite does not take the place of the command that has just failed."""
    is_borrowed = all(name in settings and settings[name].source != FILE_NAME for name in ("suite", "task_command"))
    is_of_commits = options.get("good") or "good" in settings
    return is_borrowed and not is_of_commits and last_failure(workspace.store.timeline) is not None


def _from_root(workspace: Workspace, option: str, paths: str | list[str], start: str = "") -> str | list[str]:
    if isinstance(paths, str):
        return workspace.path_from_root(os.path.join(start, paths), option=option)
    return [workspace.path_from_root(os.path.join(start, path), option=option) for path in paths]


def _folder(workspace: Workspace, request: Request, options: dict[str, Any], chosen: str | None) -> str:
    """A command runs where it was typed, and one from the settings at the root."""
    if not chosen:
        is_typed = any(options.get(name) for name in check_class(request).command_options)
        return workspace.folder if is_typed else "."
    full = os.path.realpath(os.path.join(workspace.root, chosen))
    relative = os.path.relpath(full, workspace.root)
    if relative.split("/")[0] == ".." or not os.path.isdir(full):
        raise UserError(f"{chosen} is not a folder of the project; name one from its root.")
    return relative


def _plan_commits(plan: SearchPlan, repository: "Repository") -> None:
    good = plan.request.good
    assert good
    first, last = repository.ends(good, plan.request.bad or "HEAD")
    plan.commits = first, last
    if last != plan.head:
        plan.branch = None
    if first != repository.resolve(good):
        plan.notes.append(
            f"{good!r} is on another branch, so the search began where the two fork, "
            f"at commit {first[:8]}. The check was not known to pass there."
        )


def _note_given_addresses(workspace: Workspace, plan: SearchPlan, options: dict[str, Any]) -> None:
    """An address that the user gives is agreed to. An agent that repeats the settings' own has agreed to nothing."""
    for delivery in deliveries(plan):
        if not options.get(delivery.option):
            continue
        if not workspace.for_agent:
            agree(workspace.store.folder, delivery)
        elif _host(delivery.address) in _hosts_in_settings(workspace.root, plan.request):
            plan.from_settings = [*(plan.from_settings or []), delivery.option]


def _hosts_in_settings(root: str, request: Request) -> set[str]:
    addresses = [read_settings(root).get(name, "") for name in ADDRESS_OPTIONS]
    if request.eval_set:
        addresses += addresses_in_files(root, request.eval_set)
    return {_host(str(address)) for address in addresses}


def _host(address: str) -> str:
    """Without the scheme, the user, the port, the path and a last dot."""
    authority = re.split(r"[/?#]", address.strip().lower().rpartition("://")[2])[0]
    return re.sub(r"\.?(?::\d*)?$", "", authority.rpartition("@")[2])


def _refuse_a_copied_mask(workspace: Workspace, typed: list[str]) -> None:
    """A result's suggested call has its secrets hidden, and would run with the mask as the password."""
    masked = [text for text in typed if MASK in text]
    if not masked:
        return
    for search in workspace.ledger.latest_searches(_SEARCHES_CONSULTED):
        plan = workspace.ledger.plan(search)
        for text in filter(None, (getattr(plan.request, name) for name in OPTIONS_WITH_SECRETS)):
            # If that search's own text had the mask, with no secret lacking, the user really means it.
            if hidden(text) in masked and (plan.lacking or text not in masked):
                raise UserError(f"The command has {MASK} where a secret was; put the secret back in its place.")
