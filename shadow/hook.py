"""The `culprit-mcp-hook` command. Whatever happens, it exits with 0 and does not keep the agent waiting."""

import json
import os
import select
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


def main() -> None:
    with suppress(BaseException):
        payload = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
        if not os.environ.get(OFF_SWITCH) and (event := adapters.parse(payload)):
            _record_within_patience(payload, event, _project(event.folder))
    os._exit(0)  # The interpreter's orderly shutdown would only cost the agent time.


def _project(folder: str) -> "Project":
    from shadow.project import find_project

    while not os.path.isdir(folder):  # The agent may have just deleted the folder that it was in.
        folder = os.path.dirname(folder)
    try:
        return find_project(folder)
    except UserError as error:
        # Git cannot say where the store is, but one in the usual place must learn of the gap.
        while not os.path.lexists(f"{folder}/.git") and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
        if os.path.isdir(state_dir := f"{folder}/.git/culprit-mcp"):
            log_gap(state_dir, str(error))
        raise


def _record_within_patience(payload: Payload, event: Event, project: "Project") -> None:
    reader, writer = os.pipe()
    patience = _patience(project)
    if not os.fork():
        os.setsid()
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):  # A host waits until these are closed.
            os.dup2(nowhere, stream)
        _record(payload, event, project, writer)
        return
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


def _record(payload: Payload, event: Event, project: "Project", reply: int) -> None:
    from shadow.environment import save_environment
    from shadow.nudge import nudge
    from shadow.recorder import Recorder
    from shadow.store import Store

    try:
        recorder = Recorder(Store(project))
        added = recorder.handle(event)
        save_environment(project.state_dir)
        if recorder.settings.nudge and (note := nudge(recorder.store, event)):
            with suppress(BrokenPipeError):  # The hook has given up waiting.
                os.write(reply, f"{adapters.reply(payload, event.host, note)}\n".encode())
        os.close(reply)
        if added:
            from shadow.upkeep import tend

            tend(recorder.store, recorder.settings)
    except Exception as error:
        log_gap(project.state_dir, str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}")
