"""Folders beside the project that it reaches by a relative path, as with `replace => ../lib` in go.mod."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from culprit_mcp.histories.prose import is_prose
from culprit_mcp.running.supplies.generated import MANIFESTS
from culprit_mcp.trees.objects import Objects
from shadow.errors import GitError

MAX_LEVELS = 3  # How far above the project's root a sibling may be.
# What stands for a slash in a call that joins a path: `"..", "lib"` or `".." / "lib"`.
_JOINT = r"""["'] *[,/] *["']"""
_RELATIVE_PATH = rf"(\.\.(/|{_JOINT}))+[A-Za-z0-9_@][A-Za-z0-9_@./+-]*"


def find_siblings(objects: Objects, tree: str, root: str, folder: str, words: Iterable[str]) -> list[str]:
    """What the files of `tree`, or the `words` of a command that runs in `folder`, name outside the project."""

    def absolute(start: str, written: str) -> str:
        return os.path.normpath(os.path.join(root, start, written))

    paths = {absolute(folder, word.rpartition("=")[2]) for word in words if "../" in word}
    for file, written in _relative_paths(objects, tree):
        # A manifest's path starts at its own folder, and a program's at the one in which it runs.
        path = absolute(os.path.dirname(file), written)
        if not os.path.lexists(path):
            path = absolute(folder, written)
        paths.add(path)
    if os.path.exists(f"{root}/package.json") and not os.path.exists(f"{root}/node_modules"):
        # Node looks upwards, which is how a work tree inside the main checkout gets its packages.
        paths |= {f"{above}/node_modules" for above in Path(root).parents}
    siblings = {sibling_holding(root, path) for path in paths}
    return sorted(sibling for sibling in siblings if sibling)


def sibling_holding(root: str, path: str) -> str | None:
    """The file or folder, beside the project or beside a folder above it, in which `path` lies."""
    if "\0" in path or not os.path.lexists(path):
        return None
    if Path(path).is_relative_to(root) or Path(root).is_relative_to(path):
        return None
    for above in Path(root).parents[:MAX_LEVELS]:
        if Path(path).is_relative_to(above):
            sibling = above / Path(path).relative_to(above).parts[0]
            if sibling.name.startswith(".") or _belongs_to_the_system(sibling):
                return None
            return str(sibling)
    return None


def _belongs_to_the_system(sibling: Path) -> bool:
    """As /lib does, beside a project at /app."""
    is_at_the_top = sibling.parent == sibling.parent.parent
    return is_at_the_top and not any(os.path.exists(sibling / name) for name in (*MANIFESTS, ".git"))


def _relative_paths(objects: Objects, tree: str) -> Iterator[tuple[str, str]]:
    """Each path that begins with `..`, after the file in which it is written."""
    try:
        output = objects.git("grep", "-I", "-z", "-o", "-E", "-e", _RELATIVE_PATH, tree)
    except GitError:  # Exit 1: there is none.
        return
    for name, written in set(re.findall(r"([^\0]*)\0([^\n]*)\n", os.fsdecode(output))):
        file = name.removeprefix(f"{tree}:")
        if not is_prose(file):
            yield file, re.sub(_JOINT, "/", written)
