"""Python's bytecode files.

Python takes one as valid if its source has the same size and the same time, in whole seconds. Two states can write one
file within a second, so whoever replaces a source must remove its bytecode.
"""

import os
import re

from culprit_mcp.running.supplies.scanning import entries_of
from culprit_mcp.workspace.scratch import remove

# Python's own and pytest's. What other tools put there, such as Numba, may depend on more than one file.
_BYTECODE = re.compile(r"(?s)(.*)/__pycache__/([^/.]+)\.(?:cpython-|pypy)\d+(?:\.opt-[12]|-pytest-[\w.]+)?\.pyc")


def source_of(path: str) -> str | None:
    """The file from which `path` was compiled, if it is bytecode."""
    match = _BYTECODE.fullmatch(path) if path.endswith(".pyc") else None
    return f"{match[1]}/{match[2]}.py" if match else None


def remove_bytecode(source: str) -> None:
    """Remove all that was compiled from `source`, if that is Python's."""
    folder, name = os.path.split(source)
    cache = f"{folder}/__pycache__"
    if name.endswith(".py") and not os.path.islink(cache):
        for entry in entries_of(cache):
            if entry.name.startswith(name.removesuffix("py")):
                remove(entry.path)
