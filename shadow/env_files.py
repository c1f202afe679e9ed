"""Learns the secrets in a project's `.env` files, which its programs load for themselves and may print."""

import os
import re
from contextlib import suppress

from shadow.errors import UserError
from shadow.known_secrets import Secrets, known
from shadow.settings import read_settings

_MAX_FOLDERS, _MAX_FILES, _MAX_BYTES, _MAX_VARIABLES = 100, 20, 64 << 10, 300
_NOT_THE_PROJECTS = ("node_modules", "venv", "vendor", "target", "build", "dist", "__pycache__")
_ASSIGNMENT = r"""(?m)^[ \t]*(?:export +)?([\w.-]+)[ \t]*=[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*))"""


def learn_env_files(root: str, folder: str) -> None:
    """Those in `folder`, in the root, and up to two levels below the root."""
    files = _env_files(root, folder)
    settings = _settings_text(root) if files else ""
    for path in files:
        for name, value in _variables(path):
            # Or a repository could hide from the user what its settings run.
            alone = Secrets()
            if settings:
                alone.learn_variables({name: value})
            if alone.hidden(settings) == settings:
                known().learn_variables({name: value})


def _env_files(root: str, folder: str) -> list[str]:
    found, waiting = [], [(folder, 2), (root, 0)]
    for place, depth in waiting:
        with suppress(OSError), os.scandir(place) as entries:
            for entry in entries:
                if _is_env_file(entry.name) and entry.is_file():
                    found.append(entry.path)
                elif depth < 2 and len(waiting) < _MAX_FOLDERS and _is_the_projects_folder(entry):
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
    values = [(name, double or single or bare.partition(" #")[0]) for name, double, single, bare in assignments]
    return [(name, value) for name, value in values if not value.startswith(("${", "$("))]


def _settings_text(root: str) -> str:
    try:
        return "\n".join(map(str, read_settings(root).values()))
    except UserError:
        return ""
