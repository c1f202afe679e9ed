"""Cursor. Its `cwd` may be empty, a workspace may have several roots, and a tool's output is JSON inside a string."""

import json

from shadow.adapters.fields import Payload, items, succeeded, table, text, working_folder, written_paths
from shadow.event import Event, Kind

_KINDS: dict[str | None, Kind] = {
    "sessionStart": "start",
    "beforeSubmitPrompt": "prompt",
    "preToolUse": "before",
    "postToolUse": "after",
    "postToolUseFailure": "after",
    "stop": "stop",
}


def read(payload: Payload) -> Event | None:
    if not (kind := _KINDS.get(text(payload, "hook_event_name"))):
        return None
    tool, arguments = text(payload, "tool_name"), payload.get("tool_input")
    paths = written_paths(arguments) if tool in ("Write", "Delete") else ()
    place = next(iter(paths), None) or text(arguments, "working_directory", "cwd") or text(payload, "cwd")
    roots = [root for root in items(payload.get("workspace_roots")) if isinstance(root, str)]
    root = next((root for root in roots if working_folder(root, place)), next(iter(roots), ""))
    ran_in = working_folder(root, place) if tool == "Shell" else None
    passed = _passed(payload) if ran_in else None
    return Event(
        kind,
        text(payload, "conversation_id", "session_id") or "",
        ran_in or root,
        "cursor",
        turn_id=text(payload, "generation_id"),
        prompt=text(payload, "prompt"),
        tool=tool,
        call_id=" ".join((text(payload, "tool_use_id") or "").split()) or None,
        paths=paths,
        command=text(arguments, "command") if tool == "Shell" else None,
        output=None if passed is None else _output(payload),
        passed=passed,
        model=text(payload, "model"),
        transcript=text(payload, "transcript_path"),
    )


def _passed(payload: Payload) -> bool | None:
    if payload["hook_event_name"] == "postToolUseFailure":
        return None if payload.get("is_interrupt") or payload.get("failure_type") == "permission_denied" else False
    return succeeded(_result(payload).get("exitCode"))


def _output(payload: Payload) -> str | None:
    result = _result(payload)
    streams = [text(result, "output", "stdout"), text(result, "stderr"), text(payload, "error_message")]
    return "\n".join(filter(None, streams)) or None


def _result(payload: Payload) -> Payload:
    try:
        return table(json.loads(text(payload, "tool_output") or ""))
    except ValueError:
        return {}
