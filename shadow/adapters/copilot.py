"""Copilot's command line and VS Code, which spell fields and tools differently. Neither names the model."""

import re

from shadow.adapters.fields import COMMON_KINDS, Payload, text, written_paths
from shadow.event import Event

_SHELLS = ("Bash", "bash", "run_in_terminal")
_EDITORS = ("Write", "Edit", "create", "edit", "apply_patch", "create_file", "replace_string_in_file")


def read(payload: Payload) -> Event | None:
    if not (kind := COMMON_KINDS.get(text(payload, "hook_event_name", "hookEventName"))):
        return None
    # A subagent has a session of its own, which is recorded as part of its parent's.
    if (parent := text(payload, "parent_agent_id")) and kind not in ("before", "after"):
        return None
    tool, arguments, prompt = text(payload, "tool_name"), payload.get("tool_input"), text(payload, "prompt")
    if isinstance(arguments, str):  # A patch is passed bare.
        arguments = {"input": arguments}
    # A command that fails is still a successful tool call. A background one has no such ending.
    result = text(payload.get("tool_result"), "text_result_for_llm") or ""
    ending = re.search(r"<[^<>\n]*with exit code (-?\d+)>\s*\Z", result[-200:])
    return Event(
        kind,
        parent or text(payload, "session_id", "sessionId") or "",
        text(payload, "cwd") or "",
        "copilot",
        prompt=None if prompt and prompt.startswith("<system_notification>") else prompt,
        tool=tool,
        call_id=text(payload, "tool_use_id"),
        paths=written_paths(arguments) if tool in _EDITORS else (),
        command=text(arguments, "command") if tool in _SHELLS else None,
        output=result[: result.rindex("<")] if ending else None,
        passed=ending[1] == "0" if ending else None,
        transcript=text(payload, "transcript_path"),
    )
