"""Keeps the agent's environment for the MCP server, since some hosts strip the server's and none strips a hook's."""

import json
import os
import zlib
from contextlib import suppress

from shadow.redact import is_secret_variable


def save_environment(state_dir: str) -> None:
    """Save all but the variables that look like secrets."""
    path = f"{state_dir}/environment"
    stamp = f"{zlib.crc32(repr(sorted(os.environb.items())).encode())}\n"
    with suppress(FileNotFoundError), open(path) as saved:
        if saved.readline() == stamp:
            return
    variables = {name: value for name, value in os.environ.items() if not is_secret_variable(name, value)}
    with open(f"{path}.{os.getpid()}", "w") as draft:
        draft.write(stamp + json.dumps(variables))
    os.replace(draft.name, path)


def saved_environment(state_dir: str) -> dict[str, str]:
    try:
        with open(f"{state_dir}/environment") as saved:
            saved.readline()
            return dict(json.load(saved))
    except (OSError, ValueError):
        return {}
