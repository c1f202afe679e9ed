"""The variables of one worker's runs, and the sitecustomize.py that their Python loads."""

import os
import re
import shutil
from pathlib import Path

from culprit_mcp.running.environment.surroundings import Surroundings
from culprit_mcp.running.isolation.path_map import PathMap
from culprit_mcp.running.supplies.kinds import is_python_environment
from shadow.hook import OFF_SWITCH

_PYTHONPATH_ASSIGNMENT = re.compile(r"(?<![\w$])PYTHONPATH=(?=\S)")


def sitecustomize_folder(private: Path) -> Path:
    """`private` is the worker's own folder, here and below. The script finds it by looking up from this one."""
    return private / "python"


def write_sitecustomize(private: Path) -> None:
    folder = sitecustomize_folder(private)
    folder.mkdir(exist_ok=True)
    shutil.copyfile(Path(__file__).with_name("sitecustomize.py.in"), folder / "sitecustomize.py")


def keeping_sitecustomize(command: str, private: Path) -> str:
    """A command that sets its own PYTHONPATH would lose the redirection of editable installs."""
    return _PYTHONPATH_ASSIGNMENT.sub(rf"\g<0>{sitecustomize_folder(private)}:", command)


def variables_for(
    surroundings: Surroundings, paths: PathMap, worktree: Path, private: Path, temporary: Path
) -> dict[str, str]:
    supplies = surroundings.supplies
    variables = {name: paths.translate(value) for name, value in surroundings.variables.items()}
    # A cache that is shared by path would serve one state's code to another.
    variables.pop("PYTHONPYCACHEPREFIX", None)
    variables.pop("OLDPWD", None)

    python_path = str(sitecustomize_folder(private))
    if variables.get("PYTHONPATH"):
        python_path += os.pathsep + variables["PYTHONPATH"]
    variables["PYTHONPATH"] = python_path
    if any(is_python_environment(f"{supplies.root}/{path}") for path in supplies.copied + supplies.linked):
        variables["UV_NO_SYNC"] = "1"  # `uv run` would rebuild the project for every run.

    return variables | {
        "CULPRIT_LIVE_ROOT": supplies.root,
        "CULPRIT_WORKTREE": str(worktree),
        "CULPRIT_BEGAN": str(surroundings.began),
        "TMPDIR": str(temporary),
        "GIT_CEILING_DIRECTORIES": str(private),
        "POETRY_VIRTUALENVS_PATH": str(private / "poetry"),
        OFF_SWITCH: "1",
    }
