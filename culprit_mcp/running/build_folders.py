"""Build folders that CMake or Meson configured.

They are full of absolute paths, some in binary files, so a copy would build the user's own sources into the user's
own folder. Each state gets only the options that were chosen, and is configured with them afresh.
"""

import ast
import configparser
import json
import os
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

_DEPTH = 2  # Presets use folders such as out/build/debug.
_MARKERS = ("CMakeCache.txt", "meson-private/cmd_line.txt")
# The chosen options, the compiler's test results, and dependencies that would be downloaded again.
_SEEDS = {
    "cmake": (
        *("CMakeCache.txt", "CMakeFiles/[0-9]*", "CMakeFiles/cmake.check_cache"),
        *("_deps/*-src", "vcpkg_installed", "generators", "conan*", "*[cC]onfig*.cmake", "*-data.cmake"),
    ),
    "meson": ("*.ini",),
}


@dataclass(frozen=True)
class BuildFolder:
    path: str  # Absolute, as is `source`.
    source: str
    tool: Literal["cmake", "meson"]
    program: str

    def seeds(self) -> list[str]:
        """What a state's own folder starts from."""
        return [str(file) for pattern in _SEEDS[self.tool] for file in Path(self.path).glob(pattern)]

    def configure_command(self) -> str:
        if self.tool == "meson":
            return shlex.join([self.program, "setup", *self._meson_options(), self.path, self.source])
        offline = ["-DFETCHCONTENT_FULLY_DISCONNECTED=ON"] if any(Path(self.path).glob("_deps/*-src")) else []
        return shlex.join([self.program, "-S", self.source, "-B", self.path, *offline])

    def build_command(self) -> str:
        if self.tool == "meson":
            return shlex.join([self.program, "compile", "-C", self.path])
        return shlex.join([self.program, "--build", self.path, "--parallel", str(os.cpu_count() or 1)])

    def _meson_options(self) -> list[str]:
        chosen = configparser.ConfigParser(interpolation=None, delimiters=["="])
        chosen.optionxform = str  # type: ignore[assignment, method-assign]
        chosen.read_dict({"options": {}, "properties": {}})
        chosen.read(f"{self.path}/meson-private/cmd_line.txt", encoding="utf-8")
        options = [f"-D{name}={value}" for name, value in chosen["options"].items()]
        for name, files in chosen["properties"].items():  # cross_file and native_file
            options += [f"--{name.replace('_', '-')}={file}" for file in ast.literal_eval(files)]
        return options


def find_build_folders(root: str, places: Iterable[str]) -> list[BuildFolder]:
    """Those at or just below `places`, which are absolute, that build the project's sources. The latest used first."""
    found = {}
    for place in set(places):
        for depth in range(_DEPTH + 1):
            for marker in _MARKERS:
                for file in Path(place).glob("*/" * depth + marker):
                    folder = _read(str(file).removesuffix(f"/{marker}"))
                    if folder and Path(folder.source).is_relative_to(root) and folder.source != folder.path:
                        found[folder.path] = folder
    outermost = [folder for folder in found.values() if found.keys().isdisjoint(map(str, Path(folder.path).parents))]
    return sorted(outermost, key=lambda folder: -os.path.getmtime(folder.path))


def is_configured(folder: str) -> bool:
    return any(os.path.exists(f"{folder}/{marker}") for marker in _MARKERS)


def _read(folder: str) -> BuildFolder | None:
    try:
        if not os.path.exists(f"{folder}/CMakeCache.txt"):
            source = json.loads(Path(folder, "meson-info/meson-info.json").read_bytes())["directories"]["source"]
            return BuildFolder(folder, os.path.realpath(source), "meson", "meson")
        cache = os.fsdecode(Path(folder, "CMakeCache.txt").read_bytes())
        values = dict(re.findall(r"(?m)^(CMAKE_HOME_DIRECTORY|CMAKE_COMMAND):INTERNAL=(.*)$", cache))
        program = values["CMAKE_COMMAND"] if os.path.exists(values["CMAKE_COMMAND"]) else "cmake"
        return BuildFolder(folder, os.path.realpath(values["CMAKE_HOME_DIRECTORY"]), "cmake", program)
    except (OSError, ValueError, KeyError):  # It was never configured to the end.
        return None
