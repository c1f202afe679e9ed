"""A layer over npm's prefix, the folder that holds its global packages and their programs."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from culprit_mcp.running.installs.tool_settings import read_settings
from culprit_mcp.running.isolation.path_map import PathMap
from culprit_mcp.running.supplies.scanning import entries_of

_PREFIX_SETTING = re.compile(r"""(?m)^\s*prefix\s*=\s*["']?(.*?)["']?\s*$""")


def chosen_prefix(variables: Mapping[str, str]) -> str | None:
    """The one that the user has set, by a variable or in their npmrc."""
    home = variables.get("HOME", "")
    prefix = _setting(variables, "prefix")
    if not prefix:
        written = _PREFIX_SETTING.findall(read_settings(_setting(variables, "userconfig") or f"{home}/.npmrc"))
        if written:
            prefix = written[-1]
    if not prefix:
        return None
    return re.sub(r"^(?:~|\$\{HOME\})", lambda _: home, prefix)


def default_prefix(variables: Mapping[str, str]) -> str:
    """npm is a global package itself, so its own path tells. Debian's is not, and uses /usr/local."""
    program = shutil.which("npm", path=variables.get("PATH"))
    if program:
        prefix, found, _ = os.path.realpath(program).partition("/lib/node_modules/npm/")
        if found:
            return prefix
    return "/usr/local"


def lay_over_prefix(variables: Mapping[str, str], live: str, layer: Path, paths: PathMap) -> None:
    """Links are safe here: npm replaces a link to a package, and leaves the package alone."""
    settings = read_settings(_setting(variables, "globalconfig") or f"{live}/etc/npmrc")
    (layer / "npmrc").write_bytes(os.fsencode(f"{settings}\nprefix={layer}\n"))
    link_packages(f"{live}/lib/node_modules", layer / "lib/node_modules", paths)
    for program in entries_of(f"{live}/bin"):
        if program.is_symlink():
            target = os.readlink(program)
            if target.startswith("../lib/node_modules/"):
                (layer / "bin" / program.name).symlink_to(target)


def link_packages(live: str, layer: Path, paths: PathMap) -> None:
    """Link to each package in the folder `live`. One that was linked there from the project leads to the copy."""
    layer.mkdir(parents=True, exist_ok=True)
    for package in entries_of(live):
        if package.name.startswith("@"):  # A scope, which holds packages.
            link_packages(package.path, layer / package.name, paths)
        elif not package.name.startswith("."):
            (layer / package.name).symlink_to(paths.translate(os.path.realpath(package)))


def _setting(variables: Mapping[str, str], setting: str) -> str | None:
    """npm reads its variables in either case."""
    for name, value in variables.items():
        if name.lower() == f"npm_config_{setting}":
            return value
    return None
