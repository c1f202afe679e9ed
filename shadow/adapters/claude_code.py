"""Claude Code. A failed shell call fires only PostToolUseFailure, and a background one reports at its launch."""

import os
import re

from shadow.adapters.fields import (
    COMMON_KINDS,
    Adapter,
    Payload,
    common_reply,
    table,
    text,
    text_or_empty,
    written_paths,
)
from shadow.event import MAX_COMMAND, Event

_EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")


def read(payload: Payload) -> Event | None:
    kind = COMMON_KINDS.get(text(payload, "hook_event_name"))
    if not kind:
        return None
    tool = text(payload, "tool_name")
    arguments = payload.get("tool_input")
    command = text(arguments, "command") if tool == "Bash" else None
    passed = _passed(payload)
    folder = text_or_empty(payload, "cwd")
    if command and passed:
        folder = _folder_before(folder, command)
    prompt = text(payload, "prompt")
    if prompt and prompt.startswith("<task-notification>"):  # No person typed it.
        prompt = None
    return Event(
        kind,
        session=text_or_empty(payload, "session_id"),
        folder=folder,
        turn_id=text(payload, "prompt_id"),
        prompt=prompt,
        tool=tool,
        call_id=text(payload, "tool_use_id"),
        paths=written_paths(arguments) if tool in _EDITORS else (),
        command=command,
        output=None if passed is None else _output(payload),
        passed=passed,
        model=text(payload, "model"),
        transcript=text(payload, "transcript_path"),
        subagent=text(payload, "agent_id"),
        may_not_have_run=_failed_without_an_exit_code(payload),
    )


def _passed(payload: Payload) -> bool | None:
    response = table(payload.get("tool_response"))
    in_background = table(payload.get("tool_input")).get("run_in_background") or response.get("backgroundTaskId")
    if in_background or payload.get("is_interrupt") or response.get("interrupted"):
        return None
    # Exit 1 from grep, diff or test is reported as a success with an interpretation.
    return payload["hook_event_name"] == "PostToolUse" and not response.get("returnCodeInterpretation")


def _failed_without_an_exit_code(payload: Payload) -> bool:
    """As when the call was refused, or no shell could be started."""
    has_failed = payload["hook_event_name"] == "PostToolUseFailure"
    return has_failed and not text_or_empty(payload, "error").startswith("Exit code ")


def _output(payload: Payload) -> str | None:
    response = table(payload.get("tool_response"))
    if "stdout" in response:
        return "\n".join(filter(None, [text(response, "stdout"), text(response, "stderr")]))
    error = text(payload, "error")
    if error is None:
        return None
    return re.sub(r"\AExit code \d+\n?", "", error)


def _folder_before(folder: str, command: str) -> str:
    """The shell keeps its folder, so once `cd web && npm test` has passed, the payload already names web."""
    move = re.match(r"""cd +(["']?)(?P<target>[^/~$ ].*?)\1 *(?:&&|;)""", command[:MAX_COMMAND])
    if not move or os.path.isdir(os.path.join(folder, move["target"])):
        return folder
    return folder.removesuffix("/" + os.path.normpath(move["target"]))


ADAPTER = Adapter(
    read,
    common_reply,
    mcp_client="claude",
    shell_keeps_its_folder=True,
    start_folder_variable="CLAUDE_PROJECT_DIR",
    session_variable="CLAUDE_CODE_SESSION_ID",
    call_id_field="claudecode/toolUseId",
)
