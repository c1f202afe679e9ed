"""Gives each package manager a place of the worker's own for what it installs globally. Download caches stay shared."""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from culprit_mcp.running.environment import Surroundings
from culprit_mcp.running.layers import (
    BELOW,
    entries_of,
    lay_over_environment,
    lay_over_programs,
    lay_over_user_packages,
    load_first,
    site_packages,
    write_launcher,
)
from culprit_mcp.running.mirror import Mirror
from culprit_mcp.running.relocation import Relocation
from culprit_mcp.workspace.scratch import remove

_SHIMMED = ("uv", "uvx", "pnpm", "yarn", "gem")
# Variables that need only name a folder. "bin" is on PATH.
_FOLDERS = {
    "PYTHONUSERBASE": ".",
    "UV_TOOL_DIR": "uv",
    "UV_TOOL_BIN_DIR": "bin",
    "UV_PYTHON_BIN_DIR": "bin",
    "PIPX_HOME": "pipx",
    "PIPX_BIN_DIR": "bin",
    "PIPX_MAN_DIR": "share/man",
    "BUN_INSTALL_GLOBAL_DIR": "bun",
    "BUN_INSTALL_BIN": "bin",
    "DENO_INSTALL_ROOT": ".",
    "pnpm_config_global_dir": "pnpm",
    "pnpm_config_global_bin_dir": "bin",
    "CARGO_INSTALL_ROOT": "cargo",
    "GOPATH": "go",
}


class Installs:
    """All of it lies in `folder`, which is made afresh once a run has changed it."""

    def __init__(self, surroundings: Surroundings, folder: Path) -> None:
        self.folder, self._surroundings, self._user = folder, surroundings, surroundings.variables
        self._home = home = self._user.get("HOME", "")
        self._go = _go_settings(self._user)
        self._gopath = self._go.get("GOPATH", "").partition(os.pathsep)[0] or f"{home}/go"
        cargo_home = self._user.get("CARGO_HOME") or f"{home}/.cargo"
        self._cargo = self._user.get("CARGO_INSTALL_ROOT") or cargo_home
        self._npm_prefix = self._chosen_npm_prefix() or self._default_npm_prefix()
        self._programs = {
            self._go.get("GOBIN") or f"{self._gopath}/bin": folder / "go/bin",
            f"{self._cargo}/bin": folder / "cargo/bin",
        }
        self._layers = {
            live: folder / f"env{index}" for index, live in enumerate(sorted({*surroundings.layered.values()}))
        }
        # A folder of programs that the user chose may hold much else, so paths into it stay as they are.
        usual = (f"{self._gopath}/bin", f"{cargo_home}/bin")
        self.places = {live: str(layer) for live, layer in self._programs.items() if home and live in usual}
        for spelling, live in [*surroundings.layered.items(), *((live, live) for live in self._layers)]:
            self.places[spelling] = str(self._layers[live])
            for packages in site_packages(spelling)[:1]:
                self.places[str(packages)] = str(self._layers[live] / BELOW)

    def variables(self, relocation: Relocation) -> dict[str, str]:
        folder, user = self.folder, self._user
        variables = {name: str(folder / place) for name, place in _FOLDERS.items()}
        variables |= {
            "PATH": self._path(relocation),
            "CULPRIT_USERS_UV_TOOL_DIR": user.get("UV_TOOL_DIR", ""),  # For shim.py, as is the next.
            "CULPRIT_USERS_UV_LINK_MODE": user.get("UV_LINK_MODE", ""),
            # sitecustomize.py lifts this. Without that, pip must not touch a global Python.
            "PIP_REQUIRE_VIRTUALENV": "1",
            "PYTHONNOUSERSITE": "",
            # Both would share inodes with their caches, and so with the user's own dependencies.
            "UV_LINK_MODE": "clone" if sys.platform == "darwin" else "copy",
            "pnpm_config_package_import_method": "clone-or-copy",
            # A path that ends in a colon is followed by the default ones.
            "GEM_PATH": f"{folder}:{user.get('GEM_PATH', '')}",
            "GOMODCACHE": self._go.get("GOMODCACHE") or f"{self._gopath}/pkg/mod",
            "npm_config_globalconfig": str(folder / "npm/npmrc"),
        }
        if self._go.get("GOBIN"):  # Otherwise it stays unset, which cross-compiling requires.
            variables["GOBIN"] = str(folder / "go/bin")
        if self._chosen_npm_prefix():  # Otherwise the file above is enough, and nvm refuses to work with this set.
            variables |= dict.fromkeys(("npm_config_prefix", "NPM_CONFIG_PREFIX"), str(folder / "npm"))
        if shared := self._maven_repository():
            chain = f"-Dmaven.repo.local={folder}/maven -Dmaven.repo.local.tail={shared}"
            variables["MAVEN_OPTS"] = f"{user.get('MAVEN_OPTS', '')} {chain}".strip()
        return variables

    def make(self, mirror: Mirror) -> None:
        folder = self.folder
        remove(folder)
        for name in ("bin", "shims", "npm/bin", "npm/lib/node_modules"):
            (folder / name).mkdir(parents=True)
        (folder / "lib64").symlink_to("lib")
        for live, layer in self._layers.items():
            lay_over_environment(live, layer, mirror)
        lay_over_user_packages(self._user, folder)
        load_first(folder.with_name("python"), self._layers.values(), folder)
        for live, layer in self._programs.items():
            lay_over_programs(live, layer)
        for name in (".crates.toml", ".crates2.json"):  # So that `cargo install` knows what is installed.
            mirror.copy(f"{self._cargo}/{name}", f"{folder}/cargo/{name}")
        for name in ("pkg", "src"):
            if os.path.isdir(f"{self._gopath}/{name}"):
                (folder / "go" / name).symlink_to(f"{self._gopath}/{name}")
        self._lay_over_npm(mirror.relocation)
        config = self._user.get("XDG_CONFIG_HOME") or f"{self._home}/.config"
        _link_packages(f"{config}/yarn/link", folder / "yarn/link", mirror.relocation)
        for name, real in self._surroundings.linked_programs.items():
            (folder / "shims" / name).symlink_to(mirror.relocation.text(real))
        for name in _SHIMMED:
            if name not in self._surroundings.linked_programs and shutil.which(name, path=self._user.get("PATH")):
                shim = str(Path(__file__).with_name("shim.py"))
                write_launcher(folder / "shims" / name, sys.executable, "-I", "-S", shim, str(folder), name)

    def _path(self, relocation: Relocation) -> str:
        """Each folder of programs comes just before the one that it stands in for."""
        path = relocation.text(self._user.get("PATH", os.defpath)).split(os.pathsep)
        for live, own in {**self._programs, f"{self._npm_prefix}/bin": self.folder / "npm/bin"}.items():
            if str(own) not in path:
                path.insert(path.index(live) if live in path else len(path), str(own))
        return os.pathsep.join([str(self.folder / "shims"), str(self.folder / "bin"), *path])

    def _lay_over_npm(self, relocation: Relocation) -> None:
        """npm replaces a link to a package, and leaves the package alone."""
        live, layer = self._npm_prefix, self.folder / "npm"
        settings = _text(self._npm_variable("globalconfig") or f"{live}/etc/npmrc")
        (layer / "npmrc").write_bytes(os.fsencode(f"{settings}\nprefix={layer}\n"))
        _link_packages(f"{live}/lib/node_modules", layer / "lib/node_modules", relocation)
        for program in entries_of(f"{live}/bin"):
            if program.is_symlink() and (written := os.readlink(program)).startswith("../lib/node_modules/"):
                (layer / "bin" / program.name).symlink_to(written)

    def _npm_variable(self, setting: str) -> str | None:
        return next((value for name, value in self._user.items() if name.lower() == f"npm_config_{setting}"), None)

    def _chosen_npm_prefix(self) -> str | None:
        settings = _text(self._npm_variable("userconfig") or f"{self._home}/.npmrc")
        written = re.findall(r"""(?m)^\s*prefix\s*=\s*["']?(.*?)["']?\s*$""", settings)
        chosen = self._npm_variable("prefix") or (written[-1] if written else None)
        return re.sub(r"^(?:~|\$\{HOME\})", lambda _: self._home, chosen) if chosen else None

    def _default_npm_prefix(self) -> str:
        """npm is a global package itself, except in Debian. Asking it would take longer than many a run."""
        npm = os.path.realpath(shutil.which("npm", path=self._user.get("PATH")) or "/")
        prefix, found, _ = npm.partition("/lib/node_modules/npm/")
        return prefix if found else "/usr/local"

    def _maven_repository(self) -> str | None:
        """The user's, if this Maven can read from one repository while it writes to another, as 3.9 and later can."""
        program = Path(shutil.which("mvn", path=self._user.get("PATH")) or "/bin/mvn").resolve()
        cores = [*program.parents[1].glob("lib/maven-core-*.jar"), *program.parents[1].glob("libexec/lib/maven-core-*")]
        if not any(re.match(r"maven-core-(?:3\.(?:9|\d\d)|[4-9])", core.name) for core in cores):
            return None
        settings = re.sub(r"(?s)<!--.*?-->", "", _text(f"{self._home}/.m2/settings.xml"))
        chosen = re.findall(r"-Dmaven\.repo\.local=(\S+)", self._user.get("MAVEN_OPTS", ""))
        chosen += re.findall(r"<localRepository>\s*(.*?)\s*<", settings)
        shared = chosen[0].replace("${user.home}", self._home) if chosen else f"{self._home}/.m2/repository"
        return None if " " in f"{shared}{self.folder}" else shared  # MAVEN_OPTS has no quoting.


def _link_packages(live: str, layer: Path, relocation: Relocation) -> None:
    """One that was linked from the project leads to the copy."""
    layer.mkdir(parents=True, exist_ok=True)
    for package in entries_of(live):
        if package.name.startswith("@"):
            _link_packages(package.path, layer / package.name, relocation)
        elif not package.name.startswith("."):
            (layer / package.name).symlink_to(relocation.text(os.path.realpath(package)))


def _go_settings(variables: Mapping[str, str]) -> dict[str, str]:
    """What `go env -w` wrote, and over that the environment."""
    home = variables.get("HOME", "")
    config = variables.get("XDG_CONFIG_HOME") or f"{home}/.config"
    folder = f"{home}/Library/Application Support" if sys.platform == "darwin" else config
    written = re.findall(r"(?m)^(\w+)=(.*)$", _text(variables.get("GOENV") or f"{folder}/go/env"))
    return dict(written) | {name: value for name, value in variables.items() if value}


def _text(path: str) -> str:
    with suppress(OSError):
        return os.fsdecode(Path(path).read_bytes())
    return ""
