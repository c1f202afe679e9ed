"""Reads JSON, and files with one JSON object on each line."""

import json
import re
from collections.abc import Iterator
from typing import Any

from culprit_mcp.documents.values import MAX_DEPTH, Unquoted, text_of
from shadow.errors import UserError

_REMEDIES = {
    r"\A\s*```": "remove the Markdown fence around it",
    r"\A\s*(?://|#)": "remove the comment",
    r"\A\[\s*\Z": "write one object on each line, with no list around them",
    r",\s*[}\]]|\},\s*\Z": "remove the comma after the last value",
    "\xa0": "replace its no-break spaces with plain ones",
    "[“”]": "replace its curly quotes with straight ones",
}


def load_json(content: bytes, name: str) -> Any:
    return _parse(text_of(content, name), name, first_line=1)


def json_lines(content: bytes, name: str) -> Iterator[tuple[int, str, dict[str, Any]]]:
    """For each line that is not blank: its number, its text and its object."""
    for number, line in enumerate(re.split(r"[\r\n]", text_of(content, name)), 1):
        if not line.strip():
            continue
        fields = _parse(line, name, number)
        if not isinstance(fields, dict):
            raise UserError(f"{name}, line {number}, is not a JSON object; write one object on each line.")
        yield number, line, fields


def _parse(text: str, name: str, first_line: int) -> Any:
    try:
        parsed = json.loads(text, parse_int=Unquoted, parse_float=Unquoted, parse_constant=Unquoted)
        return _as_typed(parsed, MAX_DEPTH)
    except RecursionError:
        raise UserError(f"{name} is nested more than {MAX_DEPTH} levels deep; flatten it.") from None
    except json.JSONDecodeError as error:
        remedy = next((remedy for sign, remedy in _REMEDIES.items() if re.search(sign, text)), "correct it")
        line = first_line + error.lineno - 1
        raise UserError(f"{name}, line {line}, is not valid JSON ({error.msg}); {remedy}.") from None


def _as_typed(value: Any, levels: int) -> Any:
    if levels < 0:
        raise RecursionError
    if isinstance(value, dict):
        return {name: _as_typed(own, levels - 1) for name, own in value.items()}
    if isinstance(value, list):
        return [_as_typed(own, levels - 1) for own in value]
    return value if isinstance(value, str) else Unquoted(json.dumps(value))
