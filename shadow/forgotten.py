"""The paths that the user has had the store forget. The list is a plain file, so that it outlasts a damaged store."""

import json
from collections.abc import Collection

from shadow.errors import UserError
from shadow.json_files import write_whole

_FORMAT = 1


def forgotten_paths(state_dir: str) -> list[str]:
    """Files and folders, from the root."""
    path = f"{state_dir}/forgotten"
    try:
        with open(path) as file:
            fields = json.load(file)
    except FileNotFoundError:
        return []
    except ValueError:
        raise UserError(f"{path} is not valid JSON; correct it, or delete it to record those paths again.") from None
    if fields["format"] > _FORMAT:
        raise UserError(f"{path} has a format that is newer than this release reads; upgrade culprit-mcp.")
    return list(fields["paths"])


def add_forgotten(state_dir: str, paths: Collection[str]) -> None:
    write_whole(f"{state_dir}/forgotten", {"format": _FORMAT, "paths": sorted({*forgotten_paths(state_dir), *paths})})
