"""Thin stand-ins for the user's Python environments and folders of programs.

Everything below stays usable, and whatever is installed lands in the layer. The cost does not grow with the size of
what is installed below.
"""

import os
import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from culprit_mcp.running.mirror import Mirror

BELOW = "below"  # In an environment's layer, a link to the packages that it lies over.
_COPIED_UP_TO = 256 << 10
_USER_FOLDERS = ("python", *(f"python3.{minor}" for minor in range(8, 18)))


def site_packages(environment: str) -> list[Path]:
    return sorted(Path(environment).glob("lib/*/site-packages"))


def lay_over_environment(live: str, layer: Path, mirror: Mirror) -> None:
    """A virtual environment with the scripts and the settings of `live`, which imports from `live` last."""
    (layer / "bin").mkdir(parents=True)
    for name in ("pyvenv.cfg", "pip.conf", "etc", "share", "include"):
        mirror.copy(f"{live}/{name}", f"{layer}/{name}")
    for program in entries_of(f"{live}/bin"):
        is_large = program.is_file(follow_symlinks=False) and program.stat().st_size > _COPIED_UP_TO
        if is_large and not program.name.startswith(("python", "pypy")):
            write_launcher(layer / "bin" / program.name, program.path)
        else:
            mirror.copy(program.path, f"{layer}/bin/{program.name}")
    for packages in site_packages(live):
        _import_last(packages, layer / packages.relative_to(live))
    for packages in site_packages(live)[:1]:
        (layer / BELOW).symlink_to(packages)
    (layer / "lib64").symlink_to("lib")
    for entry in [*entries_of(live), *entries_of(f"{live}/lib")]:  # Some packages look for libraries there.
        if entry.name.startswith("."):  # uv writes its lock there.
            continue
        with suppress(FileExistsError, FileNotFoundError):
            (layer / os.path.relpath(entry, live)).symlink_to(entry)


def lay_over_user_packages(variables: dict[str, str], layer: Path) -> None:
    """`layer` becomes PYTHONUSERBASE, into which pip installs for any Python that is no virtual environment."""
    if variables.get("PYTHONNOUSERSITE"):
        return
    home = variables.get("HOME", "")
    bases = [Path(variables.get("PYTHONUSERBASE") or f"{home}/.local")]
    if sys.platform == "darwin" and "PYTHONUSERBASE" not in variables:
        # Framework builds have a base for each version, and one name for the packages in it.
        bases += Path(home, "Library/Python").glob("*")
    for base in bases:
        for packages in site_packages(str(base)):
            _import_last(packages, layer / packages.relative_to(base))


def load_first(folder: Path, layers: Iterable[Path], user_layer: Path) -> None:
    """Have Python find sitecustomize.py in `folder`, even after a script has set a PYTHONPATH of its own."""
    line = f"import sys; {str(folder)!a} in sys.path or sys.path.insert(0, {str(folder)!a})\n"
    users = [user_layer / "lib" / name / "site-packages" for name in _USER_FOLDERS]
    for packages in [*users, *(packages for layer in layers for packages in site_packages(str(layer)))]:
        packages.mkdir(parents=True, exist_ok=True)
        (packages / "culprit.pth").write_text(line)


def lay_over_programs(live: str, layer: Path) -> None:
    layer.mkdir(parents=True, exist_ok=True)
    for program in entries_of(live):
        if os.path.isfile(program.path) and os.access(program.path, os.X_OK):
            write_launcher(layer / program.name, program.path)


def write_launcher(path: Path, *command: str) -> None:
    """A link would do too, but `cp` writes through one."""
    path.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'))
    path.chmod(0o755)


def _import_last(below: Path, packages: Path) -> None:
    path = str(below)
    load = f"site.addsitedir({path!a})"  # This reads the .pth files there too.
    if below.parent.name == "python":  # A framework build's, which is for the version that its base is named after.
        lines = f"import site, sys; '%d.%d' % sys.version_info[:2] == {below.parents[2].name!a} and {load}\n"
    elif path.isascii():  # The plain path is for type checkers, which run no code.
        lines = f"{path}\nimport site; {load}\n"
    else:
        lines = f"import site; {load}\n"
    packages.mkdir(parents=True, exist_ok=True)
    with (packages / "~below.pth").open("a") as file:  # Such files are read in the order of their names.
        file.write(lines)


def entries_of(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []
