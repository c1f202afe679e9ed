"""Finds out what of the user's machine a check depends on: variables, programs and Python environments."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from culprit_mcp.histories.command_paths import words_of
from culprit_mcp.running.environment.fingerprint import fingerprint
from culprit_mcp.running.isolation import cargo
from culprit_mcp.running.isolation.path_map import aliases, lies_in_any
from culprit_mcp.running.supplies.kinds import is_python_environment, site_packages
from culprit_mcp.running.supplies.scanning import entries_of, is_small_enough
from culprit_mcp.running.supplies.survey import Supplies
from culprit_mcp.workspace.shelf import Shelf
from shadow.git import scrubbed

_LONGEST_PATH = 4096  # Linux's limit. A longer value is no path.
_HOME_PREFIX = re.compile(r"^(?:~|\$HOME|\$\{HOME\})(?=/)")
_SYSTEM_PROGRAMS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
# For the file by which a manager's project is known, the command that prints its environment's path.
_MANAGERS = {"poetry.lock": ("poetry", "env", "info", "--path"), "Pipfile": ("pipenv", "--venv")}
_MANAGER_TIMEOUT = 60  # Seconds.


@dataclass
class Surroundings:
    """Everything of the user's machine that runs depend on. It is the same for each worker."""

    variables: dict[str, str]
    supplies: Supplies = field(default_factory=Supplies)
    # Live paths whose stand-in lies in the copy of the project, each with its path from the root. They are the root,
    # links that lead into the project, and Cargo's shared folders.
    aliases: dict[str, str] = field(default_factory=dict)
    # Python environments outside the project: from each spelling to the real path.
    copied_environments: dict[str, str] = field(default_factory=dict)  # The project's own, if small enough to copy.
    layered_environments: dict[str, str] = field(default_factory=dict)  # The others, which get a thin layer on top.
    linked_programs: dict[str, str] = field(default_factory=dict)  # Names on PATH, with the project's file behind each.
    fingerprint: str = ""
    branch: str | None = None  # The ref that HEAD names in a worktree.
    user_objects: str | None = None  # The folder from which a worktree's repository reads the user's commits.
    builds: bool = False  # The check has a build step of its own, so a build folder need only be configured.
    temporary: Path | None = None  # A folder with a short path, for the runs' TMPDIR.
    shelf: Shelf | None = None  # Where copies of dependencies rest between searches, if they can.
    workers_folder: Path | None = None  # Where the workers' own folders must lie for that.
    began: float = 0  # When the search did. A Python environment that is older is the user's, and no run's.


def describe_surroundings(
    supplies: Supplies, variables: Mapping[str, str], commands: list[str], folder: str, in_scripts: list[str]
) -> Surroundings:
    """For `commands` that run in `folder`. `in_scripts` are the absolute paths that the project's scripts name."""
    root = supplies.root
    words = [word for command in commands for word in words_of(command)]
    variables = _with_project_tools(scrubbed(variables), supplies, folder, words)
    programs = _programs_among(words, variables["PATH"])
    named = _absolute_paths([*words, *variables.values(), *in_scripts, *programs], variables.get("HOME", ""))
    named |= {f"{root}/.venv", f"{root}/venv"}  # Either may be a link that leads outside.

    environments = _outside_environments(named, supplies)
    real_environments = sorted(set(environments.values()))
    copied = {real for real in real_environments if _should_be_copied(real, root, variables)}

    own_target = os.path.relpath(cargo.default_target(Path(root), folder), root)
    cargo_targets = dict.fromkeys(cargo.shared_targets(root, variables, named), own_target)

    tools = programs + [str(packages) for real in real_environments for packages in site_packages(real)]
    outside_tools = [tool for tool in tools if os.path.isabs(tool) and not tool.startswith(root)]
    return Surroundings(
        variables,
        supplies,
        aliases=cargo_targets | aliases(root, named),
        copied_environments={place: real for place, real in environments.items() if real in copied},
        layered_environments={place: real for place, real in environments.items() if real not in copied},
        linked_programs=_linked_programs(root, variables["PATH"]),
        fingerprint=fingerprint(variables, supplies.fingerprint, outside_tools),
    )


def _with_project_tools(variables: dict[str, str], supplies: Supplies, folder: str, words: list[str]) -> dict[str, str]:
    """`variables`, with the project's Python environment active unless another is, and its programs on PATH."""
    variables = dict(variables)
    path = variables.get("PATH", os.defpath).split(os.pathsep)
    own = _environment_in_project(supplies, folder)
    if "VIRTUAL_ENV" not in variables:
        chosen = own or _managed_environment(Path(supplies.root, folder), words, variables)
        if chosen:
            variables["VIRTUAL_ENV"] = chosen
            path.insert(0, f"{chosen}/bin")
    # These come last, so that they only serve a command that would otherwise not be found.
    if own:
        path.append(f"{own}/bin")
    for place in (folder, "."):
        path.append(os.path.normpath(f"{supplies.root}/{place}") + "/node_modules/.bin")
    variables["PATH"] = os.pathsep.join(dict.fromkeys(path))
    return variables


def _environment_in_project(supplies: Supplies, folder: str) -> str | None:
    """The supplied Python environment that is nearest to `folder`."""
    supplied = {*supplies.copied, *supplies.linked}
    for place in (Path(folder), *Path(folder).parents):
        for name in (".venv", "venv", "env"):
            path = os.path.normpath(place / name)
            if path in supplied and is_python_environment(f"{supplies.root}/{path}"):
                return f"{supplies.root}/{path}"
    return None


def _managed_environment(folder: Path, words: list[str], variables: dict[str, str]) -> str | None:
    """Poetry and pipenv name an environment after the project's path, so they would not find it from a worktree."""
    for marker, command in _MANAGERS.items():
        if command[0] not in words and not (folder / marker).exists():
            continue
        with suppress(OSError, subprocess.SubprocessError):
            answer = subprocess.check_output(
                command,
                cwd=folder,
                env=variables,
                input="",
                stderr=subprocess.DEVNULL,
                text=True,
                timeout=_MANAGER_TIMEOUT,
            ).strip()
            if answer and is_python_environment(answer):
                return answer
    return None


def _programs_among(words: list[str], path: str) -> list[str]:
    found = {shutil.which(word, path=path) for word in words if "\0" not in word}
    return sorted(program for program in found if program)


def _absolute_paths(words: list[str], home: str) -> set[str]:
    """The absolute paths in `words`, and the folders above them."""
    found = set()
    for word in words:
        for part in re.split("[=:]", word):
            path = _HOME_PREFIX.sub(lambda _: home, part).rstrip("/")
            if "\0" in path or len(path) >= _LONGEST_PATH:
                continue
            while path.startswith("/") and path not in found:
                found.add(path)
                path = os.path.dirname(path).rstrip("/")
    return found


def _outside_environments(named: set[str], supplies: Supplies) -> dict[str, str]:
    """Those of `named` that are virtual environments, neither in the project nor linked, each with its real path."""
    covered = [supplies.root, *(os.path.realpath(f"{supplies.root}/{path}") for path in supplies.linked)]
    found = {}
    for place in sorted(named):
        if os.path.exists(f"{place}/pyvenv.cfg"):
            real = os.path.realpath(place)
            if not lies_in_any(real, covered):
                found[place] = real
    return found


def _should_be_copied(environment: str, root: str, variables: Mapping[str, str]) -> bool:
    synced_by_uv = variables.get("UV_PROJECT_ENVIRONMENT")
    if synced_by_uv and os.path.realpath(synced_by_uv) == environment:
        return True
    return _has_editable_install(environment, root) and is_small_enough(environment)


def _has_editable_install(environment: str, root: str) -> bool:
    for packages in site_packages(environment):
        for file in (*packages.glob("*.pth"), *packages.glob("*editable*.py")):
            if os.fsencode(root) in file.read_bytes():
                return True
    return False


def _linked_programs(root: str, path: str) -> dict[str, str]:
    """Programs on PATH that are links into the project, as `npm link` makes them."""
    found = {}
    for folder in path.split(os.pathsep):
        if not os.path.isabs(folder) or folder in _SYSTEM_PROGRAMS or Path(folder).resolve().is_relative_to(root):
            continue
        for program in entries_of(folder):
            if not program.is_symlink():
                continue
            real = os.path.realpath(program)
            if real.startswith(f"{root}/") and shutil.which(program.name, path=path) == program.path:
                found[program.name] = real
    return found
