"""Gemini CLI. It has no call ids, names the model only before a request, and puts exit codes in the result's text."""

import re

from shadow.adapters.fields import (
    Adapter,
    Payload,
    common_reply,
    table,
    text,
    text_or_empty,
    working_folder,
    written_paths,
)
from shadow.event import MAX_OUTPUT, Event, EventKind

_KINDS: dict[str | None, EventKind] = {
    "SessionStart": "start",
    "BeforeAgent": "prompt",
    "BeforeModel": "info",
    "BeforeTool": "before",
    "AfterTool": "after",
    "AfterAgent": "stop",
    "SessionEnd": "end",
}
_ENDING_CHARACTERS = 1000  # The exit code is in the result's last lines, and the result can be long.


def read(payload: Payload) -> Event | None:
    kind = _KINDS.get(text(payload, "hook_event_name"))
    if not kind:
        return None
    tool = text(payload, "tool_name")
    arguments = table(payload.get("tool_input"))
    folder = text_or_empty(payload, "cwd")
    is_shell = tool == "run_shell_command"
    ran_in = working_folder(folder, text_or_empty(arguments, "dir_path")) if is_shell else None
    passed = None
    if ran_in and not arguments.get("is_background"):
        passed = _passed(payload.get("tool_response"))
    return Event(
        kind,
        session=text_or_empty(payload, "session_id"),
        folder=ran_in or folder,
        prompt=text(payload, "prompt"),
        tool=tool,
        paths=written_paths(arguments) if tool in ("write_file", "replace") else (),
        command=text(arguments, "command") if is_shell else None,
        output=None if passed is None else _output(payload.get("tool_response")),
        passed=passed,
        model=text(payload.get("llm_request"), "model"),
        transcript=text(payload, "transcript_path"),
    )


def _output(response: object) -> str:
    output = text_or_empty(response, "llmContent").partition("Output: ")[2][-MAX_OUTPUT:]
    lines = output.removesuffix("</untrusted_context>").rstrip().split("\n")
    while lines and lines[-1].startswith(("Exit Code: ", "Signal: ", "Background PIDs: ", "Process Group PGID: ")):
        lines.pop()
    return "\n".join(lines).removeprefix("(empty)")


def _passed(response: object) -> bool | None:
    """Only a command that ran to its end has an "Output:" line, and only a failure's result ends with a code."""
    result = text_or_empty(response, "llmContent").removeprefix("<untrusted_context>\n")
    if not result.startswith("Output:"):
        return None
    ending = r"\n(?:Exit Code: -?[1-9]\d*|Signal: \w+)(?:\n(?:Background PIDs|Process Group PGID): .*)*"
    return not re.search(rf"{ending}(?:\n</untrusted_context>)?\s*\Z", result[-_ENDING_CHARACTERS:])


ADAPTER = Adapter(read, common_reply, mcp_client="gemini", always_uses_bash=True)
