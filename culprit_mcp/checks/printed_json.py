"""Finds JSON objects among other text."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

_OPENING = re.compile(r'\{\s*"')
_MAX_INDENT = 200
_MAX_BROKEN = 5000  # Each can cost a reading of the whole text.


@dataclass(frozen=True)
class PrintedObject:
    """An object, and where it lies in the text."""

    fields: dict[str, object]
    start: int
    end: int
    begins_a_line: bool


def objects_in(text: str) -> Iterator[PrintedObject]:
    """Those that are not inside another one, in order."""
    decoder = json.JSONDecoder()
    position = 0
    broken = 0
    while broken < _MAX_BROKEN and (opening := _OPENING.search(text, position)):
        try:
            fields, position = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError) as error:
            broken += 1
            # What lies inside a broken object is no object of its own.
            end_of_line = text.find("\n", opening.start())
            position = max(getattr(error, "pos", 0), len(text) if end_of_line < 0 else end_of_line + 1)
        else:
            before = text[max(opening.start() - _MAX_INDENT, 0) : opening.start()].rpartition("\n")[2]
            yield PrintedObject(fields, opening.start(), position, not before.strip("\ufeff \t"))
