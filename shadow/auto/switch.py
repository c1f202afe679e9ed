"""The hosts for which the user has turned automatic searches on.

A cloned repository can set the hook's variables, HOME and XDG_STATE_HOME included, and so lead it to a file of its own.
So the switch holds its own inode number, which no clone, archive or copy can know.

Throughout, `project` is None for the switch that holds for all of the user's projects.
"""

import json
import os
from contextlib import suppress

from shadow.project import Project, user_receipt

_FORMAT = 1
_MAX_BYTES = 10_000


def is_on(project: Project, host: str) -> bool:
    """The project's choice wins over the user's."""
    return (choices(None) | choices(project)).get(host, False)


def choices(project: Project | None) -> dict[str, bool]:
    """What was chosen for each host. A file that `save_choices` did not write there chooses nothing."""
    path = _path(project)
    if not os.path.isfile(path):  # A link to a pipe would be waited on for ever.
        return {}
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError), open(path) as file:
        stored = json.loads(file.read(_MAX_BYTES))
        if stored["seal"] == _seal(project, file.fileno()) and stored["format"] == _FORMAT:
            return {host: choice is True for host, choice in stored["hosts"].items()}
    return {}


def save_choices(project: Project | None, hosts: dict[str, bool]) -> None:
    path = _path(project)
    if not hosts:
        with suppress(FileNotFoundError):
            os.unlink(path)
        return
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    with open(f"{path}.{os.getpid()}", "w") as draft:
        json.dump({"format": _FORMAT, "seal": _seal(project, draft.fileno()), "hosts": hosts}, draft)
    os.replace(draft.name, path)


def _seal(project: Project | None, descriptor: int) -> str:
    """It names the scope too, so that one project's switch cannot be passed off as the user's."""
    scope = "project" if project else "user"
    return f"{scope} {os.fstat(descriptor).st_ino}"


def _path(project: Project | None) -> str:
    if project:  # One for all work trees of the repository, since an agent makes new ones as it goes.
        return f"{project.common_dir}/culprit-mcp/auto.json"
    return f"{os.path.dirname(user_receipt())}/auto.json"
