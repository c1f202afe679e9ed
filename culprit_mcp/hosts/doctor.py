"""Finds out whether each host is wired, trusted and recording, and whether the store is sound."""

import os
import sqlite3
import subprocess
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from pydantic import BaseModel

from culprit_mcp.hosts.agents import HOSTS
from culprit_mcp.hosts.installer import is_our_file, scope_of
from culprit_mcp.hosts.receipt import Installed, read_receipt
from culprit_mcp.hosts.settings_file import SettingsFile
from culprit_mcp.hosts.watcher import is_watched
from culprit_mcp.hosts.wiring import HOOK_PROGRAM, Host, Scope, script
from shadow.auto.switch import is_on
from shadow.errors import UserError
from shadow.gaps import read_gaps
from shadow.hook import OFF_SWITCH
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
    wired: list[str] = []  # "project", "user" or both.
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
    problems: list[str] = []  # Each with its remedy.


def diagnose(project: Project, names: Collection[str]) -> Diagnosis:
    """Examine the hosts in `names`, which must then be wired, or else all that are wired or in use."""
    diagnosis = Diagnosis(watching=is_watched(project))
    last_events = _examine_store(project, diagnosis)
    for name in names or HOSTS:
        health = HostHealth(host=name, last_event=last_events.get(name), auto=is_on(project, name))
        diagnosis.problems += [f"{name}: {problem}" for problem in _examine_host(project, health)]
        if names and not health.wired:
            diagnosis.problems.append(f"{name} is not wired. Run `culprit-mcp install {name}`.")
        if names or health.wired or health.auto or HOSTS[name].is_in_use(Path(project.root)):
            diagnosis.hosts.append(health)
    diagnosis.auto = any(health.auto for health in diagnosis.hosts)
    if any(health.wired for health in diagnosis.hosts):
        diagnosis.problems += _examine_hook()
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


def _examine_host(project: Project, health: HostHealth) -> list[str]:
    """Fill in `health`, and return the host's problems in the project's settings and in the user's."""
    problems = _examine_scope(project, health, for_user=False) + _examine_scope(project, health, for_user=True)
    return list(dict.fromkeys(problems))


def _examine_scope(project: Project, health: HostHealth, *, for_user: bool) -> list[str]:
    host = HOSTS[health.host]
    label = "user" if for_user else "project"
    owner = None if for_user else project
    installed = read_receipt(owner).hosts.get(health.host)
    scope = scope_of(owner, allow_bisect=installed is not None and installed.allow_bisect)
    problems = []
    try:
        is_present, stale = _compare_wiring(host, scope)
        if not installed and not is_present:
            return []
        health.wired.append(label)
        for path in stale:
            problems.append(
                f"{path} is not as this installation needs it. Run `{_install_command(health.host, scope)}`."
            )
        trust = host.trust(Path(project.root), scope)
    except UserError as error:  # A settings file cannot be read.
        if installed:
            if not health.wired:
                health.wired.append(label)
            problems.append(str(error))
        return problems
    # Events prove trust that a flag gave, such as pi's --approve.
    if _was_heard_since(installed, health) and not trust.switched_off:
        health.trusted = True
    else:
        health.trusted = trust.granted
    if health.trusted is False:
        problems.append(f"It is not trusted or not enabled. {trust.remedy}")
    return problems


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
            file = SettingsFile(path)
            has_ours = file.mentions_us()
            is_current = all(file.holds(setting) for setting in needs if host.is_essential(setting))
        elif is_our_file(path):
            has_ours = True
            is_current = path.read_bytes() == needs.encode()
        else:
            has_ours = False
            is_current = path.exists() and path != hooks_path  # The user may have a /bisect of their own.
        if path == hooks_path:
            is_present = has_ours
        if not is_current:
            stale.append(path)
    return is_present, stale


def _examine_hook() -> list[str]:
    if os.environ.get(OFF_SWITCH):
        return [f"{OFF_SWITCH} is set, so hooks started from this shell record nothing. Unset it."]
    hook = script(HOOK_PROGRAM)
    try:
        subprocess.run([hook], input=b"{}", capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return [f"{hook} does not start. Install the culprit-mcp package again."]
    return []
