"""A search's options, written as the call that a reader can copy."""

import json
import os
import shlex
from typing import Any


def tool_call(name: str, options: dict[str, Any]) -> str:
    arguments = ", ".join(f"{option}={json.dumps(value, ensure_ascii=False)}" for option, value in options.items())
    return f"{name}({arguments})"


def command_line(options: dict[str, Any], program: str, root: str) -> str:
    words = [program, "bisect"]
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "command":
            words.append(value)
        elif value is True:
            words.append(flag)
        elif name != "folder":
            words += [word for item in (value if isinstance(value, list) else [value]) for word in (flag, str(item))]
    line = shlex.join(words)
    return f"cd {shlex.quote(os.path.join(root, options['folder']))} && {line}" if "folder" in options else line
