"""A worker's own folder for global installs, and the variables that send package managers there."""

import os
import shutil
import sys
from pathlib import Path

from culprit_mcp.running.environment.surroundings import Surroundings
from culprit_mcp.running.environment.variables import sitecustomize_folder
from culprit_mcp.running.installs import layers, npm
from culprit_mcp.running.installs.tool_settings import config_home, go_settings, maven_repository
from culprit_mcp.running.isolation.copier import Copier
from culprit_mcp.running.isolation.path_map import PathMap
from culprit_mcp.running.supplies.kinds import site_packages
from culprit_mcp.workspace.scratch import remove

_SHIM = Path(__file__).with_name("shim.py")
_SHIMMED = ("uv", "uvx", "pnpm", "yarn", "gem")
# Variables that need only name a place within the folder. "bin" is on PATH.
_PLACES = {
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


class PrivateInstalls:
    """What a worker's runs install globally. All of it lies in `folder`, which is made afresh once a run changes it."""

    def __init__(self, surroundings: Surroundings, private: Path) -> None:
        self.folder = private / "installs"
        self._sitecustomize = sitecustomize_folder(private)
        self._surroundings = surroundings
        self._user = surroundings.variables  # As the user has them, with live paths.

        self._home = self._user.get("HOME", "")
        self._go = go_settings(self._user)
        self._gopath = self._go.get("GOPATH", "").partition(os.pathsep)[0] or f"{self._home}/go"
        self._cargo_home = self._user.get("CARGO_HOME") or f"{self._home}/.cargo"
        self._cargo_root = self._user.get("CARGO_INSTALL_ROOT") or self._cargo_home
        self._npm_prefix = npm.chosen_prefix(self._user) or npm.default_prefix(self._user)

        # From each live folder to its layer.
        go_programs = self._go.get("GOBIN") or f"{self._gopath}/bin"
        self._program_layers = {
            go_programs: self.folder / "go/bin",
            f"{self._cargo_root}/bin": self.folder / "cargo/bin",
        }
        environments = sorted(set(surroundings.layered_environments.values()))
        self._environment_layers = {live: self.folder / f"env{index}" for index, live in enumerate(environments)}
        self.stand_ins = self._stand_ins()

    def variables(self, paths: PathMap) -> dict[str, str]:
        folder = self.folder
        user = self._user
        variables = {name: str(folder / place) for name, place in _PLACES.items()}
        variables |= {
            "PATH": self._path(paths),
            # For shim.py.
            "CULPRIT_USERS_UV_TOOL_DIR": user.get("UV_TOOL_DIR", ""),
            "CULPRIT_USERS_UV_LINK_MODE": user.get("UV_LINK_MODE", ""),
            # sitecustomize.py lifts this. Where that is not loaded, pip must not touch a global Python.
            "PIP_REQUIRE_VIRTUALENV": "1",
            "PYTHONNOUSERSITE": "",
            # Both would make hard links to their caches, and so to the user's own dependencies.
            "UV_LINK_MODE": "clone" if sys.platform == "darwin" else "copy",
            "pnpm_config_package_import_method": "clone-or-copy",
            # A path that ends in a colon is followed by the default ones.
            "GEM_PATH": f"{folder}:{user.get('GEM_PATH', '')}",
            "GOMODCACHE": self._go.get("GOMODCACHE") or f"{self._gopath}/pkg/mod",
            "npm_config_globalconfig": str(folder / "npm/npmrc"),
        }
        if "node_modules" in map(os.path.basename, self._surroundings.supplies.copied):
            # `pnpm run` would take the copy for outdated, and install in every run.
            variables["pnpm_config_verify_deps_before_run"] = "false"
        if self._go.get("GOBIN"):  # Otherwise it stays unset, which cross-compiling requires.
            variables["GOBIN"] = str(folder / "go/bin")
        if npm.chosen_prefix(user):  # Otherwise the npmrc is enough, and nvm refuses to work with this set.
            variables["npm_config_prefix"] = variables["NPM_CONFIG_PREFIX"] = str(folder / "npm")
        users_maven = maven_repository(user)
        if users_maven and " " not in f"{users_maven}{folder}":  # MAVEN_OPTS has no quoting.
            options = f"-Dmaven.repo.local={folder}/maven -Dmaven.repo.local.tail={users_maven}"
            variables["MAVEN_OPTS"] = f"{user.get('MAVEN_OPTS', '')} {options}".strip()
        return variables

    def make_afresh(self, copier: Copier) -> None:
        remove(self.folder)
        for name in ("bin", "shims", "npm/bin", "npm/lib/node_modules"):
            (self.folder / name).mkdir(parents=True)
        self._lay_over_python(copier)
        self._lay_over_go_and_cargo(copier)
        npm.lay_over_prefix(self._user, self._npm_prefix, self.folder / "npm", copier.paths)
        npm.link_packages(f"{config_home(self._user)}/yarn/link", self.folder / "yarn/link", copier.paths)
        self._write_shims(copier.paths)

    def _stand_ins(self) -> dict[str, str]:
        stand_ins = {}
        # A folder of programs that the user chose may hold much else, so paths into it stay as they are.
        usual = (f"{self._gopath}/bin", f"{self._cargo_home}/bin")
        for live, layer in self._program_layers.items():
            if self._home and live in usual:
                stand_ins[live] = str(layer)
        spellings = self._surroundings.layered_environments | {live: live for live in self._environment_layers}
        for spelling, live in spellings.items():
            layer = self._environment_layers[live]
            stand_ins[spelling] = str(layer)
            packages = site_packages(spelling)
            if packages:
                stand_ins[str(packages[0])] = str(layer / layers.BELOW)
        return stand_ins

    def _path(self, paths: PathMap) -> str:
        """Each folder of programs comes just before the one that it stands in for."""
        path = paths.translate(self._user.get("PATH", os.defpath)).split(os.pathsep)
        program_layers = self._program_layers | {f"{self._npm_prefix}/bin": self.folder / "npm/bin"}
        for live, layer in program_layers.items():
            if str(layer) in path:
                continue
            if live in path:
                path.insert(path.index(live), str(layer))
            else:
                path.append(str(layer))
        return os.pathsep.join([str(self.folder / "shims"), str(self.folder / "bin"), *path])

    def _lay_over_python(self, copier: Copier) -> None:
        (self.folder / "lib64").symlink_to("lib")
        for live, layer in self._environment_layers.items():
            layers.lay_over_environment(live, layer, copier)
        layers.lay_over_user_packages(self._user, self.folder)
        layers.put_first_on_sys_path(self._sitecustomize, self._environment_layers.values(), self.folder)

    def _lay_over_go_and_cargo(self, copier: Copier) -> None:
        for live, layer in self._program_layers.items():
            layers.lay_over_programs(live, layer)
        for name in (".crates.toml", ".crates2.json"):  # So that `cargo install` knows what is installed.
            copier.copy(f"{self._cargo_root}/{name}", f"{self.folder}/cargo/{name}")
        for name in ("pkg", "src"):
            if os.path.isdir(f"{self._gopath}/{name}"):
                (self.folder / "go" / name).symlink_to(f"{self._gopath}/{name}")

    def _write_shims(self, paths: PathMap) -> None:
        shims = self.folder / "shims"
        linked = self._surroundings.linked_programs
        for name, real in linked.items():
            (shims / name).symlink_to(paths.translate(real))
        for name in _SHIMMED:
            if name not in linked and shutil.which(name, path=self._user.get("PATH")):
                layers.write_launcher(shims / name, sys.executable, "-I", "-S", str(_SHIM), str(self.folder), name)
