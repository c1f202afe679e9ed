"""Other work trees that a tool call writes to while the agent stays in its own, as with `--add-dir`."""

import os
import re

from shadow.errors import UserError
from shadow.event import MAX_COMMAND, Event
from shadow.project import Project, find_project, nearest_root, user_receipt

_MAX_PATHS = 50  # Each costs a walk up the folders, while the agent waits.
# A path in a command that may lead out of the work tree, since it begins with /, ../ or ~/.
_LEAVING_PATH = (
    r"""(["'])(?P<quoted>(?:/|\.\./|~/)[^"'\n]+)\1"""
    r"""|(?<![^\s=>])(?P<bare>(?:/|\.\./|~/)(?:\\ |[^\s;&|<>()"'])+)"""
)


def other_projects(event: Event, own: Project | None) -> list[Project]:
    """The wired work trees, other than `own`, that hold a path which the call names."""
    roots = set()
    for path in _named_paths(event)[:_MAX_PATHS]:
        root = nearest_root(os.path.realpath(os.path.join(event.folder, path)))
        if root:
            roots.add(root)
    if own:
        roots.discard(own.root)
    found = []
    for root in sorted(roots):
        try:
            project = find_project(root)
        except UserError:
            continue
        if project != own and project not in found and _is_wired(project):
            found.append(project)
    return found


def _named_paths(event: Event) -> list[str]:
    paths = list(event.paths)
    if event.command:
        for match in re.finditer(_LEAVING_PATH, event.command[:MAX_COMMAND]):
            path = match["quoted"] or match["bare"].replace("\\ ", " ")
            paths.append(os.path.expanduser(path))
    return paths


def _is_wired(project: Project) -> bool:
    """An install for the user covers the repositories that an agent has worked in, and not every one on the disk."""
    if any(os.path.exists(f"{folder}/culprit-mcp/installed.json") for folder in (project.git_dir, project.common_dir)):
        return True
    return os.path.exists(user_receipt()) and os.path.isdir(project.state_dir)
