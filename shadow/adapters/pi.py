"""pi, through our extension, which passes each event on with the facts of its context."""

import os

from shadow.adapters.fields import Payload, succeeded, table, text, written_paths
from shadow.event import Event, Kind

_KINDS: dict[str | None, Kind] = {
    "session_start": "start",
    "before_agent_start": "prompt",
    "tool_call": "before",
    "tool_result": "after",
    "agent_end": "stop",
}


def read(payload: Payload) -> Event | None:
    event = table(payload.get("event"))
    if not (kind := _KINDS.get(text(event, "type"))):
        return None
    tool, arguments = text(event, "toolName"), event.get("input")
    paths = written_paths(arguments) if tool in ("write", "edit") else ()
    entry, call = text(payload, "entry"), text(event, "toolCallId")  # One entry can make several calls.
    result = table(event.get("structuredContent"))
    passed = succeeded(result.get("exit_code"))
    return Event(
        kind,
        text(payload, "session") or "",
        text(payload, "cwd") or "",
        "pi",
        prompt=text(event, "prompt") if event.get("messageType", "user") == "user" else None,
        tool=tool,
        call_id=call,
        paths=tuple(os.path.expanduser(path.removeprefix("@")) for path in paths),  # As pi reads them.
        command=text(arguments, "command") if tool == "bash" else None,
        output=None if passed is None else text(result, "output") or "",
        passed=passed,
        model=text(payload, "model"),
        transcript=text(payload, "transcript"),
        position=f"{entry}/{call}" if entry and call else None,
    )
