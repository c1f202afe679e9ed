"""Gemini CLI. It has no call ids, names the model only before a request, and puts exit codes in the result's text."""

import re

from shadow.adapters.fields import Payload, table, text, working_folder, written_paths
from shadow.event import MAX_OUTPUT, Event, Kind

_KINDS: dict[str | None, Kind] = {
    "SessionStart": "start",
    "BeforeAgent": "prompt",
    "BeforeModel": "info",
    "BeforeTool": "before",
    "AfterTool": "after",
    "AfterAgent": "stop",
}


def read(payload: Payload) -> Event | None:
    if not (kind := _KINDS.get(text(payload, "hook_event_name"))):
        return None
    tool, arguments, folder = text(payload, "tool_name"), table(payload.get("tool_input")), text(payload, "cwd") or ""
    is_shell = tool == "run_shell_command"
    ran_in = working_folder(folder, text(arguments, "dir_path")) if is_shell else None
    passed = _passed(payload.get("tool_response")) if ran_in and not arguments.get("is_background") else None
    return Event(
        kind,
        text(payload, "session_id") or "",
        ran_in or folder,
        "gemini-cli",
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
    output = (text(response, "llmContent") or "").partition("Output: ")[2][-MAX_OUTPUT:]
    lines = output.removesuffix("</untrusted_context>").rstrip().split("\n")
    while lines and lines[-1].startswith(("Exit Code: ", "Signal: ", "Background PIDs: ", "Process Group PGID: ")):
        lines.pop()
    return "\n".join(lines).removeprefix("(empty)")


def _passed(response: object) -> bool | None:
    """Only a command that ran to its end has an "Output:" line, and only a failure's result ends with a code."""
    result = (text(response, "llmContent") or "").removeprefix("<untrusted_context>\n")
    if not result.startswith("Output:"):
        return None
    ending = r"\n(?:Exit Code: -?[1-9]\d*|Signal: \w+)(?:\n(?:Background PIDs|Process Group PGID): .*)*"
    return not re.search(rf"{ending}(?:\n</untrusted_context>)?\s*\Z", result[-1000:])
