"""Keeps Cargo's build output in the copy. In a shared folder, Cargo would take a state's build for the user's own."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from culprit_mcp.running.supplies.kinds import CARGO_MARKER

CONFIG_FILES = (".cargo/config.toml", ".cargo/config")
# The settings that name a folder for output, each with the variables that overrule it. The first of those wins.
_VARIABLES = {
    "target-dir": ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"),
    "build-dir": ("CARGO_BUILD_BUILD_DIR",),
}


def shared_targets(root: str, variables: Mapping[str, str], named: Iterable[str]) -> set[str]:
    """Output folders outside the project: those that the settings give, and those of `named` where Cargo has built."""
    configs = [Path(root, name) for name in CONFIG_FILES]
    places = set(_configured("target-dir", variables, configs, Path(root)))
    places |= {path for path in named if os.path.exists(f"{path}/{CARGO_MARKER}")}
    return {place for place in places if not Path(place).is_relative_to(root) and not Path(root).is_relative_to(place)}


def default_target(root: Path, folder: str) -> Path:
    """Where Cargo would build with no settings: beside the workspace's manifest, which is the outermost."""
    for place in (*reversed(Path(folder).parents), Path(folder)):
        if (root / place / "Cargo.toml").exists():
            return root / place / "target"
    return root / "target"


def overruling_variables(
    root: Path, folder: str, variables: Mapping[str, str], recorded_configs: Iterable[str]
) -> dict[str, str]:
    """A variable for each setting that would lead a run in `folder` out of the copy at `root`."""
    start = root / folder
    configs = [place / name for place in (start, *start.parents) for name in CONFIG_FILES]
    configs += [root / path for path in recorded_configs]
    overruling = {}
    for setting, names in _VARIABLES.items():
        places = _configured(setting, variables, configs, start)
        if any(not Path(place).is_relative_to(root) for place in places):
            overruling[names[0]] = str(default_target(root, folder))
    return overruling


def _configured(setting: str, variables: Mapping[str, str], configs: list[Path], start: Path) -> list[str]:
    """The folder that a variable gives the setting, or else each that a config file gives it."""
    for name in _VARIABLES[setting]:
        if variables.get(name):
            return [_resolved(variables[name], start)]
    home = Path(variables.get("CARGO_HOME") or f"{variables.get('HOME', '')}/.cargo")
    places = []
    for config in [*configs, home / "config.toml", home / "config"]:
        try:
            written = tomllib.loads(config.read_text())["build"][setting]
        except (OSError, ValueError, KeyError, TypeError):
            continue
        places.append(_resolved(str(written), config.parents[1]))
    return places


def _resolved(value: str, start: Path) -> str:
    """Cargo's two templates are filled in only so far as to tell whether the path leaves the copy."""
    return os.path.normpath(start / value.replace("{cargo-cache-home}", "/cargo").replace("{workspace-root}", "."))
