"""Keeps the agent's environment for the MCP server, since some hosts strip the server's and none strips a hook's."""

import json
import os
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress

_FORMAT = 3  # Format 1 has no number. It and format 2 kept every value that did not look like a secret.
_DRAFT_SECONDS = 60  # An older draft belongs to no running hook.


def save_environment(state_dir: str) -> None:
    """Save the safe variables, and only the names of the others. The first line tells whether they have changed."""
    path = f"{state_dir}/environment"
    stamp = f"{_FORMAT} {zlib.crc32(repr(sorted(os.environb.items())).encode())}\n"
    with suppress(FileNotFoundError), open(path) as saved:
        if saved.readline() == stamp:
            return
    with open(f"{path}.{os.getpid()}", "w") as draft:
        draft.write(stamp + json.dumps(_safe_part(os.environ)))
    os.replace(draft.name, path)
    _remove_old_drafts(state_dir)


def saved_environment(state_dir: str) -> dict[str, str]:
    return {name: value for name, value in _saved(state_dir).items() if value is not None}


def secret_names(state_dir: str) -> list[str]:
    """The variables that the agent's commands get, and whose values were not saved."""
    return sorted(name for name, value in _saved(state_dir).items() if value is None)


def _saved(state_dir: str) -> dict[str, str | None]:
    try:
        with open(f"{state_dir}/environment") as saved:
            is_current = saved.readline().startswith(f"{_FORMAT} ")
            variables = dict(json.load(saved))
    except (OSError, ValueError):
        return {}
    if is_current:
        return variables
    return _safe_part(variables)


def _safe_part(variables: Mapping[str, str | None]) -> dict[str, str | None]:
    from shadow.safe_variables import is_incidental, is_safe  # Most hook calls find the environment unchanged.

    kept: dict[str, str | None] = {}
    for name, value in variables.items():
        if is_incidental(name):
            continue
        if value is not None and is_safe(name, value):
            kept[name] = value
        else:
            kept[name] = None
    return kept


def _remove_old_drafts(state_dir: str) -> None:
    """A hook that was killed may have left one, with values that an earlier format kept."""
    for name in os.listdir(state_dir):
        path = f"{state_dir}/{name}"
        with suppress(FileNotFoundError):
            if name.startswith("environment.") and os.path.getmtime(path) < time.time() - _DRAFT_SECONDS:
                os.unlink(path)
