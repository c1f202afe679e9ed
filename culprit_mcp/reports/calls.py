"""A search's options, written as the call that a reader can copy."""

import json
import os
import shlex
from typing import Any

from culprit_mcp.options import flag


def tool_call(name: str, options: dict[str, Any]) -> str:
    arguments = ", ".join(f"{option}={json.dumps(value, ensure_ascii=False)}" for option, value in options.items())
    return f"{name}({arguments})"


def command_line(options: dict[str, Any], program: str, root: str) -> str:
    words = [program, "bisect"]
    for name, value in options.items():
        if name != "folder":
            words += _words_for(name, value)
    line = shlex.join(words)
    if "folder" in options:
        folder = os.path.join(root, options["folder"])
        return f"cd {shlex.quote(folder)} && {line}"
    return line


def _words_for(name: str, value: Any) -> list[str]:
    if name == "command":
        return [value]
    if value is True:
        return [flag(name)]
    if value is False:
        return [flag(f"no_{name}")]
    if isinstance(value, list):
        return [word for item in value for word in _words_for(name, item)]
    return [flag(name), str(value)]
