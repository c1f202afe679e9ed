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
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

_MAX_DEPTH = 2  # Presets use folders such as out/build/debug.
_CMAKE_CACHE = "CMakeCache.txt"
_MESON_OPTIONS = "meson-private/cmd_line.txt"
_MARKERS = (_CMAKE_CACHE, _MESON_OPTIONS)
_FETCHED_SOURCES = "_deps/*-src"
# The chosen options, the compiler's test results, and dependencies that would be downloaded again.
_SEEDS = {
    "cmake": (
        *(_CMAKE_CACHE, "CMakeFiles/[0-9]*", "CMakeFiles/cmake.check_cache"),
        *(_FETCHED_SOURCES, "vcpkg_installed", "generators", "conan*", "*[cC]onfig*.cmake", "*-data.cmake"),
    ),
    "meson": ("*.ini",),
}


@dataclass(frozen=True)
class BuildFolder:
    """A live build folder, with the commands that make one like it. They name live paths, as a user's command does."""

    path: str  # Absolute, as is `source`.
    source: str
    tool: Literal["cmake", "meson"]
    program: str

    def seeds(self) -> list[str]:
        """The files and folders that a state's own build folder starts from."""
        return [str(file) for pattern in _SEEDS[self.tool] for file in Path(self.path).glob(pattern)]

    def configure_command(self, *, again: bool = False) -> str:
        if self.tool == "meson":
            flags = ["--reconfigure"] if again else []
            return shlex.join([self.program, "setup", *flags, *self._meson_options(), self.path, self.source])
        words = [self.program, "-S", self.source, "-B", self.path]
        if any(Path(self.path).glob(_FETCHED_SOURCES)):
            words.append("-DFETCHCONTENT_FULLY_DISCONNECTED=ON")
        return shlex.join(words)

    def build_command(self) -> str:
        if self.tool == "meson":
            return shlex.join([self.program, "compile", "-C", self.path])
        return shlex.join([self.program, "--build", self.path, "--parallel", str(os.cpu_count() or 1)])

    def _meson_options(self) -> list[str]:
        chosen = configparser.ConfigParser(interpolation=None, delimiters=["="])
        chosen.optionxform = str  # type: ignore[assignment, method-assign]  # Keeps the case of the names.
        chosen.read_dict({"options": {}, "properties": {}})
        chosen.read(f"{self.path}/{_MESON_OPTIONS}", encoding="utf-8")
        options = [f"-D{name}={value}" for name, value in chosen["options"].items()]
        for name, files in chosen["properties"].items():  # cross_file and native_file
            options += [f"--{name.replace('_', '-')}={file}" for file in ast.literal_eval(files)]
        return options


def find_build_folders(root: str, places: Iterable[str]) -> list[BuildFolder]:
    """Those at or just below `places`, which are absolute, that build the project's sources. The latest used first."""
    found = {}
    for place in set(places):
        for path in _marked_folders(place):
            folder = _read_build_folder(path)
            if folder and Path(folder.source).is_relative_to(root) and folder.source != folder.path:
                found[path] = folder
    outermost = [folder for path, folder in found.items() if not any(str(up) in found for up in Path(path).parents)]
    return sorted(outermost, key=lambda folder: os.path.getmtime(folder.path), reverse=True)


def is_configured(folder: str) -> bool:
    return any(os.path.exists(f"{folder}/{marker}") for marker in _MARKERS)


def _marked_folders(place: str) -> Iterator[str]:
    for depth in range(_MAX_DEPTH + 1):
        for marker in _MARKERS:
            for file in Path(place).glob("*/" * depth + marker):
                yield str(file).removesuffix(f"/{marker}")


def _read_build_folder(folder: str) -> BuildFolder | None:
    try:
        if os.path.exists(f"{folder}/{_CMAKE_CACHE}"):
            return _read_cmake(folder)
        return _read_meson(folder)
    except (OSError, ValueError, KeyError):  # It was never configured to the end.
        return None


def _read_cmake(folder: str) -> BuildFolder:
    cache = os.fsdecode(Path(folder, _CMAKE_CACHE).read_bytes())
    values = dict(re.findall(r"(?m)^(CMAKE_HOME_DIRECTORY|CMAKE_COMMAND):INTERNAL=(.*)$", cache))
    program = values["CMAKE_COMMAND"]
    if not os.path.exists(program):
        program = "cmake"
    return BuildFolder(folder, os.path.realpath(values["CMAKE_HOME_DIRECTORY"]), "cmake", program)


def _read_meson(folder: str) -> BuildFolder:
    info = json.loads(Path(folder, "meson-info/meson-info.json").read_bytes())
    return BuildFolder(folder, os.path.realpath(info["directories"]["source"]), "meson", "meson")
