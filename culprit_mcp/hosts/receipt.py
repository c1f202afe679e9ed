"""What `install` did in one scope, kept so that `uninstall` can take back exactly that."""

import os
from pathlib import Path

from pydantic import BaseModel

from culprit_mcp.hosts.settings_file import SettingsUndo
from shadow.project import Project, user_receipt


class Installed(BaseModel):
    """How one host was installed."""

    allow_bisect: bool
    auto: bool = False  # Its hooks are those that automatic searches need. Whether they are on, only the switch says.
    time: float  # When its files last changed. Only events after that show that the present hooks are trusted.


class Receipt(BaseModel):
    """What was installed. Paths are relative to the project or the home folder, so that either can be moved."""

    format: int = 1
    hosts: dict[str, Installed] = {}
    files: dict[str, SettingsUndo] = {}
    folders: list[str] = []  # Those that we created.


def receipt_path(project: Project | None) -> Path:
    if project:
        return Path(project.state_dir, "installed.json")
    return Path(user_receipt())


def read_receipt(project: Project | None) -> Receipt:
    """A lost receipt costs little: our hooks, server and files are also known by their content."""
    try:
        return Receipt.model_validate_json(receipt_path(project).read_bytes())
    except (OSError, ValueError):
        return Receipt()


def base_folder(project: Project | None) -> Path:
    return Path(os.path.realpath(project.root if project else Path.home()))
