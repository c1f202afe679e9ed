"""A last check of a merged file: it must still parse, in the languages that Python can read by itself."""

import ast
import json
import tomllib
import warnings
from collections.abc import Callable
from posixpath import splitext

_PARSERS: dict[str, Callable[[bytes], object]] = {
    ".py": ast.parse,
    ".json": json.loads,
    ".toml": lambda content: tomllib.loads(content.decode()),
}


def is_broken_by_the_merge(path: str, merged: bytes, sources: list[bytes]) -> bool:
    """If one of the `sources` does not parse, the fault may be that one's."""
    return not _parses(path, merged) and all(_parses(path, source) for source in sources)


def _parses(path: str, content: bytes) -> bool:
    parse = _PARSERS.get(splitext(path)[1])
    try:
        with warnings.catch_warnings(action="ignore"):
            if parse:
                parse(content)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
