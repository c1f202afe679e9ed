"""Reads culprit-mcp.toml, and the part of it that the recorder needs."""

import os
import re
from typing import Any, NamedTuple

from shadow.errors import UserError

FILE_NAME = "culprit-mcp.toml"
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
# Limits far above any real settings file. The parser's time and memory grow with the square of a dotted key's parts.
_MAX_BYTES = 100_000
_MAX_DOTS_IN_A_LINE = 1000
_MAX_DEPTH = 10
_TOO_DEEP = "is nested too deeply; write each setting at the top level, as a value or a list of values."


class RecorderSettings(NamedTuple):
    """The settings that the recorder reads, with their defaults. Sizes are in bytes."""

    max_file_size: int = 10 << 20
    max_store_size: int = 2 << 30
    max_copies_size: int = 4 << 30  # Of the dependencies that are kept between searches. 0 keeps none.
    max_files: int = 200_000
    keep_sessions: int = 10
    nudge: bool = True


def read_settings(root: str, name: str = FILE_NAME) -> dict[str, Any]:
    """The file's table, with names spelled as in Python, or nothing when there is no file."""
    path = os.path.join(root, name)
    if not os.path.exists(path):
        return {}
    import tomllib  # Slow to import, and most projects have no settings.

    text = _text_of(path, name)
    if any(line.count(".") > _MAX_DOTS_IN_A_LINE for line in text.split("\n")):
        raise UserError(f"{name} {_TOO_DEEP}")
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise UserError(f"{name} {_TOO_DEEP}") from None
    except ValueError as error:  # Wrong syntax, or a number with thousands of digits.
        remedy = "replace its no-break spaces with plain ones" if "\xa0" in text else "correct the file"
        raise UserError(f"{name} is not valid TOML: {error}; {remedy}.") from None
    if _is_deeper(table, _MAX_DEPTH):
        raise UserError(f"{name} {_TOO_DEEP}")
    return {key.replace("-", "_"): value for key, value in table.items()}


def _text_of(path: str, name: str) -> str:
    if not os.path.isfile(path):  # A link to a device or a pipe would be read for ever.
        raise UserError(f"{name} is not a regular file; replace it with one, or remove it.")
    try:
        if os.path.getsize(path) > _MAX_BYTES:
            raise UserError(f"{name} is larger than {_MAX_BYTES // 1000} kB; move long commands into a script.")
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError:
        raise UserError(f"{name} is not UTF-8 text; save it as UTF-8.") from None
    except OSError as error:
        raise UserError(f"{name} cannot be read ({error.strerror}); correct its permissions.") from None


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
        return _switch(name, value)
    if name == "max_copies_size" and str(value) == "0":
        return 0
    if name.endswith("_size"):
        return _size(name, value)
    return _count(name, value)


def _switch(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise _wrong_value(name, value, "true or false")
    return value


def _size(name: str, value: object) -> int:
    size = re.fullmatch(r"(?P<number>\d+(?:\.\d+)?) *(?P<unit>[kmg]?)(?:i?b)?", str(value).strip().lower())
    if not size or float(size["number"]) == 0:
        raise _wrong_value(name, value, 'a size such as "10 MB"')
    return int(float(size["number"]) * _UNITS[size["unit"]])


def _count(name: str, value: object) -> int:
    digits = str(value)
    if not digits.isdecimal() or int(digits) == 0:
        raise _wrong_value(name, value, "a whole number above 0")
    return int(digits)


def _wrong_value(name: str, value: object, expected: str) -> UserError:
    return UserError(f"{FILE_NAME} has {name} = {value!r}; write {expected}.")
