"""Keeps the agent's environment for the MCP server, since some hosts strip the server's and none strips a hook's."""

import json
import os
import zlib
from contextlib import suppress

from shadow.redact import is_secret_variable

_FORMAT = 2  # Format 1 has no number, and no names of secrets.


def save_environment(state_dir: str) -> None:
    """Of the variables that look like secrets, only the names are saved."""
    path = f"{state_dir}/environment"
    stamp = f"{_FORMAT} {zlib.crc32(repr(sorted(os.environb.items())).encode())}\n"
    with suppress(FileNotFoundError), open(path) as saved:
        if saved.readline() == stamp:
            return
    variables = {name: None if is_secret_variable(name, value) else value for name, value in os.environ.items()}
    with open(f"{path}.{os.getpid()}", "w") as draft:
        draft.write(stamp + json.dumps(variables))
    os.replace(draft.name, path)


def saved_environment(state_dir: str) -> dict[str, str]:
    return {name: value for name, value in _saved(state_dir).items() if value is not None}


def secret_names(state_dir: str) -> list[str]:
    """The variables that the agent's commands get, and whose values were not saved."""
    return sorted(name for name, value in _saved(state_dir).items() if value is None)


def _saved(state_dir: str) -> dict[str, str | None]:
    try:
        with open(f"{state_dir}/environment") as saved:
            saved.readline()
            return dict(json.load(saved))
    except (OSError, ValueError):
        return {}
