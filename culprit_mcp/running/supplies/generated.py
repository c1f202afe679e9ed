"""Which edits an ignored file or folder may have been made from.

No build system is asked, so this goes by kinds of file and by packages. A wrong guess shows when a run in the copy is
compared with what the agent saw.
"""

import os
import re
import stat
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Literal

from culprit_mcp.histories.prose import is_prose
from culprit_mcp.histories.testfiles import is_test_path

# "stale": made again after its sources were edited, so older states must not use it.
# "behind": its sources were edited, and it was not made again, so every state had it as it is.
# "remade": made again within the range, although no source of it is known to have changed.
Age = Literal["stale", "behind", "remade"]
Edited = Mapping[str, float]  # The files that the range changed, each with the earliest time at which it may have.

MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "build.gradle")
_COMPILED = re.compile(r"\.(?:so(?:\.\d+)*|dylib|pyd|node|a|wasm|jar)$")
_COMPILED_FROM = re.compile(r"\.(?:c|cc|cpp|cxx|h|hh|hpp|m|mm|pyx|pxd|pxi|rs|go|zig|f|f90|cu|s|S|java|kt|swift)$")
_SOURCE_CODE = re.compile(r"\.(?:pyi?|[cm]?[jt]sx?|vue|svelte|s?css|html|go|rs|rb|php|java|kt|c|cc|cpp|h|hpp|sh|dart)$")
_SETTINGS = re.compile(r"(?:^|/)(?:\.[^/]*|package(?:-lock)?\.json|[^/]*\.(?:toml|lock|cfg|ini)|LICENSE[^/]*)$|^\.")


def is_code(path: str, mode: int) -> bool:
    """As opposed to data or a secret. Ignored code was most likely made by a tool."""
    is_program = bool(mode & stat.S_IXUSR) and "." not in os.path.basename(path)
    return is_program or bool(_COMPILED.search(path) or _SOURCE_CODE.search(path))


def is_compiler_input(path: str) -> bool:
    return bool(_COMPILED_FROM.search(path))


def package_of(root: str, path: str) -> str:
    """The closest folder above `path` that has a manifest, from the root."""
    for folder in PurePosixPath(path).parents:
        if any(os.path.exists(f"{root}/{folder}/{name}") for name in MANIFESTS):
            return str(folder)
    return "."


class EditedSources:
    """When the sources were edited within the range. That gives an `Age` to what may have been made from them."""

    def __init__(self, root: str, edited: Edited) -> None:
        self._root = root
        self._first_edit = min(edited.values(), default=None)
        self._edited = {path: time for path, time in edited.items() if not is_test_path(path) and not is_prose(path)}
        # The times of the edits, by what may be made from the file.
        self._compiler_inputs: list[float] = []
        self._generator_inputs: list[float] = []  # A schema, a grammar or a template, whose output has any name.
        self._by_stem: dict[str, list[float]] = {}
        for path, time in self._edited.items():
            self._by_stem.setdefault(_stem(path), []).append(time)
            if is_compiler_input(path):
                self._compiler_inputs.append(time)
            elif not _SOURCE_CODE.search(path) and not _SETTINGS.search(path):
                self._generator_inputs.append(time)

    def age_of_folder(self, path: str, written: float) -> Age | None:
        """Build output is made from all of its package."""
        package = package_of(self._root, path)
        times = [time for source, time in self._edited.items() if PurePosixPath(source).is_relative_to(package)]
        return self._age(times, written)

    def age_of_file(self, path: str, written: float) -> Age | None:
        if not _SOURCE_CODE.search(path):
            return self._age(self._compiler_inputs, written)
        namesakes = self._by_stem.get(_stem(path), [])
        # A later edit to some input does not make it "behind", or every project with a _version.py would be warned.
        inputs = [time for time in self._generator_inputs if time < written]
        return self._age(namesakes + inputs, written)

    def _age(self, edit_times: list[float], written: float) -> Age | None:
        if edit_times:
            return "stale" if min(edit_times) < written else "behind"
        if self._first_edit is not None and self._first_edit < written:
            return "remade"
        return None


def _stem(path: str) -> str:
    """`cart` for cart.ts, cart.js and cart_pb2.py."""
    return os.path.basename(path).partition(".")[0].removesuffix("_grpc").removesuffix("_pb2").removesuffix("_pb")
