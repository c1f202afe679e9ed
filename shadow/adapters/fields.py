"""What the adapters share. A field of the wrong type reads as absent."""

import os
import re
from itertools import islice
from typing import Any

from shadow.event import Kind
from shadow.redact import storable

Payload = dict[str, Any]

# Claude Code's names, which Codex and Copilot use too.
COMMON_KINDS: dict[str | None, Kind] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before",
    "PostToolUse": "after",
    "PostToolUseFailure": "after",
    "Stop": "stop",
}
_PATH_ARGUMENTS = ("file_path", "filePath", "notebook_path", "path")
_PATCH_ARGUMENTS = ("command", "patchText", "input")
_MAX_PATHS = 2000  # A patch that names more is taken as a shell call is, which names none.


def table(value: object) -> Payload:
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def text(source: object, *names: str) -> str | None:
    """The first of those fields that holds text."""
    values = (table(source).get(name) for name in names)
    return next((storable(value).replace("\0", "") for value in values if value and isinstance(value, str)), None)


def succeeded(exit_code: object) -> bool | None:
    return exit_code == 0 if isinstance(exit_code, int) else None


def written_paths(arguments: object) -> tuple[str, ...]:
    """The files that an edit tool names, directly or in the headers of a patch."""
    if path := text(arguments, *_PATH_ARGUMENTS):
        return (path,)
    patch = text(arguments, *_PATCH_ARGUMENTS) or ""
    headers = re.finditer(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)", patch)
    paths = tuple(header[1] for header in islice(headers, _MAX_PATHS + 1))
    return paths if len(paths) <= _MAX_PATHS else ()


def working_folder(folder: str, chosen: str | None) -> str | None:
    """Where a shell call with a folder argument ran, or None when that is not under the agent's own folder."""
    full = os.path.normpath(os.path.join(folder, chosen or ""))
    return full if f"{full}/".startswith(os.path.normpath(folder) + "/") else None
