"""pi, through our extension, which passes each event on with the facts of its context."""

import os

from shadow.adapters.fields import Adapter, Payload, plain_reply, succeeded, table, text, text_or_empty, written_paths
from shadow.event import Event, EventKind

_KINDS: dict[str | None, EventKind] = {
    "session_start": "start",
    "before_agent_start": "prompt",
    "tool_call": "before",
    "tool_result": "after",
    "agent_end": "stop",
}


def read(payload: Payload) -> Event | None:
    event = table(payload.get("event"))
    kind = _KINDS.get(text(event, "type"))
    if not kind:
        return None
    tool = text(event, "toolName")
    arguments = event.get("input")
    paths = written_paths(arguments) if tool in ("write", "edit") else ()
    entry = text(payload, "entry")  # Of pi's session tree. One entry can make several calls.
    call = text(event, "toolCallId")
    result = table(event.get("structuredContent"))
    passed = succeeded(result.get("exit_code"))
    return Event(
        kind,
        session=text_or_empty(payload, "session"),
        folder=text_or_empty(payload, "cwd"),
        prompt=text(event, "prompt") if event.get("messageType", "user") == "user" else None,
        tool=tool,
        call_id=call,
        paths=tuple(os.path.expanduser(path.removeprefix("@")) for path in paths),  # As pi reads them.
        command=text(arguments, "command") if tool == "bash" else None,
        output=None if passed is None else text_or_empty(result, "output"),
        passed=passed,
        model=text(payload, "model"),
        transcript=text(payload, "transcript"),
        position=f"{entry}/{call}" if entry and call else None,
    )


ADAPTER = Adapter(read, plain_reply, mcp_client="pi", always_uses_bash=True)
