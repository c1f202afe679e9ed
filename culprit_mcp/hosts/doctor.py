"""Finds out whether each host is wired, trusted and recording, and whether the store is sound."""

import json
import os
import sqlite3
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from culprit_mcp.hosts.agents import HOSTS
from culprit_mcp.hosts.installer import is_our_file, scope_of
from culprit_mcp.hosts.programs import HOOK_PROGRAM, Lookup, script
from culprit_mcp.hosts.receipt import Installed, read_receipt
from culprit_mcp.hosts.settings_file import SettingsFile
from culprit_mcp.hosts.starting import start_programs
from culprit_mcp.hosts.watcher import is_watched
from culprit_mcp.hosts.wiring import PLUGIN, Host, Scope
from shadow.auto.switch import is_on
from shadow.errors import UserError
from shadow.gaps import read_gaps
from shadow.project import Project
from shadow.recorder import Recorder
from shadow.settings import recorder_settings
from shadow.store import Store
from shadow.timeline import AGENT, Timeline
from shadow.trouble import limit_reached
from shadow.upkeep import store_size


class HostHealth(BaseModel):
    """What `doctor` found out about one host."""

    host: str
    wired: list[str] = []  # Of "project", "user" and "plugin".
    trusted: bool | None = None
    last_event: float | None = None
    auto: bool = False  # Its breakages start automatic searches.


class LastSnapshot(BaseModel):
    """The latest snapshot in the store."""

    number: int
    time: float


class LastFailure(BaseModel):
    """The latest time that recording failed."""

    reason: str
    time: float


class Diagnosis(BaseModel):
    """The result of `doctor`, which is also its JSON."""

    status: str = "ok"
    hosts: list[HostHealth] = []
    watching: bool = False
    auto: bool = False  # For any host.
    last_snapshot: LastSnapshot | None = None
    last_failure: LastFailure | None = None
    left_out: dict[str, str] = {}
    store_bytes: int = 0
    tools: list[str] = []  # Those that the server listed, when it was started as the hosts start it.
    server_seconds: float | None = None
    problems: list[str] = []  # Each with its remedy.
    notes: list[str] = []


class _Findings(NamedTuple):
    """About one place in which a host may be wired."""

    problems: list[str]
    lookup: Lookup | None = None  # None if it is not wired there.


def diagnose(project: Project, names: Collection[str]) -> Diagnosis:
    """Examine the hosts in `names`, which must then be wired, or else all that are wired or in use."""
    diagnosis = Diagnosis(watching=is_watched(project))
    last_events = _examine_store(project, diagnosis)
    lookups: list[Lookup] = []
    for name in names or HOSTS:
        health = HostHealth(host=name, last_event=last_events.get(name), auto=is_on(project, name))
        lookups += _examine_host(project, health, diagnosis)
        if names and not health.wired:
            diagnosis.problems.append(f"{name} is not wired. Run `culprit-mcp install {name}`.")
        if names or health.wired or health.auto or HOSTS[name].is_in_use(Path(project.root)):
            diagnosis.hosts.append(health)
    diagnosis.auto = any(health.auto for health in diagnosis.hosts)
    if any(health.wired for health in diagnosis.hosts):
        started = start_programs(Path(project.root), lookups)
        diagnosis.problems += started.problems
        diagnosis.tools, diagnosis.server_seconds = started.tools, started.seconds
    elif not names and not diagnosis.watching:
        diagnosis.problems.append("Nothing records this project. Run `culprit-mcp install`, or `culprit-mcp watch`.")
    diagnosis.status = "problems" if diagnosis.problems else "ok"
    return diagnosis


def _examine_store(project: Project, diagnosis: Diagnosis) -> dict[str | None, float]:
    """Fill in the facts about the store, and return when each host was last heard from."""
    last_events: dict[str | None, float] = {}
    last_success = 0.0
    try:
        recorder_settings(project.root)
    except UserError as error:
        diagnosis.problems.append(str(error))
    with closing(Store(project)) as store:
        diagnosis.store_bytes = store_size(store)
        try:
            if os.path.exists(store.journal_folder):  # Like any command, it finishes an interrupted revert.
                Recorder(store).snapshot()
            last_events = _last_events(store.timeline)
            last_success = max((session.seen for session in store.timeline.sessions()), default=0)
            diagnosis.left_out = store.left_out()
            if last := store.timeline.latest():
                diagnosis.last_snapshot = LastSnapshot(number=last.number, time=last.time)
            is_sound = not last or store.is_intact()
        except sqlite3.DatabaseError as error:
            if limit := limit_reached(error, store.folder):
                raise limit from error
            is_sound = False
    if not is_sound:
        diagnosis.problems.append("The store is damaged. Run `culprit-mcp gc`, which mends it.")
    _examine_last_gap(project, diagnosis, last_success)
    return last_events


def _examine_last_gap(project: Project, diagnosis: Diagnosis, last_success: float) -> None:
    gaps = read_gaps(project.state_dir)
    if not gaps:
        return
    gap = gaps[-1]
    diagnosis.last_failure = LastFailure(reason=gap.reason, time=gap.time)
    if gap.time > last_success:
        remedy = "Mend the cause, then run `culprit-mcp record` to try again."
        diagnosis.problems.append(f"Nothing was recorded since this failure: {gap.reason.rstrip('.')}. {remedy}")


def _last_events(timeline: Timeline) -> dict[str | None, float]:
    """When each host last reported a prompt or an edit. A session's `seen` will not do: our own commands move it."""
    last_edits = {edit.session: edit.time for edit in timeline.edits() if edit.by == AGENT}
    found: dict[str | None, float] = {}
    for session in timeline.sessions():
        moment = last_edits.get(session.id, 0)
        if turn := timeline.turn(session.id):
            moment = max(moment, turn.time)
        if moment > found.get(session.host, 0):
            found[session.host] = moment
    return found


def _examine_host(project: Project, health: HostHealth, diagnosis: Diagnosis) -> list[Lookup]:
    """Fill in `health`, add the host's problems, and return the ways in which it starts our programs."""
    findings = [_examine_scope(project, health, owner) for owner in (project, None)]
    findings.append(_examine_plugin(project, health))
    problems = dict.fromkeys(problem for found in findings for problem in found.problems)
    diagnosis.problems += [f"{health.host}: {problem}" for problem in problems]
    if findings[0].lookup == "absolute":
        diagnosis.notes.append(
            f"{health.host}: Its files name this machine's paths. `culprit-mcp install` makes them safe to commit."
        )
    return [found.lookup for found in findings if found.lookup]


def _examine_scope(project: Project, health: HostHealth, owner: Project | None) -> _Findings:
    host = HOSTS[health.host]
    label = "project" if owner else "user"
    installed = read_receipt(owner).hosts.get(health.host)
    scope = scope_of(owner, allow_bisect=installed is not None and installed.allow_bisect)
    try:
        is_present, stale = _compare_wiring(host, scope)
        if not installed and not is_present:
            return _Findings([])
        for other in _other_sound_scopes(scope, has_receipt=installed is not None):
            if stale and not _compare_wiring(host, other)[1]:
                scope, stale = other, []
        health.wired.append(label)
        remedy = f"Run `{_install_command(health.host, scope)}`."
        problems = [f"{path} is not as this installation needs it. {remedy}" for path in stale]
        return _Findings(problems + _examine_trust(project, health, scope, installed), scope.lookup)
    except UserError as error:  # A settings file cannot be read.
        if installed and not health.wired:
            health.wired.append(label)
        return _Findings([str(error)] if installed else [])


def _other_sound_scopes(scope: Scope, *, has_receipt: bool) -> list[Scope]:
    """As release 0.1 wired it; or as a teammate did, whose flags are not known here."""
    return [replace(scope, lookup="absolute"), *([] if has_receipt else [replace(scope, allow_bisect=True)])]


def _examine_plugin(project: Project, health: HostHealth) -> _Findings:
    with suppress(UserError, AttributeError, TypeError):  # Settings that the host itself cannot read.
        if HOSTS[health.host].has_the_plugin(Path(project.root)):
            health.wired.append("plugin")
            is_the_only_wiring = len(health.wired) == 1
            return _Findings(_examine_trust(project, health, PLUGIN, None) if is_the_only_wiring else [], "plugin")
    return _Findings([])


def _examine_trust(project: Project, health: HostHealth, scope: Scope, installed: Installed | None) -> list[str]:
    trust = HOSTS[health.host].trust(Path(project.root), scope)
    # Events prove trust that a flag gave, such as pi's --approve.
    health.trusted = True if _was_heard_since(installed, health) and not trust.switched_off else trust.granted
    return [f"It is not trusted or not enabled. {trust.remedy}"] if health.trusted is False else []


def _was_heard_since(installed: Installed | None, health: HostHealth) -> bool:
    if health.last_event is None:
        return False
    return installed is None or health.last_event > installed.time


def _install_command(name: str, scope: Scope) -> str:
    command = f"culprit-mcp install {name}"
    if not scope.root:
        command += " --user"
    if scope.allow_bisect:
        command += " --allow-bisect"
    return command


def _compare_wiring(host: Host, scope: Scope) -> tuple[bool, list[Path]]:
    """Whether any hook of ours is there, and the files that are not as `install` would leave them."""
    wiring = host.wiring(scope)
    hooks_path, *_ = wiring
    is_present = False
    stale = []
    for path, needs in wiring.items():
        if isinstance(needs, list):
            file = SettingsFile(path, needs)
            has_ours = file.mentions_us()
            is_current = all(map(file.holds, filter(None, map(host.essential_part, needs))))
        elif is_our_file(path):
            has_ours = True
            # An earlier release's script still works if it starts this installation.
            is_an_earlier_script = scope.lookup == "absolute" and json.dumps(script(HOOK_PROGRAM)) in path.read_text()
            is_current = path.read_bytes() == needs.encode() or is_an_earlier_script
        else:
            has_ours = False
            is_current = path.exists() and path != hooks_path  # The user may have a /bisect of their own.
        if path == hooks_path:
            is_present = has_ours
        if not is_current:
            stale.append(path)
    return is_present, stale
