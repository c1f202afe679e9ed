"""Values as they were typed: `42`, `yes` and `1.10` are text until something asks for their type."""

import json
import re
from typing import Any

from shadow.errors import UserError

MAX_DEPTH = 40
_LITERALS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,30})(?:\.\d+)?(?:[eE][-+]?\d{1,2})?")


class Unquoted(str):
    """Text that stood without quotes, so that it may mean a number, a truth value or nothing."""


def typed(value: Any) -> Any:
    """With numbers, truth values and None in place of their text."""
    if isinstance(value, dict):
        return {str(name): typed(own) for name, own in value.items()}
    if isinstance(value, list):
        return list(map(typed, value))
    if not isinstance(value, Unquoted):
        return value
    return json.loads(value) if _NUMBER.fullmatch(value) else _LITERALS.get(value.lower(), str(value))


def as_text(value: Any) -> str:
    return str(value) if isinstance(value, str) else json.dumps(typed(value), ensure_ascii=False)


def without_blanks(mapping: dict[str, Any]) -> dict[str, Any]:
    """A field that is null, or has nothing after its colon, counts as left out."""
    return {name: own for name, own in mapping.items() if not isinstance(own, Unquoted) or typed(own) is not None}


def text_of(content: bytes, name: str) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UserError(f"{name} is not UTF-8 text; save it as UTF-8.")
    return text.replace("\r\n", "\n")
