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
from culprit_mcp.hosts.receipt import read_receipt
from culprit_mcp.hosts.settings_file import SettingsFile
from culprit_mcp.hosts.watcher import is_watched
from culprit_mcp.hosts.wiring import HOOK_PROGRAM, Host, Scope, script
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
    host: str
    wired: list[str] = []  # "project", "user" or both.
    trusted: bool | None = None
    last_event: float | None = None


class LastSnapshot(BaseModel):
    number: int
    time: float


class LastFailure(BaseModel):
    reason: str
    time: float


class Diagnosis(BaseModel):
    status: str = "ok"
    hosts: list[HostHealth] = []
    watching: bool = False
    last_snapshot: LastSnapshot | None = None
    last_failure: LastFailure | None = None
    left_out: dict[str, str] = {}
    store_bytes: int = 0
    problems: list[str] = []  # Each with its remedy.


def diagnose(project: Project, names: Collection[str]) -> Diagnosis:
    """Of the hosts in `names`, which must then be wired, or else of all that are wired or in use."""
    diagnosis = Diagnosis(watching=is_watched(project))
    last_events = _examine_store(project, diagnosis)
    for name in names or HOSTS:
        health = HostHealth(host=name, last_event=last_events.get(name))
        diagnosis.problems += [f"{name}: {problem}" for problem in _examine_host(project, HOSTS[name], health)]
        if names and not health.wired:
            diagnosis.problems.append(f"{name} is not wired. Run `culprit-mcp install {name}`.")
        if names or health.wired or HOSTS[name].is_in_use(Path(project.root)):
            diagnosis.hosts.append(health)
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
    for gap in read_gaps(project.state_dir)[-1:]:
        diagnosis.last_failure = LastFailure(reason=gap.reason, time=gap.time)
        if gap.time > last_success:
            remedy = "Mend the cause, then run `culprit-mcp record` to try again."
            diagnosis.problems.append(f"Nothing was recorded since this failure: {gap.reason.rstrip('.')}. {remedy}")
    return last_events


def _last_events(timeline: Timeline) -> dict[str | None, float]:
    """Prompts and tool calls come only from a hook, whereas any of our commands can mark a session as active."""
    last_edits = {edit.session: edit.time for edit in timeline.edits() if edit.by == AGENT}
    found: dict[str | None, float] = {}
    for session in timeline.sessions():
        turn = timeline.turn(session.id)
        if moment := max(found.get(session.host, 0), last_edits.get(session.id, 0), turn.time if turn else 0):
            found[session.host] = moment
    return found


def _examine_host(project: Project, host: Host, health: HostHealth) -> list[str]:
    problems = []
    for label, owner in (("project", project), ("user", None)):
        installed = read_receipt(owner).hosts.get(host.name)
        scope = scope_of(owner, bool(installed and installed.allow_bisect))
        again = f"culprit-mcp install {host.name}{'' if owner else ' --user'}{' --allow-bisect' * scope.allow_bisect}"
        try:
            is_present, stale = _compare_wiring(host, scope)
            if not (installed or is_present):
                continue
            health.wired.append(label)
            problems += [f"{path} is not as this installation needs it. Run `{again}`." for path in stale]
            trust = host.trust(Path(project.root), scope)
        except UserError as error:
            if installed:
                health.wired = health.wired or [label]
                problems.append(str(error))
            continue
        # Events prove trust that a flag gave, such as pi's --approve.
        is_heard = (health.last_event or 0) > (installed.time if installed else 0) and not trust.switched_off
        health.trusted = True if is_heard else trust.granted
        if health.trusted is False:
            problems.append(f"It is not trusted or not enabled. {trust.remedy}")
    return list(dict.fromkeys(problems))


def _compare_wiring(host: Host, scope: Scope) -> tuple[bool, list[Path]]:
    """Whether the file that holds the hooks, which comes first, has any of ours; and the files that fall short."""
    present, stale = [], []
    for path, needs in host.wiring(scope).items():
        if isinstance(needs, str):
            present.append(is_our_file(path))
            is_users_own = path.exists() and not present[-1] and len(present) > 1
            is_current = is_users_own or (present[-1] and path.read_bytes() == needs.encode())
        else:
            file = SettingsFile(path)
            present.append(file.mentions_us())
            is_current = all(file.holds(entry) for entry in needs if host.is_essential(entry))
        if not is_current:
            stale.append(path)
    return present[0], stale


def _examine_hook() -> list[str]:
    if os.environ.get(OFF_SWITCH):
        return [f"{OFF_SWITCH} is set, so hooks started from this shell record nothing. Unset it."]
    hook = script(HOOK_PROGRAM)
    try:
        subprocess.run([hook], input=b"{}", capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return [f"{hook} does not start. Install the culprit-mcp package again."]
    return []
