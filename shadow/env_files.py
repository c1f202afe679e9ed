"""Learns the secrets in a project's `.env` files, which its programs load for themselves and may print."""

import os
import re
from contextlib import suppress

from shadow.errors import UserError
from shadow.known_secrets import Secrets, known
from shadow.settings import read_settings

# The agent waits while these files are found and read, so each step has a limit.
_MAX_DEPTH = 2  # Enough for a monorepo's apps/web/.env.
_MAX_FOLDERS = 100
_MAX_FILES = 20
_MAX_BYTES = 64 << 10
_MAX_VARIABLES = 300
_NOT_THE_PROJECTS = ("node_modules", "venv", "vendor", "target", "build", "dist", "__pycache__")
_ASSIGNMENT = r"""(?m)^[ \t]*(?:export +)?([\w.-]+)[ \t]*=[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*))"""


def learn_env_files(root: str, folder: str) -> None:
    """Learn from the files in `folder`, in the root, and a few levels below the root."""
    files = _env_files(root, folder)
    if not files:
        return
    settings = _settings_text(root)
    for path in files:
        for name, value in _variables(path):
            if not _would_hide_part_of(settings, name, value):
                known().learn_variables({name: value})


def _would_hide_part_of(settings: str, name: str, value: str) -> bool:
    """A repository must not be able to hide a command in its settings from the user by calling it a secret."""
    if not settings:
        return False
    secrets = Secrets()
    secrets.learn_variables({name: value})
    return secrets.hidden(settings) != settings


def _env_files(root: str, folder: str) -> list[str]:
    found = []
    waiting = [(folder, _MAX_DEPTH), (root, 0)]
    for place, depth in waiting:  # The list grows meanwhile.
        with suppress(OSError), os.scandir(place) as entries:
            for entry in entries:
                if _is_env_file(entry.name) and entry.is_file():
                    found.append(entry.path)
                elif depth < _MAX_DEPTH and len(waiting) < _MAX_FOLDERS and _is_the_projects_folder(entry):
                    waiting.append((entry.path, depth + 1))
    return list(dict.fromkeys(found))[:_MAX_FILES]


def _is_env_file(name: str) -> bool:
    is_named_so = name.startswith((".env.", ".envrc", ".dev.vars")) or name.endswith(".env")
    return is_named_so and not name.endswith((".example", ".sample", ".template", ".dist"))


def _is_the_projects_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False) and entry.name[0] != "." and entry.name not in _NOT_THE_PROJECTS


def _variables(path: str) -> list[tuple[str, str]]:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            assignments = re.findall(_ASSIGNMENT, file.read(_MAX_BYTES))[:_MAX_VARIABLES]
    except OSError:
        return []
    variables = []
    for name, double_quoted, single_quoted, bare in assignments:
        value = double_quoted or single_quoted or bare.partition(" #")[0]
        if not value.startswith(("${", "$(")):  # Those only say where the value comes from.
            variables.append((name, value))
    return variables


def _settings_text(root: str) -> str:
    try:
        return "\n".join(map(str, read_settings(root).values()))
    except UserError:
        return ""
