"""Other work trees that a tool call writes to while the agent stays in its own, as with `--add-dir`."""

import os
import re

from shadow.errors import UserError
from shadow.event import MAX_COMMAND, Event
from shadow.project import Project, find_project, nearest_root, user_receipt

_MAX_PATHS = 50
_LEAVING_PATH = r"""(["'])((?:/|\.\./|~/)[^"'\n]+)\1|(?<![^\s=>])((?:/|\.\./|~/)(?:\\ |[^\s;&|<>()"'])+)"""


def other_projects(event: Event, own: Project | None) -> list[Project]:
    """The wired work trees, other than `own`, that hold a path which the call names."""
    named = list(event.paths)
    for match in re.finditer(_LEAVING_PATH, (event.command or "")[:MAX_COMMAND]):
        named.append(os.path.expanduser(match[2] or match[3].replace("\\ ", " ")))
    roots = {nearest_root(os.path.realpath(os.path.join(event.folder, path))) for path in named[:_MAX_PATHS]}
    found = []
    for root in sorted(filter(None, roots - {own.root if own else None})):
        try:
            project = find_project(root)
        except UserError:
            continue
        if project != own and project not in found and _is_wired(project):
            found.append(project)
    return found


def _is_wired(project: Project) -> bool:
    """An install for the user covers the repositories that an agent has worked in, and not every one on the disk."""
    if any(os.path.exists(f"{folder}/culprit-mcp/installed.json") for folder in (project.git_dir, project.common_dir)):
        return True
    return os.path.exists(user_receipt()) and os.path.isdir(project.state_dir)
