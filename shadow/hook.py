"""The `culprit-mcp-hook` command. Whatever happens, it exits with 0 and does not keep the agent waiting."""

import json
import os
import select
import signal
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from shadow import adapters
from shadow.adapters.fields import Payload
from shadow.errors import UserError
from shadow.event import Event
from shadow.gaps import log_gap

if TYPE_CHECKING:
    from shadow.project import Project

# Set for processes that we start, such as an agent that repairs in a scratch worktree.
OFF_SWITCH = "CULPRIT_MCP_NO_RECORD"
# Seconds, well under any host's limit. Past them the snapshot carries on in the background.
_PATIENCE, _PATIENCE_FOR_BASELINE = 15, 4
_PATIENCE_FOR_A_COMMAND = 0.5  # Seconds of CPU. A usual one is read in a few milliseconds.


def main() -> None:
    with suppress(BaseException):
        payload = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
        if not os.environ.get(OFF_SWITCH) and (event := adapters.reported(payload)):
            _handle(payload, _judged_within_patience(event))
    os._exit(0)  # The interpreter's orderly shutdown would only cost the agent time.


def _judged_within_patience(event: Event) -> Event:
    """A command too tangled to read in time is not taken for a check. Its edits are recorded all the same."""

    def give_up(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _PATIENCE_FOR_A_COMMAND)
    try:
        return adapters.judged(event)
    except (TimeoutError, RecursionError):
        return event._replace(passed=None)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _handle(payload: Payload, event: Event) -> None:
    from shadow.elsewhere import other_projects

    project = _project(event.folder)
    began_in = _note_whereabouts(project, event) if project else None
    if event.kind == "asks":
        return
    if project:
        _record_within_patience(payload, event, project, began_in)
    for other in other_projects(event, project):
        # The agent's command judged the project that it ran in.
        paths = tuple(os.path.join(event.folder, path) for path in event.paths)
        there = event._replace(folder=other.root, paths=paths, check=None, passed=None)
        _record_within_patience(payload, there, other, project.root if project else None)


def _project(folder: str) -> "Project | None":
    from shadow.project import find_project, nearest_root

    while not os.path.isdir(folder):  # The agent may have just deleted the folder that it was in.
        folder = os.path.dirname(folder)
    try:
        return find_project(folder)
    except UserError as error:
        # Git cannot say where the store is, but one in the usual place must learn of the gap.
        if (root := nearest_root(folder)) and os.path.isdir(state_dir := f"{root}/.git/culprit-mcp"):
            log_gap(state_dir, str(error))
        return None


def _home(project: "Project", event: Event) -> "Project":
    """The work tree in which the host was started, and its MCP server with it."""
    from shadow.project import nearest_root

    started_in = os.environ.get("CLAUDE_PROJECT_DIR") if event.host == "claude-code" else None
    if started_in and nearest_root(os.path.realpath(started_in)) not in (None, project.root):
        return _project(started_in) or project
    return project


def _note_whereabouts(project: "Project", event: Event) -> str | None:
    """Returns the root of the work tree in which the session began."""
    from shadow.project import is_too_broad
    from shadow.whereabouts import note_whereabouts

    home = _home(project, event)
    if event.kind != "info" and not is_too_broad(home.root):
        with suppress(OSError):  # The recorder meets the same trouble, and reports it.
            return note_whereabouts(home, project, event).began_in
    return None


def _record_within_patience(payload: Payload, event: Event, project: "Project", origin: str | None) -> None:
    """`origin` is the root of a work tree in which the session's turn may have begun."""
    reader, writer = os.pipe()
    patience = _patience(project)
    if not os.fork():
        try:
            os.setsid()
            nowhere = os.open(os.devnull, os.O_RDWR)
            for stream in range(3):  # A host waits until these are closed.
                os.dup2(nowhere, stream)
            _record(payload, event, project, origin, writer)
        finally:
            os._exit(0)
    os.close(writer)
    if select.select([reader], [], [], patience)[0]:
        os.write(1, os.read(reader, 1 << 16))
    elif event.kind in ("before", "after"):
        log_gap(project.state_dir, "a snapshot was too slow to wait for, so it may hold more than one edit")


def _patience(project: "Project") -> float:
    """A slow baseline is waited for once, not by every hook that arrives while it is taken."""
    if any(os.path.exists(f"{project.state_dir}/{name}") for name in ("listing", "listing.open")):
        return _PATIENCE
    begun = f"{project.state_dir}/git/info/attributes"
    waited = time.time() - os.path.getmtime(begun) if os.path.exists(begun) else 0
    return max(_PATIENCE_FOR_BASELINE - waited, 0.5)


def _record(payload: Payload, event: Event, project: "Project", origin: str | None, reply: int) -> None:
    from shadow.environment import save_environment
    from shadow.nudge import nudge
    from shadow.recorder import Recorder
    from shadow.store import Store

    try:
        recorder = Recorder(Store(project))
        if origin and origin != project.root and event.kind in ("before", "after"):
            other = _project(origin)
            if other and (turn := Store(other).timeline.turn(event.session)):
                recorder.join_turn(turn)
        if event.prompt or (event.command and (event.kind == "after" or not event.call_id)):  # Text will be stored.
            _learn_secrets(project, event)
        try:
            added = recorder.handle(event)
        finally:
            save_environment(project.state_dir)
        if recorder.settings.nudge and (note := nudge(recorder.store, event)):
            with suppress(BrokenPipeError):  # The hook has given up waiting.
                os.write(reply, f"{adapters.reply(payload, event.host, note)}\n".encode())
        os.close(reply)
        if added:
            from shadow.exposed import note_exposed
            from shadow.upkeep import tend

            note_exposed(recorder.store, added)
            tend(recorder.store, recorder.settings)
    except Exception as error:
        log_gap(project.state_dir, str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}")


def _learn_secrets(project: "Project", event: Event) -> None:
    from shadow.env_files import learn_env_files
    from shadow.known_secrets import known

    learn_env_files(project.root, event.folder)
    known().learn_command(event.command or "")
