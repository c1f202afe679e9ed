"""Finds the command that makes a generated file or a build folder, to be offered as a search's set-up."""

import json
import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.running.supplies.generated import package_of
from culprit_mcp.running.supplies.survey import UnrecordedPaths
from culprit_mcp.workspace.workspace import Workspace
from shadow.redact import MASK
from shadow.shell.unwrapping import build_part
from shadow.sightings import Sighting, sightings

_CLOCK_SLACK = 0.05  # Seconds. File times lag the clock by a tick.
_MAX_PATHS = 20
_MANAGER_BY_LOCK_FILE = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun"}
_BUILD_SCRIPTS = ("build", "generate", "codegen", "compile")


class _Build(NamedTuple):
    """A command, and the folder in which it runs."""

    folder: str
    command: str

    def typed_in(self, folder: str) -> str:
        """In brackets if it changes folder, so that a command after it does not."""
        if folder != self.folder:
            return f"(cd {shlex.quote(os.path.relpath(self.folder, folder))} && {self.command})"
        return f"({self.command})" if self.command.startswith("cd ") else self.command


def setup_that_makes(paths: list[str], workspace: Workspace, plan: SearchPlan, survey: UnrecordedPaths) -> str | None:
    """The search's own set-up, if any, and then a build for each path. None if that adds nothing."""
    seen = [call for call in sightings(workspace.store.timeline) if MASK not in call.check]
    builds = []
    for path in sorted(paths[:_MAX_PATHS], key=survey.written):
        build = _agents_build(seen, survey.written(path)) or _usual_build(workspace.root, path)
        if build and build not in builds:
            builds.append(build)
    commands = [build.typed_in(plan.folder) for build in builds]
    earlier = [plan.request.setup] if plan.request.setup else []
    new = [command for command in commands if not any(command in setup for setup in earlier)]
    return " && ".join([*earlier, *new]) if new else None


def _agents_build(seen: list[Sighting], written: float) -> _Build | None:
    """The agent's own command during which the path was written, or else its latest build."""
    writers = [call for call in seen if call.began - _CLOCK_SLACK <= written <= call.ended]
    builders = [call for call in seen if build_part(call.check)]
    for call in writers + builders:
        if part := build_part(call.check):
            return _Build(call.folder, part)
        if call.check and call.passed is not False:  # Of a call that failed, only a part that builds is of use.
            return _Build(call.folder, call.check)
    return None


def _usual_build(root: str, path: str) -> _Build | None:
    package = package_of(root, path)
    folder = Path(root, package)
    command = _python_build(root, folder, path) or _node_build(root, folder) or _native_build(root, folder, path)
    return _Build(package, command) if command else None


def _python_build(root: str, folder: Path, path: str) -> str | None:
    has_setup_py = (folder / "setup.py").exists()
    if path.endswith((".so", ".pyd")) and has_setup_py and "site-packages" not in path:
        return "python setup.py build_ext --inplace"
    if path.endswith((".so", ".pyd", ".py")) and (has_setup_py or (folder / "pyproject.toml").exists()):
        return "uv pip install -e ." if Path(root, "uv.lock").exists() else "python -m pip install -e ."
    return None


def _node_build(root: str, folder: Path) -> str | None:
    managers = [manager for lock, manager in _MANAGER_BY_LOCK_FILE.items() if Path(root, lock).exists()]
    with suppress(OSError, ValueError, KeyError, TypeError):
        scripts = json.loads((folder / "package.json").read_bytes())["scripts"]
        for script in _BUILD_SCRIPTS:
            if script in scripts:
                return f"{managers[0] if managers else 'npm'} run {script}"
    return None


def _native_build(root: str, folder: Path, path: str) -> str | None:
    if (folder / "Cargo.toml").exists():
        return "cargo build --release" if Path(root, path, "release").is_dir() else "cargo build"
    return "make" if (folder / "Makefile").exists() else None
