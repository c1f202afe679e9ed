"""The commands that connect a project to coding agents."""

import json
import os
import signal
import sys
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from culprit_mcp.text import printable
from shadow import adapters
from shadow.errors import UserError
from shadow.project import Project, find_project, is_too_broad

if TYPE_CHECKING:
    from culprit_mcp.hosts.installer import WiringChange

_SHOWN_FILES = 5  # Of one edit, in `watch`.


def _host_choices() -> str:
    *others, last = adapters.HOSTS
    return f"{', '.join(others)} or {last}."


Hosts = Annotated[list[str] | None, typer.Argument(help=_host_choices(), show_default=False)]
User = Annotated[bool, typer.Option("--user", help="For all of your projects, not only this one.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def install(
    hosts: Hosts = None,
    user: User = False,
    allow_bisect: Annotated[
        bool, typer.Option("--allow-bisect", help="Let the agent call bisect unasked. It runs outside any sandbox.")
    ] = False,
    auto: Annotated[
        bool | None,
        typer.Option(
            "--auto/--no-auto",
            help="Search unasked when a check of the agent's breaks, outside any sandbox. By default, as it was.",
            show_default=False,
        ),
    ] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Wire up hooks, the MCP server and /bisect, for the hosts that you name or else for those in use."""
    from culprit_mcp.hosts import installer, wording
    from culprit_mcp.hosts.agents import HOSTS, host_names
    from culprit_mcp.hosts.switching import Switching

    project = None if user else find_project(os.getcwd())
    if project and is_too_broad(project.root):
        raise UserError(f"{project.root} is too broad to record; run this in a project, or pass --user.")
    scope = installer.scope_of(project, allow_bisect)
    switching = Switching(project)
    if hosts:
        names = host_names(hosts)
    else:
        names = [name for name, host in HOSTS.items() if host.is_in_use(scope.root) or name in switching.hosts_on]
    if auto:
        switching.turn_on(names)
    elif auto is False:
        switching.turn_off(names if hosts else HOSTS)
        if not dry_run:  # Nothing that goes wrong with the wiring may leave it on.
            switching.apply()
    if not names:
        raise UserError(f"No coding agent was found; name one of {', '.join(HOSTS)}, or run `culprit-mcp watch`.")
    changes = installer.install(project, names, allow_bisect=allow_bisect, dry_run=dry_run, auto=switching.hosts_on)
    if auto and not dry_run:
        switching.apply()
    baseline = _take_baseline(project) if project and not dry_run else None
    steps = {name: HOSTS[name].next_steps(scope) for name in names}
    notes = _install_notes(allow_bisect, is_for_a_project=bool(project and changes))
    notes += switching.notes(dry_run)
    if as_json:
        result = {
            "status": "dry_run" if dry_run else "installed",
            "hosts": names,
            "files": _files_as_json(changes),
            "baseline": baseline,
            "auto": bool(switching.hosts_on),
            "next_steps": steps,
            "notes": notes,
        }
        _print([json.dumps(result)])
        return
    lines = list(wording.change_lines(changes, scope.root, dry_run))
    if not changes:
        lines.append("Already wired; nothing changed.")
    if baseline is not None:
        lines.append(f"Recording continues from snapshot {baseline}.")
    lines.append("\nStill to do:")
    lines += [f"  {name}: {step}" for name in names for step in steps[name]]
    lines.append("  Then `culprit-mcp doctor` says whether it records.\n")
    _print(lines + notes)


def uninstall(hosts: Hosts = None, user: User = False, dry_run: DryRun = False, as_json: AsJson = False) -> None:
    """Take back what install added, for the hosts that you name or else for all. The recorded edits stay."""
    from culprit_mcp.hosts import installer, wording
    from culprit_mcp.hosts.agents import HOSTS, host_names
    from culprit_mcp.hosts.switching import Switching

    project = None if user else find_project(os.getcwd())
    names = host_names(hosts or HOSTS)
    switching = Switching(project)
    switching.withdraw(names)
    if not dry_run:
        switching.apply()
    changes = installer.uninstall(project, names, dry_run=dry_run)
    notes = switching.notes(dry_run)
    if as_json:
        status = "dry_run" if dry_run else "uninstalled"
        _print([json.dumps({"status": status, "files": _files_as_json(changes), "notes": notes})])
    elif changes:
        _print([*wording.change_lines(changes, installer.scope_of(project).root, dry_run), *notes])
    elif user:
        _print(["Nothing is wired for your user.", *notes])
    else:
        _print(["Nothing is wired in this project; try --user.", *notes])


def doctor(hosts: Hosts = None, as_json: AsJson = False) -> None:
    """Say whether each host is wired, trusted and recording. Exits with 1, and the remedy, when something is wrong."""
    from culprit_mcp.hosts.agents import host_names
    from culprit_mcp.hosts.doctor import diagnose
    from culprit_mcp.hosts.wording import diagnosis_lines

    names = host_names(hosts) if hosts else []
    diagnosis = diagnose(find_project(os.getcwd()), names)
    if as_json:
        _print([json.dumps(diagnosis.model_dump())])
    else:
        _print(diagnosis_lines(diagnosis))
    if diagnosis.problems:
        raise typer.Exit(1)


def watch(
    debounce: Annotated[float, typer.Option(min=0.05, help="Seconds of quiet that end an edit.")] = 1,
    rescan: Annotated[float, typer.Option(min=0.1, help="Seconds after which to look without any event.")] = 60,
    as_json: Annotated[bool, typer.Option("--json", help="Print each edit as a line of JSON.")] = False,
) -> None:
    """Record edits as files change, for any agent or editor that has no hooks."""
    from culprit_mcp.hosts import watcher

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    project = find_project(os.getcwd())
    with suppress(KeyboardInterrupt):
        for edit in watcher.watch(project, debounce, rescan, lambda line: typer.echo(printable(line), err=True)):
            if as_json:
                _print([json.dumps({"edit": edit.number, "files": edit.files})])
            else:
                _print([f"edit {edit.number}: {_files_in_short(edit.files)}"])


def pi_command(typed: str) -> None:
    """What pi's /bisect runs, with all that was typed after it."""
    from culprit_mcp.hosts.pi_command import hand_over

    hand_over(typed)


def _install_notes(allow_bisect: bool, *, is_for_a_project: bool) -> list[str]:
    notes = []
    if not allow_bisect:
        notes.append("`bisect` runs commands outside the host's sandbox, so only --allow-bisect pre-approves it.")
    if is_for_a_project:
        notes.append("Whatever of this `git status` shows is safe to commit: it names no path of this machine.")
    if is_for_a_project and allow_bisect:
        notes.append("But a Codex, Gemini CLI or opencode file would then pre-approve `bisect` for your team too.")
    if any(part.startswith("archive-v") for part in Path(sys.prefix).parts):
        notes.append("This copy is in uvx's cache, which gets cleared; use `uv tool install` and install again.")
    return notes


def _files_as_json(changes: list["WiringChange"]) -> list[dict[str, str]]:
    return [{"path": str(change.path), "action": change.action} for change in changes]


def _files_in_short(files: list[str]) -> str:
    if not files:
        return "ignore rules changed"
    names = ", ".join(files[:_SHOWN_FILES])
    if len(files) > _SHOWN_FILES:
        names += f" and {len(files) - _SHOWN_FILES} more"
    return names


def _take_baseline(project: Project) -> int:
    """Take a snapshot behind a progress bar, and return the latest snapshot's number."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    from shadow.recorder import Recorder
    from shadow.store import Store

    console = Console(stderr=True)
    columns = ("{task.description}", BarColumn(), TimeElapsedColumn())
    progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with progress, closing(Store(project)) as store:
        progress.add_task("Taking the baseline", total=None)
        try:
            Recorder(store).snapshot()
        except UserError as error:
            raise UserError(f"The hosts are wired, but cannot record yet: {error}") from None
        latest = store.timeline.latest()
        assert latest
        return latest.number


def _print(lines: Iterable[str]) -> None:
    typer.echo("\n".join(map(printable, lines)))
