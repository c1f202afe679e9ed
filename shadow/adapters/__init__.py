"""Reads each host's hook payloads."""

from typing import Any

from shadow.event import Event, Kind

_KINDS: dict[str, Kind] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before",
    "PostToolUse": "after",
    "PostToolUseFailure": "after",
    "Stop": "stop",
}


def parse(payload: dict[str, Any]) -> Event | None:
    """The event in `payload`, or None when there is nothing to record."""
    name = payload.get("hook_event_name")
    if name not in _KINDS or payload.get("tool_name") in ("Read", "Grep", "Glob"):
        return None
    arguments = payload.get("tool_input") or {}
    return Event(
        _KINDS[name],
        payload["session_id"],
        payload["cwd"],
        "claude-code",
        turn_id=payload.get("prompt_id"),
        prompt=payload.get("prompt"),
        tool=payload.get("tool_name"),
        call_id=payload.get("tool_use_id"),
        paths=(arguments["file_path"],) if "file_path" in arguments else (),
        command=arguments.get("command"),
        passed=name == "PostToolUse",
        model=payload.get("model"),
        transcript=payload.get("transcript_path"),
    )
