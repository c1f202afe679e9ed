"""Folders beside the project that it reaches by a relative path, as with `replace => ../lib` in go.mod."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from culprit_mcp.histories.clues import is_prose
from culprit_mcp.running.generated import MANIFESTS
from culprit_mcp.trees.objects import Objects
from shadow.errors import GitError

MAX_LEVELS = 3  # Above the project's root.
# `../lib/x`, and `"..", "lib"` or `".." / "lib"` as in a call that joins a path.
_RELATIVE = r"""(\.\.(/|["'] *[,/] *["']))+[A-Za-z0-9_@][A-Za-z0-9_@./+-]*"""


def find_siblings(objects: Objects, tree: str, root: str, folder: str, words: Iterable[str]) -> list[str]:
    """What the files of `tree`, or the `words` of a command that runs in `folder`, name outside the project."""
    paths = {os.path.normpath(os.path.join(root, folder, word.rpartition("=")[2])) for word in words if "../" in word}
    for file, written in _relative_paths(objects, tree):
        own = os.path.normpath(os.path.join(root, os.path.dirname(file), written))
        # A manifest's path starts at its own folder, and a program's at the one in which it runs.
        paths.add(own if os.path.lexists(own) else os.path.normpath(os.path.join(root, folder, written)))
    if os.path.exists(f"{root}/package.json") and not os.path.exists(f"{root}/node_modules"):
        # Node looks upwards, which is how a work tree inside the main checkout gets its packages.
        paths |= {f"{above}/node_modules" for above in Path(root).parents}
    return sorted({sibling for path in paths if (sibling := sibling_holding(root, path))})


def sibling_holding(root: str, path: str) -> str | None:
    """The file or folder, beside the project or beside a folder above it, in which `path` lies."""
    if "\0" in path or not os.path.lexists(path) or Path(path).is_relative_to(root) or Path(root).is_relative_to(path):
        return None
    for above in Path(root).parents[:MAX_LEVELS]:
        if Path(path).is_relative_to(above):
            sibling = above / Path(path).relative_to(above).parts[0]
            is_a_project = any(os.path.exists(sibling / name) for name in (*MANIFESTS, ".git"))
            is_the_systems = above == above.parent and not is_a_project  # As /lib is, beside /app.
            return None if is_the_systems or sibling.name.startswith(".") else str(sibling)
    return None


def _relative_paths(objects: Objects, tree: str) -> Iterator[tuple[str, str]]:
    try:
        found = objects.git("grep", "-I", "-z", "-o", "-E", "-e", _RELATIVE, tree)
    except GitError:  # Exit 1: there is none.
        return
    for file, written in set(re.findall(r"([^\0]*)\0([^\n]*)\n", os.fsdecode(found))):
        if not is_prose(path := file.removeprefix(f"{tree}:")):
            yield path, re.sub(r"""["'] *[,/] *["']""", "/", written)
