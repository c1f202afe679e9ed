"""Layers: thin stand-ins for the user's Python environments and folders of programs.

Everything below a layer stays usable, and whatever is installed lands in the layer. The cost does not grow with the
size of what is installed below.
"""

import os
import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from culprit_mcp.running.isolation.copier import Copier
from culprit_mcp.running.supplies.kinds import site_packages
from culprit_mcp.running.supplies.scanning import entries_of

BELOW = "below"  # In an environment's layer, a link to the packages that it lies over.
_LARGEST_SCRIPT = 256 << 10  # Bytes. A larger program is most likely a binary, which names no interpreter.
# It is not known which Python a run will start, so the user folder is prepared for each of these.
_PYTHON_NAMES = ("python", *(f"python3.{minor}" for minor in range(8, 18)))


def lay_over_environment(live: str, layer: Path, copier: Copier) -> None:
    """Make a virtual environment with the scripts and the settings of `live`, which imports from `live` last."""
    (layer / "bin").mkdir(parents=True)
    for name in ("pyvenv.cfg", "pip.conf", "etc", "share", "include"):
        copier.copy(f"{live}/{name}", f"{layer}/{name}")
    for program in entries_of(f"{live}/bin"):
        is_large = program.is_file(follow_symlinks=False) and program.stat().st_size > _LARGEST_SCRIPT
        if is_large and not program.name.startswith(("python", "pypy")):
            write_launcher(layer / "bin" / program.name, program.path)
        else:
            copier.copy(program.path, f"{layer}/bin/{program.name}")

    live_packages = site_packages(live)
    for packages in live_packages:
        _import_last(packages, layer / packages.relative_to(live))
    if live_packages:
        (layer / BELOW).symlink_to(live_packages[0])

    # All that the layer still lacks is linked, since some packages look for libraries there.
    (layer / "lib64").symlink_to("lib")
    for entry in [*entries_of(live), *entries_of(f"{live}/lib")]:
        if entry.name.startswith("."):  # Such as uv's lock, which it would write to.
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
        # macOS's framework builds have a base for each version, such as ~/Library/Python/3.12.
        bases += Path(home, "Library/Python").glob("*")
    for base in bases:
        for packages in site_packages(str(base)):
            _import_last(packages, layer / packages.relative_to(base))


def put_first_on_sys_path(folder: Path, layers: Iterable[Path], user_layer: Path) -> None:
    """Have Python find sitecustomize.py in `folder`, even after a script has set a PYTHONPATH of its own."""
    line = f"import sys; {str(folder)!a} in sys.path or sys.path.insert(0, {str(folder)!a})\n"
    package_folders = [user_layer / "lib" / name / "site-packages" for name in _PYTHON_NAMES]
    for layer in layers:
        package_folders += site_packages(str(layer))
    for packages in package_folders:
        packages.mkdir(parents=True, exist_ok=True)
        (packages / "culprit.pth").write_text(line)


def lay_over_programs(live: str, layer: Path) -> None:
    layer.mkdir(parents=True, exist_ok=True)
    for program in entries_of(live):
        if os.path.isfile(program.path) and os.access(program.path, os.X_OK):
            write_launcher(layer / program.name, program.path)


def write_launcher(path: Path, *command: str) -> None:
    """A script that runs `command`. With a link instead, `cp` would write through it to the user's program."""
    path.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'))
    path.chmod(0o755)


def _import_last(below: Path, packages: Path) -> None:
    """Have a Python that imports from the folder `packages` look in `below` too."""
    path = str(below)
    load = f"site.addsitedir({path!a})"  # This reads the .pth files there too.
    if below.parent.name == "python":  # A framework build's. Only the name of its base tells the version.
        version = below.parents[2].name
        lines = f"import site, sys; '%d.%d' % sys.version_info[:2] == {version!a} and {load}\n"
    elif path.isascii():  # The plain path is for type checkers, which run no code.
        lines = f"{path}\nimport site; {load}\n"
    else:
        lines = f"import site; {load}\n"
    packages.mkdir(parents=True, exist_ok=True)
    with (packages / "~below.pth").open("a") as file:  # Such files are read in the order of their names.
        file.write(lines)
