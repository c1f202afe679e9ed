"""What an adapter is, and the ways to read a payload that adapters share. A field of the wrong type reads as absent."""

import json
import os
import re
from collections.abc import Callable
from itertools import islice
from typing import Any

from shadow.event import Event, EventKind
from shadow.redact import storable

Payload = dict[str, Any]  # The JSON object that a host sends to the hook.

# Claude Code's names for events, which Codex and Copilot use too.
COMMON_KINDS: dict[str | None, EventKind] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before",
    "PostToolUse": "after",
    "PostToolUseFailure": "after",
    "Stop": "stop",
    "SessionEnd": "end",
}
_PATH_ARGUMENTS = ("file_path", "filePath", "notebook_path", "path")
_PATCH_ARGUMENTS = ("command", "patchText", "input")
_MAX_PATHS = 2000  # A patch that names more is treated like a shell call, which names none.


class Adapter:
    """All that the hook and the MCP server know about one host. Each host's module has one, named `ADAPTER`."""

    # A plain class, because defining a NamedTuple would add to the hook's start-up.
    def __init__(
        self,
        read: Callable[[Payload], Event | None],  # Returns None for an event that is not recorded.
        reply: Callable[[Payload, str], str],  # What the hook prints to put a note in the agent's context.
        *,
        mcp_client: str,  # How the name that the host gives to an MCP server begins, in lower case.
        always_uses_bash: bool = False,  # Otherwise the agent's commands run in the user's own shell.
        shell_keeps_its_folder: bool = False,  # A `cd` in one shell call still holds in the next.
        start_folder_variable: str | None = None,  # Tells the hook in which folder the host was started.
        session_variable: str | None = None,  # Tells the MCP server which session started it.
        call_id_field: str | None = None,  # The field of an MCP request's metadata that holds the tool call's id.
    ) -> None:
        self.read = read
        self.reply = reply
        self.mcp_client = mcp_client
        self.always_uses_bash = always_uses_bash
        self.shell_keeps_its_folder = shell_keeps_its_folder
        self.start_folder_variable = start_folder_variable
        self.session_variable = session_variable
        self.call_id_field = call_id_field


def plain_reply(payload: Payload, note: str) -> str:
    """For a plugin of ours, which passes the text on by itself."""
    return note


def common_reply(payload: Payload, note: str) -> str:
    """Claude Code's format, which Codex and Gemini CLI read too."""
    return json.dumps(common_reply_fields(payload, note))


def common_reply_fields(payload: Payload, note: str) -> Payload:
    event_name = text(payload, "hook_event_name", "hookEventName")
    return {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": note}}


def table(value: object) -> Payload:
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def text(source: object, *names: str) -> str | None:
    """The first of those fields that holds text."""
    for name in names:
        value = table(source).get(name)
        if value and isinstance(value, str):
            return storable(value).replace("\0", "")
    return None


def text_or_empty(source: object, *names: str) -> str:
    found = text(source, *names)
    return "" if found is None else found


def succeeded(exit_code: object) -> bool | None:
    """None when there is no exit code."""
    if not isinstance(exit_code, int):
        return None
    return exit_code == 0


def written_paths(arguments: object) -> tuple[str, ...]:
    """The files that an edit tool names, directly or in the headers of a patch."""
    if path := text(arguments, *_PATH_ARGUMENTS):
        return (path,)
    patch = text_or_empty(arguments, *_PATCH_ARGUMENTS)
    headers = re.finditer(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)", patch)
    paths = tuple(header[1] for header in islice(headers, _MAX_PATHS + 1))
    if len(paths) > _MAX_PATHS:
        return ()
    return paths


def working_folder(folder: str, chosen: str) -> str | None:
    """Where a shell call ran, given its folder argument, which may be empty. None if that is not under `folder`."""
    full = os.path.normpath(os.path.join(folder, chosen))
    if f"{full}/".startswith(os.path.normpath(folder) + "/"):
        return full
    return None
