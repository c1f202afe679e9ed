"""Codex. It names edited files only inside the patch, and never tells a hook how a command exited."""

from shadow.adapters.fields import COMMON_KINDS, Payload, text, written_paths
from shadow.event import Event


def read(payload: Payload) -> Event | None:
    if not (kind := COMMON_KINDS.get(text(payload, "hook_event_name"))) or payload.get("tool_target_is_remote"):
        return None
    tool, arguments = text(payload, "tool_name"), payload.get("tool_input")
    return Event(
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
        model=text(payload, "model"),
        transcript=text(payload, "transcript_path"),
    )
