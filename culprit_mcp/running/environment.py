"""The environment of a run: the user's own, with every way back to the live tree turned towards the worktree."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from culprit_mcp.histories.testfiles import words_of
from culprit_mcp.running.relocation import Relocation, aliases
from culprit_mcp.running.supplies import Supplies, is_python_environment
from shadow.git import scrubbed
from shadow.hook import OFF_SWITCH

_INSTALLS = re.compile(r"\b(?:install|uninstall|sync|develop|uv|poetry|pdm|pipenv|make)\b")
# These differ between two shells of one user, and change no result.
_INCIDENTAL = re.compile(
    r"_|(?:OLD)?PWD|SHLVL|LINES|COLUMNS|COLORTERM|WINDOWID|STY|GPG_TTY|AI_AGENT|PYTEST_CURRENT_TEST"
    r"|(?:TERM|TMUX|SSH_|XDG_SESSION|ITERM|KITTY|VSCODE|CLAUDE|CODEX|GEMINI_|OPENCODE|PI_|CURSOR|COPILOT|DBUS).*"
)
_MANAGERS = {"poetry.lock": ("poetry", "env", "info", "--path"), "Pipfile": ("pipenv", "--venv")}


@dataclass
class Site:
    """Everything of the user's machine that runs depend on. It is the same for each worker."""

    variables: dict[str, str]
    supplies: Supplies = field(default_factory=Supplies)
    spellings: set[str] = field(default_factory=set)  # Of the project's root.
    # Python environments outside the project that are copied too: each spelling, with the real path.
    outer_environments: dict[str, str] = field(default_factory=dict)
    fingerprint: str = ""
    branch: str | None = None  # The ref that HEAD names in a worktree.
    user_objects: str | None = None  # The folder from which that repository reads the user's commits.
    builds: bool = False  # The check has a build step of its own, so a build folder need only be configured.
    temporary: Path | None = None  # A folder with a short path, for the runs' TMPDIR.


def describe_site(supplies: Supplies, variables: Mapping[str, str], commands: list[str], folder: str) -> Site:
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
    used = [*(str(Path(program).parent.parent) for program in programs), variables.get("VIRTUAL_ENV", "")]
    used += [variables.get("UV_PROJECT_ENVIRONMENT", ""), *(word.removesuffix("/bin/activate") for word in words)]
    used += [f"{root}/{name}" for name in (".venv", "venv")]  # Either may be a link that leads outside.
    outer = {place for place in used if os.path.isabs(place) and os.path.exists(f"{place}/pyvenv.cfg")}
    outer = {place for place in outer if not Path(place).resolve().is_relative_to(root)}
    installs = any(_INSTALLS.search(command) for command in commands)
    at_risk = {place: os.path.realpath(place) for place in sorted(outer) if installs or _points_at(place, root)}

    tools = [*programs, *(str(packages) for place in sorted(outer) for packages in _site_packages(place))]
    stable = {name: value for name, value in variables.items() if not _INCIDENTAL.fullmatch(name)}
    facts = [
        stable,
        supplies.fingerprint,
        [os.stat(tool).st_mtime_ns for tool in tools if os.path.isabs(tool) and not tool.startswith(root)],
    ]
    fingerprint = hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
    return Site(variables, supplies, aliases(root, commands, variables), at_risk, fingerprint)


def variables_for(site: Site, relocation: Relocation, worktree: Path, private: Path, temporary: Path) -> dict[str, str]:
    """`private` is a folder of the worker's own, beside the worktree."""
    variables = {name: relocation.text(value) for name, value in site.variables.items()}
    # Caches and build folders that are shared by path would serve one state's code to another.
    for name in ("PYTHONPYCACHEPREFIX", "CARGO_TARGET_DIR", "OLDPWD", "PWD"):
        variables.pop(name, None)
    redirect = private / "python"
    redirect.mkdir(exist_ok=True)
    shutil.copyfile(Path(__file__).with_name("sitecustomize.py.in"), redirect / "sitecustomize.py")
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(redirect), variables.get("PYTHONPATH")]))
    if any(
        is_python_environment(f"{site.supplies.root}/{path}") for path in site.supplies.copied + site.supplies.linked
    ):
        variables["UV_NO_SYNC"] = "1"  # `uv run` would rebuild the project for every run.
    # Or `pip install -e .` would point the user's own Python at the worktree.
    variables.setdefault("PIP_REQUIRE_VIRTUALENV", "1")
    return variables | {
        "CULPRIT_LIVE_ROOT": site.supplies.root,
        "CULPRIT_WORKTREE": str(worktree),
        "TMPDIR": str(temporary),
        "GIT_CEILING_DIRECTORIES": str(private),
        "POETRY_VIRTUALENVS_PATH": str(private / "poetry"),
        OFF_SWITCH: "1",
    }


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


def _site_packages(environment: str) -> list[Path]:
    return sorted(Path(environment).glob("lib/*/site-packages"))


def _points_at(environment: str, root: str) -> bool:
    pointers = (
        file
        for packages in _site_packages(environment)
        for pattern in ("*.pth", "*editable*.py")
        for file in packages.glob(pattern)
    )
    return any(os.fsencode(root) in file.read_bytes() for file in pointers)
