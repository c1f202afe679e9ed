"""Finds the command that makes a generated file or a build folder, to be offered as a search's set-up."""

import json
import os
import shlex
from contextlib import suppress
from pathlib import Path

from culprit_mcp.operations.workbench import Workbench
from culprit_mcp.running.generated import package_of
from shadow.redact import MASK
from shadow.shell.unwrapping import build_part
from shadow.sightings import Sighting, sightings

_CLOCK_SLACK = 0.05  # Seconds. File times lag the clock by a tick.
_MAX_PATHS = 20
_BY_LOCK_FILE = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun"}
_SCRIPTS = ("build", "generate", "codegen", "compile")


def setup_that_makes(workbench: Workbench, paths: list[str]) -> str | None:
    """The agent's own command during which each path was written; or its latest build; or the project's usual one."""
    root, folder = workbench.workspace.root, workbench.plan.folder
    seen = [call for call in sightings(workbench.workspace.store.timeline) if MASK not in call.check]
    steps: list[tuple[str, str]] = []
    for path in sorted(paths[:_MAX_PATHS], key=workbench.survey.written):
        written = workbench.survey.written(path)
        writers = [call for call in seen if call.began - _CLOCK_SLACK <= written <= call.ended]
        builders = [call for call in seen if build_part(call.check)]
        step = next(filter(None, map(_step_of, writers + builders)), None) or _usual_step(root, path)
        if step and step not in steps:
            steps.append(step)
    commands = [_from(folder, *step) for step in steps]
    earlier = [workbench.request.setup] if workbench.request.setup else []
    new = [command for command in commands if not any(command in setup for setup in earlier)]
    return " && ".join([*earlier, *new]) if new else None


def _step_of(call: Sighting) -> tuple[str, str] | None:
    """Where it ran, and the part of it that builds. A call that failed is of use only for such a part."""
    command = build_part(call.check) or (call.check if call.passed is not False else None)
    return (call.folder, command) if command else None


def _usual_step(root: str, path: str) -> tuple[str, str] | None:
    package = package_of(root, path)
    folder = Path(root, package)
    is_python = path.endswith((".so", ".pyd", ".py"))
    if is_python and (folder / "setup.py").exists() and "site-packages" not in path and not path.endswith(".py"):
        return package, "python setup.py build_ext --inplace"
    if is_python and ((folder / "pyproject.toml").exists() or (folder / "setup.py").exists()):
        return package, "uv pip install -e ." if Path(root, "uv.lock").exists() else "python -m pip install -e ."
    with suppress(OSError, ValueError, KeyError, TypeError, StopIteration):
        scripts = json.loads((folder / "package.json").read_bytes())["scripts"]
        manager = next((name for lock, name in _BY_LOCK_FILE.items() if Path(root, lock).exists()), "npm")
        return package, f"{manager} run {next(name for name in _SCRIPTS if name in scripts)}"
    if (folder / "Cargo.toml").exists():
        return package, "cargo build --release" if Path(root, path, "release").is_dir() else "cargo build"
    return (package, "make") if (folder / "Makefile").exists() else None


def _from(folder: str, place: str, command: str) -> str:
    """`command`, which runs in `place`, as it must be written in `folder`."""
    if place != folder:
        return f"(cd {shlex.quote(os.path.relpath(place, folder))} && {command})"
    return f"({command})" if command.startswith("cd ") else command
