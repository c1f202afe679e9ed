"""Which edits an ignored file or folder may have been made from.

No build system is asked, so this goes by kinds of file and by packages. A wrong guess shows when the copy is held
against what the agent saw.
"""

import os
import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Literal

from culprit_mcp.histories.clues import is_prose
from culprit_mcp.histories.testfiles import is_test_path

# "stale": made again after its sources were edited, so older states must not use it.
# "behind": its sources were edited, and it was not made again, so every state had it as it is.
# "remade": made again within the range, although no source of it is known to have changed.
Age = Literal["stale", "behind", "remade"]
Edited = Mapping[str, float]  # The files that the range changed, each with a time before which it had not.

MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "build.gradle")
_COMPILED = re.compile(r"\.(?:so(?:\.\d+)*|dylib|pyd|node|a|wasm|jar)$")
_COMPILED_FROM = re.compile(r"\.(?:c|cc|cpp|cxx|h|hh|hpp|m|mm|pyx|pxd|pxi|rs|go|zig|f|f90|cu|s|S|java|kt|swift)$")
_CODE = re.compile(r"\.(?:pyi?|[cm]?[jt]sx?|vue|svelte|s?css|html|go|rs|rb|php|java|kt|c|cc|cpp|h|hpp|sh|dart)$")
_SETTINGS = re.compile(r"(?:^|/)(?:\.[^/]*|package(?:-lock)?\.json|[^/]*\.(?:toml|lock|cfg|ini)|LICENSE[^/]*)$|^\.")


def is_made_by_a_tool(path: str, mode: int) -> bool:
    """Whether an ignored file is code, as opposed to data or a secret."""
    is_program = bool(mode & 0o100) and "." not in os.path.basename(path)
    return is_program or bool(_COMPILED.search(path) or _CODE.search(path))


def package_of(root: str, path: str) -> str:
    """The closest folder above `path` that has a manifest, from the root."""
    folders = map(str, PurePosixPath(path).parents)
    return next((f for f in folders if any(os.path.exists(f"{root}/{f}/{name}") for name in MANIFESTS)), ".")


class Sources:
    def __init__(self, root: str, edited: Edited) -> None:
        self.root = root
        self.began = min(edited.values(), default=None)
        self.edited = {path: time for path, time in edited.items() if not is_test_path(path) and not is_prose(path)}
        self._compiled = [time for path, time in self.edited.items() if _COMPILED_FROM.search(path)]
        # A schema, a grammar or a template is read by a generator, whatever its output is called.
        self._inputs = [
            time
            for path, time in self.edited.items()
            if not (_CODE.search(path) or _COMPILED_FROM.search(path) or _SETTINGS.search(path))
        ]
        self._by_stem: dict[str, list[float]] = {}
        for path, time in self.edited.items():
            self._by_stem.setdefault(_stem(path), []).append(time)

    def age_of_folder(self, path: str, written: float) -> Age | None:
        """Build output is made from all of its package."""
        package = package_of(self.root, path)
        times = [time for source, time in self.edited.items() if PurePosixPath(source).is_relative_to(package)]
        return self._age(times, written)

    def age_of_file(self, path: str, written: float) -> Age | None:
        if not _CODE.search(path):
            return self._age(self._compiled, written)
        namesakes = self._by_stem.get(_stem(path), [])
        # An input that changed since says nothing of this file, or every project with a _version.py would be told.
        return self._age([*namesakes, *(time for time in self._inputs if time < written)], written)

    def _age(self, edit_times: list[float], written: float) -> Age | None:
        if edit_times:
            return "stale" if min(edit_times) < written else "behind"
        return "remade" if self.began is not None and self.began < written else None


def _stem(path: str) -> str:
    """`cart` for cart.ts, cart.js and cart_pb2.py."""
    return os.path.basename(path).partition(".")[0].removesuffix("_grpc").removesuffix("_pb2").removesuffix("_pb")
