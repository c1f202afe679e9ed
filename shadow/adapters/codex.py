"""Codex. It names edited files only inside the patch, and tells how a command exited only in its transcript."""

import json
import os
from contextlib import suppress

from shadow.adapters.fields import (
    COMMON_KINDS,
    Adapter,
    Payload,
    common_reply,
    succeeded,
    table,
    text,
    text_or_empty,
    working_folder,
    written_paths,
)
from shadow.event import Event

_TAIL_BYTES = 2 << 20  # Read from the transcript's end. A command's record is long, since it holds the output.


def read(payload: Payload) -> Event | None:
    kind = COMMON_KINDS.get(text(payload, "hook_event_name"))
    if not kind or payload.get("tool_target_is_remote"):
        return None
    tool = text(payload, "tool_name")
    arguments = payload.get("tool_input")
    event = Event(
        kind,
        session=text_or_empty(payload, "session_id"),
        folder=text_or_empty(payload, "cwd"),
        turn_id=text(payload, "turn_id"),
        prompt=None if payload.get("agent_id") else text(payload, "prompt"),  # A subagent's prompt is the model's.
        tool=tool,
        call_id=text(payload, "tool_use_id"),
        paths=written_paths(arguments) if tool == "apply_patch" else (),
        command=text(arguments, "command") if tool == "Bash" else None,
        output=_output(payload) if tool == "Bash" else None,
        model=text(payload, "model"),
        transcript=text(payload, "transcript_path"),
        subagent=text(payload, "agent_id"),
    )
    if kind == "after" and event.command and event.transcript and event.call_id:
        return _with_execution(event, _execution(event.transcript, event.call_id))
    return event


def _output(payload: Payload) -> str | None:
    if payload.get("tool_response") == "":  # The command has ended, and printed nothing.
        return ""
    return text(payload, "tool_response")


def _with_execution(event: Event, execution: Payload) -> Event:
    """The event with the command's folder and exit code."""
    from urllib.parse import unquote  # Slow to import.

    ran_in = working_folder(event.folder, unquote(text_or_empty(execution, "cwd").removeprefix("file://")))
    if not ran_in:  # It ran outside the project.
        return event._replace(output=None)
    passed = succeeded(execution.get("exit_code"))
    return event._replace(folder=ran_in, passed=passed, may_not_have_run=execution.get("status") == "declined")


def _execution(transcript: str, call_id: str) -> Payload:
    """The transcript's record of a finished command. The format is not promised, so finding none is normal."""
    with suppress(OSError, ValueError), open(transcript, "rb") as file:
        file.seek(max(os.path.getsize(transcript) - _TAIL_BYTES, 0))
        for line in reversed(file.read().splitlines()):
            if call_id.encode() in line:
                record = table(json.loads(line))
                item = table(table(record.get("payload")).get("item"))
                if item.get("id") == call_id:
                    return item
    return {}


ADAPTER = Adapter(read, common_reply, mcp_client="codex")
