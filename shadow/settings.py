"""Reads culprit-mcp.toml, and the part of it that the recorder needs."""

import os
import re
from typing import Any, NamedTuple

from shadow.errors import UserError

FILE_NAME = "culprit-mcp.toml"
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
# The parser needs time and memory as the square of a dotted key's parts.
_MAX_BYTES, _MAX_DOTS_IN_A_LINE, _MAX_DEPTH = 100_000, 1000, 10
_TOO_DEEP = f"{FILE_NAME} is nested too deeply; write each setting at the top level, as a value or a list of values."


class RecorderSettings(NamedTuple):
    max_file_size: int = 10 << 20
    max_store_size: int = 2 << 30
    max_files: int = 200_000
    keep_sessions: int = 10
    nudge: bool = True


def read_settings(root: str) -> dict[str, Any]:
    """The file's table, with names spelled as in Python, or nothing when there is no file."""
    path = os.path.join(root, FILE_NAME)
    if not os.path.exists(path):
        return {}
    import tomllib  # Slow to import, and most projects have no settings.

    text = _text_of(path)
    if any(line.count(".") > _MAX_DOTS_IN_A_LINE for line in text.split("\n")):
        raise UserError(_TOO_DEEP)
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise UserError(_TOO_DEEP) from None
    except ValueError as error:  # Wrong syntax, or a number with thousands of digits.
        remedy = "replace its no-break spaces with plain ones" if "\xa0" in text else "correct the file"
        raise UserError(f"{FILE_NAME} is not valid TOML: {error}; {remedy}.") from None
    if _is_deeper(table, _MAX_DEPTH):
        raise UserError(_TOO_DEEP)
    return {name.replace("-", "_"): value for name, value in table.items()}


def _text_of(path: str) -> str:
    if not os.path.isfile(path):  # A link to a device or a pipe would be read for ever.
        raise UserError(f"{FILE_NAME} is not a regular file; replace it with one, or remove it.")
    try:
        if os.path.getsize(path) > _MAX_BYTES:
            raise UserError(f"{FILE_NAME} is larger than {_MAX_BYTES // 1000} kB; move long commands into a script.")
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError:
        raise UserError(f"{FILE_NAME} is not UTF-8 text; save it as UTF-8.") from None
    except OSError as error:
        raise UserError(f"{FILE_NAME} cannot be read ({error.strerror}); correct its permissions.") from None


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(item, levels - 1) for item in items)


def recorder_settings(root: str) -> RecorderSettings:
    table = read_settings(root)
    return RecorderSettings(**{name: _checked(name, table[name]) for name in RecorderSettings._fields if name in table})


def _checked(name: str, value: object) -> Any:
    if name == "nudge":
        if isinstance(value, bool):
            return value
        expected = "true or false"
    elif name.endswith("_size"):
        size = re.fullmatch(r"(\d+(?:\.\d+)?) *([kmg]?)(?:i?b)?", str(value).strip().lower())
        if size and float(size[1]):
            return int(float(size[1]) * _UNITS[size[2]])
        expected = 'a size such as "10 MB"'
    else:
        if str(value).isdecimal() and int(str(value)):
            return int(str(value))
        expected = "a whole number above 0"
    raise UserError(f"{FILE_NAME} has {name} = {value!r}; write {expected}.")
