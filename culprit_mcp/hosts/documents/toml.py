"""TOML, with the same three operations as `jsonc`."""

import re
import tomllib
from collections.abc import Sequence
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Table


def loads(text: str) -> Any:
    return tomllib.loads(text)


def add(text: str, keys: Sequence[str], name: str | None, value: object) -> str:
    """Add a table at the end of the file, where it separates no comment from its subject."""
    assert name and isinstance(value, dict)
    document = tomlkit.parse(text)
    parent = _find(document, keys)
    if isinstance(parent, InlineTable):  # TOML forbids extending one from outside.
        parent[name] = tomlkit.inline_table()
        parent[name].update(value)
        return tomlkit.dumps(document)
    nested = {name: value}
    for key in reversed(keys):
        nested = {key: nested}
    if not text:
        return tomlkit.dumps(nested)
    return text.removesuffix("\n") + "\n\n" + tomlkit.dumps(nested)


def remove(text: str, keys: Sequence[str | int]) -> str:
    # tomlkit counts the comments after a table as part of it, so the values go first and then the bare headers.
    document = tomlkit.parse(text)
    _empty(_find(document, keys))
    header = re.escape(".".join(map(str, keys)))
    without_headers = re.sub(rf"(?m)(?:^\n)?^\[{header}(?:\.[^\]\n]*)?\]\r?\n", "", tomlkit.dumps(document))
    document = tomlkit.parse(without_headers)
    parent = _find(document, keys[:-1])
    if parent and keys[-1] in parent:  # It had no header of its own.
        del parent[keys[-1]]
    return tomlkit.dumps(document)


def _find(table: Any, keys: Sequence[str | int]) -> Any:
    for key in keys:
        if not table:
            return None
        table = table.get(key)
    return table


def _empty(table: Any) -> None:
    for name in list(table):
        if isinstance(table[name], Table):
            _empty(table[name])
        else:
            del table[name]
