"""Codex. It names edited files only inside the patch, and tells how a command exited only in its transcript."""

import json
import os
from contextlib import suppress

from shadow.adapters.fields import COMMON_KINDS, Payload, succeeded, table, text, working_folder, written_paths
from shadow.event import Event

_TAIL_BYTES = 2 << 20  # A command's record holds its output.


def read(payload: Payload) -> Event | None:
    if not (kind := COMMON_KINDS.get(text(payload, "hook_event_name"))) or payload.get("tool_target_is_remote"):
        return None
    tool, arguments = text(payload, "tool_name"), payload.get("tool_input")
    event = Event(
        kind,
        text(payload, "session_id") or "",
        text(payload, "cwd") or "",
        "codex",
        turn_id=text(payload, "turn_id"),
        prompt=None if payload.get("agent_id") else text(payload, "prompt"),  # A subagent's prompt is the model's.
        tool=tool,
        call_id=text(payload, "tool_use_id"),
        paths=written_paths(arguments) if tool == "apply_patch" else (),
        command=text(arguments, "command") if tool == "Bash" else None,
        output=_output(payload) if tool == "Bash" else None,
        model=text(payload, "model"),
        transcript=text(payload, "transcript_path"),
    )
    if kind == "after" and event.command and event.transcript and event.call_id:
        from urllib.parse import unquote

        execution = _execution(event.transcript, event.call_id)
        if ran_in := working_folder(event.folder, unquote((text(execution, "cwd") or "").removeprefix("file://"))):
            return event._replace(folder=ran_in, passed=succeeded(execution.get("exit_code")))
        return event._replace(output=None)  # It ran outside the project.
    return event


def _output(payload: Payload) -> str | None:
    return "" if payload.get("tool_response") == "" else text(payload, "tool_response")


def _execution(transcript: str, call_id: str) -> Payload:
    """The transcript's record of a finished command. The format is not promised, so finding none is normal."""
    with suppress(OSError, ValueError), open(transcript, "rb") as file:
        file.seek(max(os.path.getsize(transcript) - _TAIL_BYTES, 0))
        for line in reversed(file.read().splitlines()):
            if call_id.encode() in line:
                item = table(table(table(json.loads(line)).get("payload")).get("item"))
                if item.get("id") == call_id:
                    return item
    return {}
