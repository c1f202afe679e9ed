"""Copilot's command line and VS Code, which spell fields and tools differently. Neither names the model."""

import json
import re

from shadow.adapters.fields import (
    COMMON_KINDS,
    Adapter,
    Payload,
    common_reply_fields,
    text,
    text_or_empty,
    written_paths,
)
from shadow.event import Event

_SHELLS = ("Bash", "bash", "run_in_terminal")
_EDITORS = ("Write", "Edit", "create", "edit", "apply_patch", "create_file", "replace_string_in_file")
_ENDING_CHARACTERS = 200  # The exit code is in the result's last line, and the result can be long.


def read(payload: Payload) -> Event | None:
    kind = COMMON_KINDS.get(text(payload, "hook_event_name", "hookEventName"))
    if not kind:
        return None
    # A subagent has a session of its own, which is recorded as part of its parent's.
    parent = text(payload, "parent_agent_id")
    if parent and kind not in ("before", "after"):
        return None
    tool = text(payload, "tool_name")
    arguments = payload.get("tool_input")
    if isinstance(arguments, str):  # A patch is passed bare.
        arguments = {"input": arguments}
    prompt = text(payload, "prompt")
    if prompt and prompt.startswith("<system_notification>"):  # No person typed it.
        prompt = None
    output, passed = _output_and_success(payload)
    return Event(
        kind,
        session=parent or text_or_empty(payload, "session_id", "sessionId"),
        folder=text_or_empty(payload, "cwd"),
        prompt=prompt,
        tool=tool,
        call_id=text(payload, "tool_use_id"),
        paths=written_paths(arguments) if tool in _EDITORS else (),
        command=text(arguments, "command") if tool in _SHELLS else None,
        output=output,
        passed=passed,
        transcript=text(payload, "transcript_path"),
        subagent=text(payload, "session_id", "sessionId") if parent else None,
        takes_a_note=text(payload, "hook_event_name", "hookEventName") == "PostToolUse",
    )


def _output_and_success(payload: Payload) -> tuple[str | None, bool | None]:
    """A command that fails is still a successful tool call, whose result ends with the exit code."""
    result = text_or_empty(payload.get("tool_result"), "text_result_for_llm")
    ending = re.search(r"<[^<>\n]*with exit code (-?\d+)>\s*\Z", result[-_ENDING_CHARACTERS:])
    if not ending:  # As for a command in the background.
        return None, None
    return result[: result.rindex("<")], ending[1] == "0"


def _reply(payload: Payload, note: str) -> str:
    # VS Code reads the common fields, and the command line reads the flat one.
    return json.dumps({**common_reply_fields(payload, note), "additionalContext": note})


ADAPTER = Adapter(read, _reply, mcp_client="copilot", always_uses_bash=True)
