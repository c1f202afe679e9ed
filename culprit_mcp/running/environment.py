"""The environment of a run: the user's own, with every way back to the live tree turned towards the worktree."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from culprit_mcp.histories.testfiles import words_of
from culprit_mcp.running.cargo import own_target, shared_targets
from culprit_mcp.running.fingerprint import fingerprint
from culprit_mcp.running.layers import entries_of, site_packages
from culprit_mcp.running.relocation import Relocation, aliases
from culprit_mcp.running.supplies import Supplies, is_python_environment, is_within_limits
from shadow.git import scrubbed
from shadow.hook import OFF_SWITCH

_LONGEST_PATH = 4096
_SYSTEM_PROGRAMS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
_MANAGERS = {"poetry.lock": ("poetry", "env", "info", "--path"), "Pipfile": ("pipenv", "--venv")}


@dataclass
class Surroundings:
    """Everything of the user's machine that runs depend on. It is the same for each worker."""

    variables: dict[str, str]
    supplies: Supplies = field(default_factory=Supplies)
    # Paths outside the project, or other spellings of its own, each with the path from the root that stands in for it.
    spellings: dict[str, str] = field(default_factory=dict)
    # Python environments outside the project: each spelling, with the real path.
    outer_environments: dict[str, str] = field(default_factory=dict)  # The project's own, if small enough to copy.
    layered: dict[str, str] = field(default_factory=dict)  # The others.
    linked_programs: dict[str, str] = field(default_factory=dict)  # Names on PATH, with the project's file behind each.
    fingerprint: str = ""
    branch: str | None = None  # The ref that HEAD names in a worktree.
    user_objects: str | None = None  # The folder from which that repository reads the user's commits.
    builds: bool = False  # The check has a build step of its own, so a build folder need only be configured.
    temporary: Path | None = None  # A folder with a short path, for the runs' TMPDIR.
    began: float = 0  # An environment that is older than this is the user's.


def describe_surroundings(
    supplies: Supplies, variables: Mapping[str, str], commands: list[str], folder: str, in_scripts: list[str]
) -> Surroundings:
    """`in_scripts` are the absolute paths that the project's scripts name."""
    root, variables = supplies.root, scrubbed(variables)
    words = [word for command in commands for word in words_of(command)]
    own = _own_environment(supplies, folder)
    managed = None if own or "VIRTUAL_ENV" in variables else _managed_environment(Path(root, folder), words, variables)
    path = variables.get("PATH", os.defpath).split(os.pathsep)
    if "VIRTUAL_ENV" not in variables and (chosen := own or managed):
        variables["VIRTUAL_ENV"] = chosen
        path.insert(0, f"{chosen}/bin")
    # Last, so that they only serve a command that would otherwise not be found.
    spare = [f"{own}/bin"] * bool(own) + [
        f"{os.path.normpath(f'{root}/{place}')}/node_modules/.bin" for place in (folder, ".")
    ]
    variables["PATH"] = os.pathsep.join(dict.fromkeys(path + spare))

    programs = sorted(
        {found for word in words if "\0" not in word and (found := shutil.which(word, path=variables["PATH"]))}
    )
    named = _named_paths([*words, *variables.values(), *in_scripts, *programs], variables.get("HOME", ""))
    named |= {f"{root}/{name}" for name in (".venv", "venv")}  # Either may be a link that leads outside.
    outer = {place: os.path.realpath(place) for place in sorted(named) if os.path.exists(f"{place}/pyvenv.cfg")}
    shared = [root, *(os.path.realpath(f"{root}/{path}") for path in supplies.linked)]
    outer = {place: real for place, real in outer.items() if not any(map(Path(real).is_relative_to, shared))}
    synced = variables.get("UV_PROJECT_ENVIRONMENT") and os.path.realpath(variables["UV_PROJECT_ENVIRONMENT"])
    copied = {
        real for real in {*outer.values()} if real == synced or (_points_at(real, root) and is_within_limits(real))
    }

    target = os.path.relpath(own_target(Path(root), folder), root)
    tools = [*programs, *(str(packages) for place in sorted({*outer.values()}) for packages in site_packages(place))]
    tools = [tool for tool in tools if os.path.isabs(tool) and not tool.startswith(root)]
    return Surroundings(
        variables,
        supplies,
        spellings=dict.fromkeys(shared_targets(root, variables, named), target) | aliases(root, named),
        outer_environments={place: real for place, real in outer.items() if real in copied},
        layered={place: real for place, real in outer.items() if real not in copied},
        linked_programs=_linked_programs(root, variables["PATH"]),
        fingerprint=fingerprint(variables, supplies.fingerprint, tools),
    )


def variables_for(
    surroundings: Surroundings, relocation: Relocation, worktree: Path, private: Path, temporary: Path
) -> dict[str, str]:
    """`private` is a folder of the worker's own, beside the worktree."""
    variables = {name: relocation.text(value) for name, value in surroundings.variables.items()}
    # A cache that is shared by path would serve one state's code to another.
    for name in ("PYTHONPYCACHEPREFIX", "OLDPWD"):
        variables.pop(name, None)
    redirect = private / "python"
    redirect.mkdir(exist_ok=True)
    shutil.copyfile(Path(__file__).with_name("sitecustomize.py.in"), redirect / "sitecustomize.py")
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(redirect), variables.get("PYTHONPATH")]))
    if any(
        is_python_environment(f"{surroundings.supplies.root}/{path}")
        for path in surroundings.supplies.copied + surroundings.supplies.linked
    ):
        variables["UV_NO_SYNC"] = "1"  # `uv run` would rebuild the project for every run.
    return variables | {
        "CULPRIT_LIVE_ROOT": surroundings.supplies.root,
        "CULPRIT_WORKTREE": str(worktree),
        "CULPRIT_BEGAN": str(surroundings.began),
        "TMPDIR": str(temporary),
        "GIT_CEILING_DIRECTORIES": str(private),
        "POETRY_VIRTUALENVS_PATH": str(private / "poetry"),
        OFF_SWITCH: "1",
    }


def _named_paths(words: list[str], home: str) -> set[str]:
    """The absolute paths in `words`, and the folders above them."""
    found = set()
    for word in words:
        for part in re.split("[=:]", word):
            path = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/)", lambda _: home, part).rstrip("/")
            while path.startswith("/") and "\0" not in path and len(path) < _LONGEST_PATH and path not in found:
                found.add(path)
                path = os.path.dirname(path).rstrip("/")
    return found


def _linked_programs(root: str, path: str) -> dict[str, str]:
    found = {}
    for folder in path.split(os.pathsep):
        if os.path.isabs(folder) and folder not in _SYSTEM_PROGRAMS and not Path(folder).resolve().is_relative_to(root):
            for program in entries_of(folder):
                leads_home = program.is_symlink() and (real := os.path.realpath(program)).startswith(f"{root}/")
                if leads_home and shutil.which(program.name, path=path) == program.path:
                    found[program.name] = real
    return found


def _own_environment(supplies: Supplies, folder: str) -> str | None:
    supplied = {*supplies.copied, *supplies.linked}
    names = (
        os.path.normpath(place / name)
        for place in (Path(folder), *Path(folder).parents)
        for name in (".venv", "venv", "env")
    )
    found = (f"{supplies.root}/{name}" for name in names if name in supplied)
    return next((place for place in found if is_python_environment(place)), None)


def _managed_environment(folder: Path, words: list[str], variables: dict[str, str]) -> str | None:
    """Poetry and pipenv name an environment after the project's path, so they would not find it from a worktree."""
    for marker, question in _MANAGERS.items():
        if question[0] in words or (folder / marker).exists():
            with suppress(OSError, subprocess.SubprocessError):
                answer = subprocess.check_output(
                    question, cwd=folder, env=variables, input="", stderr=subprocess.DEVNULL, text=True, timeout=60
                ).strip()
                if answer and is_python_environment(answer):
                    return answer
    return None


def _points_at(environment: str, root: str) -> bool:
    pointers = (
        file
        for packages in site_packages(environment)
        for pattern in ("*.pth", "*editable*.py")
        for file in packages.glob(pattern)
    )
    return any(os.fsencode(root) in file.read_bytes() for file in pointers)
