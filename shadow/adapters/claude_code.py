"""Claude Code. A failed shell call fires only PostToolUseFailure, and a background one reports at its launch."""

import os
import re

from shadow.adapters.fields import COMMON_KINDS, Payload, table, text, written_paths
from shadow.event import MAX_COMMAND, Event

_EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")


def read(payload: Payload) -> Event | None:
    if not (kind := COMMON_KINDS.get(text(payload, "hook_event_name"))):
        return None
    tool, arguments, prompt = text(payload, "tool_name"), payload.get("tool_input"), text(payload, "prompt")
    command = text(arguments, "command") if tool == "Bash" else None
    folder, passed = text(payload, "cwd") or "", _passed(payload)
    return Event(
        kind,
        text(payload, "session_id") or "",
        _folder_before(folder, command) if command and passed else folder,
        "claude-code",
        turn_id=text(payload, "prompt_id"),
        prompt=None if prompt and prompt.startswith("<task-notification>") else prompt,
        tool=tool,
        call_id=text(payload, "tool_use_id"),
        paths=written_paths(arguments) if tool in _EDITORS else (),
        command=command,
        output=None if passed is None else _output(payload),
        passed=passed,
        model=text(payload, "model"),
        transcript=text(payload, "transcript_path"),
    )


def _passed(payload: Payload) -> bool | None:
    response = table(payload.get("tool_response"))
    in_background = table(payload.get("tool_input")).get("run_in_background") or response.get("backgroundTaskId")
    if in_background or payload.get("is_interrupt") or response.get("interrupted"):
        return None
    # Exit 1 from grep, diff or test is reported as a success with an interpretation.
    return payload["hook_event_name"] == "PostToolUse" and not response.get("returnCodeInterpretation")


def _output(payload: Payload) -> str | None:
    response = table(payload.get("tool_response"))
    if "stdout" in response:
        return "\n".join(filter(None, [text(response, "stdout"), text(response, "stderr")]))
    error = text(payload, "error")
    return error and re.sub(r"\AExit code \d+\n?", "", error)


def _folder_before(folder: str, command: str) -> str:
    """The shell keeps its folder, so once `cd web && npm test` has passed, the payload already names web."""
    if moved := re.match(r"""cd +(["']?)([^/~$ ].*?)\1 *(?:&&|;)""", command[:MAX_COMMAND]):
        start = folder.removesuffix("/" + os.path.normpath(moved[2]))
        if not os.path.isdir(os.path.join(folder, moved[2])):
            return start
    return folder
