"""The `culprit-mcp-hook` command. Whatever happens, it exits with 0 and does not keep the agent waiting."""

import gc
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
    from shadow.recorder import Recorder

# Set for processes that we start, such as an agent that repairs in a scratch worktree.
OFF_SWITCH = "CULPRIT_MCP_NO_RECORD"
# How long the agent is kept waiting, well under any host's limit. After that the snapshot goes on in the background.
_WAIT_SECONDS = 15
_BASELINE_WAIT_SECONDS = 4  # The first snapshot reads every file, which can take too long to wait for.
_SHORTEST_WAIT_SECONDS = 0.5
_COMMAND_CPU_SECONDS = 0.5  # For reading a shell command. A usual one takes a few milliseconds.
_MAX_REPLY_BYTES = 1 << 16


def main() -> None:
    gc.disable()  # The process is too short for garbage to matter.
    with suppress(BaseException):
        payload = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
        if not os.environ.get(OFF_SWITCH):
            _handle(payload)
    os._exit(0)  # The interpreter's orderly shutdown would only cost the agent time.


def _judged_in_time(event: Event) -> Event:
    """A command too tangled to read in time is not taken for a check. Its edits are recorded all the same."""

    def give_up(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _COMMAND_CPU_SECONDS)
    try:
        return adapters.judged(event)
    except (TimeoutError, RecursionError):
        return event._replace(passed=None)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _handle(payload: Payload) -> None:
    event = adapters.reported(payload)
    if not event:
        return
    event = _judged_in_time(event)
    project = _project(event.folder)
    if event.kind == "end":
        _end_session(project, event)
        return
    began_in = _note_whereabouts(project, event) if project else None
    if event.kind == "asks":
        return
    if project:
        _record_in_a_child(payload, event, project, began_in)
    _record_elsewhere(payload, event, project)


def _end_session(project: "Project | None", event: Event) -> None:
    from shadow.auto.attending import end_session

    if project:
        end_session(project, event.session)


def _record_elsewhere(payload: Payload, event: Event, own: "Project | None") -> None:
    """Record the call in each other work tree that it names."""
    from shadow.elsewhere import other_projects

    paths = tuple(os.path.join(event.folder, path) for path in event.paths)
    for other in other_projects(event, own):
        # A check says something only about the project that it ran in.
        there = event._replace(folder=other.root, paths=paths, check=None, passed=None, takes_a_note=False)
        _record_in_a_child(payload, there, other, own.root if own else None)


def _project(folder: str) -> "Project | None":
    from shadow.project import find_project, nearest_root

    while not os.path.isdir(folder):  # The agent may have just deleted the folder that it was in.
        folder = os.path.dirname(folder)
    try:
        return find_project(folder)
    except UserError as error:
        # Git cannot say where the store is, but one in the usual place must learn of the gap.
        root = nearest_root(folder)
        usual_place = f"{root}/.git/culprit-mcp"
        if root and os.path.isdir(usual_place):
            log_gap(usual_place, str(error))
        return None


def _home(project: "Project", event: Event) -> "Project":
    """The work tree in which the host was started, and its MCP server with it."""
    from shadow.project import nearest_root

    assert event.host
    variable = adapters.adapter_of(event.host).start_folder_variable
    started_in = os.environ.get(variable) if variable else None
    if started_in and nearest_root(os.path.realpath(started_in)) not in (None, project.root):
        return _project(started_in) or project
    return project


def _note_whereabouts(project: "Project", event: Event) -> str | None:
    """Note where the session is, for the MCP server. Returns the root of the work tree in which it began."""
    from shadow.project import is_too_broad
    from shadow.whereabouts import note_whereabouts

    home = _home(project, event)
    if event.kind != "info" and not is_too_broad(home.root):
        with suppress(OSError):  # The recorder meets the same trouble, and reports it.
            return note_whereabouts(home, project, event).began_in
    return None


def _record_in_a_child(payload: Payload, event: Event, project: "Project", origin: str | None) -> None:
    """Fork, so that the hook can stop waiting while the snapshot goes on.

    `origin` is the root of a work tree in which the session's turn may have begun.
    """
    reader, writer = os.pipe()
    seconds = _seconds_to_wait(project)
    if os.fork() == 0:
        try:
            os.setsid()
            os.close(reader)  # So that writing fails once the hook has stopped waiting.
            nowhere = os.open(os.devnull, os.O_RDWR)
            for stream in range(3):  # A host waits until these are closed.
                os.dup2(nowhere, stream)
            _record(payload, event, project, origin, writer)
        finally:
            os._exit(0)
    os.close(writer)
    has_answered, _, _ = select.select([reader], [], [], seconds)
    if has_answered:
        os.write(1, os.read(reader, _MAX_REPLY_BYTES))  # To stdout, unbuffered.
    elif event.kind in ("before", "after"):
        log_gap(project.state_dir, "a snapshot was too slow to wait for, so it may hold more than one edit")


def _seconds_to_wait(project: "Project") -> float:
    """A slow baseline is waited for once, not by every hook that arrives while it is taken."""
    has_baseline = any(os.path.exists(f"{project.state_dir}/{name}") for name in ("listing", "listing.open"))
    if has_baseline:
        return _WAIT_SECONDS
    written_at_its_start = f"{project.state_dir}/git/info/attributes"
    if not os.path.exists(written_at_its_start):
        return _BASELINE_WAIT_SECONDS
    waited = time.time() - os.path.getmtime(written_at_its_start)
    return max(_BASELINE_WAIT_SECONDS - waited, _SHORTEST_WAIT_SECONDS)


def _record(payload: Payload, event: Event, project: "Project", origin: str | None, reply_pipe: int) -> None:
    """The child's work. Closing `reply_pipe` lets the agent go on."""
    try:
        recorder = _recorder_for(event, project)
        from shadow.environment import save_environment

        if origin and origin != project.root and event.kind in ("before", "after"):
            _join_turn(recorder, origin, event.session)
        if _has_text_to_store(event):
            _learn_secrets(project, event)
        try:
            added = recorder.handle(event)
        finally:
            save_environment(project.state_dir)
        with suppress(BrokenPipeError):  # The hook has given up waiting.
            _send_notes(payload, event, recorder, reply_pipe)
        os.close(reply_pipe)
        if added:
            from shadow.exposed import note_exposed
            from shadow.upkeep import tend

            note_exposed(recorder.store, added)
            tend(recorder.store, recorder.settings)
    except UserError as error:
        log_gap(project.state_dir, str(error))
    except Exception as error:
        log_gap(project.state_dir, f"{type(error).__name__}: {error}")


def _recorder_for(event: Event, project: "Project") -> "Recorder":
    from shadow.walks import HeadStart

    may_need_no_scan = event.kind == "info" or (event.kind == "after" and event.paths)
    head_start = None if may_need_no_scan else HeadStart(project)
    from shadow.recorder import Recorder
    from shadow.store import Store

    store = Store(project)
    store.head_start = head_start
    return Recorder(store)


def _join_turn(recorder: "Recorder", origin: str, session: str) -> None:
    """Take over the session's turn from the work tree at `origin`, so that edits here have their prompt too."""
    from shadow.store import Store

    other = _project(origin)
    if not other:
        return
    turn = Store(other).timeline.turn(session)
    if turn:
        recorder.join_turn(turn)


def _has_text_to_store(event: Event) -> bool:
    if event.prompt:
        return True
    # A call without an id is known by its command, from its start.
    return bool(event.command) and (event.kind == "after" or not event.call_id)


def _send_notes(payload: Payload, event: Event, recorder: "Recorder", reply_pipe: int) -> None:
    """About a check that has just broken, and about automatic searches that have ended."""

    def send(notes: list[str]) -> None:
        assert event.host
        if notes:
            os.write(reply_pipe, f"{adapters.reply(payload, event.host, ' '.join(notes))}\n".encode())

    notes = _notes_on_a_breakage(event, recorder) if event.passed is False and not recorder.was_an_echo else []
    if not os.path.exists(recorder.store.project.auto_board):
        send(notes)
        return
    from shadow.auto.attending import answers_for, follow

    follow(recorder.store, event)
    with answers_for(recorder.store.project, event) as answers:
        send([*answers, *notes])


def _notes_on_a_breakage(event: Event, recorder: "Recorder") -> list[str]:
    from shadow.nudge import find_breakage, nudge, suspects_named

    breakage = find_breakage(recorder.store, event)
    if not breakage:
        return []
    from shadow.auto.starting import start_search

    if began := start_search(recorder.store, event, breakage):
        return [began, *suspects_named(recorder.store, breakage)]
    return [nudge(recorder.store, breakage)] if recorder.settings.nudge else []


def _learn_secrets(project: "Project", event: Event) -> None:
    from shadow.env_files import learn_env_files
    from shadow.known_secrets import known

    learn_env_files(project.root, event.folder)
    if event.command:
        known().learn_command(event.command)
