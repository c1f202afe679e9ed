"""Cargo's folders for build output, which projects may share. It would take a state's build for the user's own."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

CONFIG_FILES = (".cargo/config.toml", ".cargo/config")
_SETTINGS = {
    "target-dir": ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"),
    "build-dir": ("CARGO_BUILD_BUILD_DIR",),
}


def shared_targets(root: str, variables: Mapping[str, str], named: Iterable[str]) -> set[str]:
    """Those outside the project that the settings give, and those of `named` in which Cargo has built."""
    configs = [Path(root, name) for name in CONFIG_FILES]
    places = {*_configured("target-dir", variables, configs, Path(root))}
    places |= {path for path in named if os.path.exists(f"{path}/.rustc_info.json")}
    return {place for place in places if not (Path(place).is_relative_to(root) or Path(root).is_relative_to(place))}


def own_target(root: Path, folder: str) -> Path:
    """Where Cargo would build with no settings: beside the workspace's manifest, which is the outermost."""
    places = [root / place for place in (*reversed(Path(folder).parents), Path(folder))]
    return next((place for place in places if (place / "Cargo.toml").exists()), root) / "target"


def own_folders(root: Path, folder: str, variables: Mapping[str, str], recorded: Iterable[str]) -> dict[str, str]:
    """Variables that overrule each setting which leads out of the copy at `root`. `recorded` are its config files."""
    above = [root / folder, *(root / folder).parents]
    configs = [*(place / name for place in above for name in CONFIG_FILES), *(root / path for path in recorded)]
    overruled = {}
    for setting, names in _SETTINGS.items():
        if not all(
            Path(place).is_relative_to(root) for place in _configured(setting, variables, configs, root / folder)
        ):
            overruled[names[0]] = str(own_target(root, folder))
    return overruled


def _configured(setting: str, variables: Mapping[str, str], configs: list[Path], folder: Path) -> Iterator[str]:
    if value := next(filter(None, map(variables.get, _SETTINGS[setting])), None):
        yield _resolved(value, folder)
        return
    home = Path(variables.get("CARGO_HOME") or f"{variables.get('HOME', '')}/.cargo")
    for config in [*configs, home / "config.toml", home / "config"]:
        try:
            written = tomllib.loads(config.read_text())["build"][setting]
        except (OSError, ValueError, KeyError, TypeError):
            continue
        yield _resolved(str(written), config.parents[1])


def _resolved(value: str, start: Path) -> str:
    return os.path.normpath(start / value.replace("{cargo-cache-home}", "/cargo").replace("{workspace-root}", "."))
