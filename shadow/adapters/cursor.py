"""Cursor. Its `cwd` may be empty, a workspace may have several roots, and a tool's output is JSON inside a string."""

import json
import re

from shadow.adapters.fields import (
    Adapter,
    Payload,
    items,
    succeeded,
    table,
    text,
    text_or_empty,
    working_folder,
    written_paths,
)
from shadow.event import Event, EventKind

_KINDS: dict[str | None, EventKind] = {
    "sessionStart": "start",
    "beforeSubmitPrompt": "prompt",
    "preToolUse": "before",
    "postToolUse": "after",
    "postToolUseFailure": "after",
    "stop": "stop",
    "sessionEnd": "end",
}
_EXIT_CODE = r"(?i)\bexit(?:ed with)? (?:code|status):? \d"


def read(payload: Payload) -> Event | None:
    kind = _KINDS.get(text(payload, "hook_event_name"))
    if not kind:
        return None
    tool = text(payload, "tool_name")
    arguments = payload.get("tool_input")
    paths = written_paths(arguments) if tool in ("Write", "Delete") else ()
    chosen_folder = text(arguments, "working_directory", "cwd") or text_or_empty(payload, "cwd")
    place = paths[0] if paths else chosen_folder
    root = _root_around(place, payload)
    ran_in = working_folder(root, place) if tool == "Shell" else None
    passed = _passed(payload) if ran_in else None
    has_failed = payload["hook_event_name"] == "postToolUseFailure"
    return Event(
        kind,
        session=text_or_empty(payload, "conversation_id", "session_id"),
        folder=ran_in or root,
        turn_id=text(payload, "generation_id"),
        prompt=text(payload, "prompt"),
        tool=tool,
        call_id=" ".join(text_or_empty(payload, "tool_use_id").split()) or None,  # It can hold a line break.
        paths=paths,
        command=text(arguments, "command") if tool == "Shell" else None,
        output=None if passed is None else _output(payload),
        passed=passed,
        model=text(payload, "model"),
        transcript=text(payload, "transcript_path"),
        may_not_have_run=has_failed and not re.search(_EXIT_CODE, text_or_empty(payload, "error_message")),
        takes_a_note=not has_failed,
    )


def _root_around(place: str, payload: Payload) -> str:
    """The root of the workspace that holds `place`, or else its first root."""
    roots = [root for root in items(payload.get("workspace_roots")) if isinstance(root, str)]
    for root in roots:
        if working_folder(root, place):
            return root
    return roots[0] if roots else ""


def _passed(payload: Payload) -> bool | None:
    if payload["hook_event_name"] != "postToolUseFailure":
        return succeeded(_result(payload).get("exitCode"))
    if payload.get("is_interrupt") or payload.get("failure_type") == "permission_denied":
        return None
    return False


def _output(payload: Payload) -> str | None:
    result = _result(payload)
    streams = [text(result, "output", "stdout"), text(result, "stderr"), text(payload, "error_message")]
    return "\n".join(filter(None, streams)) or None


def _result(payload: Payload) -> Payload:
    try:
        return table(json.loads(text_or_empty(payload, "tool_output")))
    except ValueError:
        return {}


def _reply(payload: Payload, note: str) -> str:
    return json.dumps({"additional_context": note})


ADAPTER = Adapter(read, _reply, mcp_client="cursor")
