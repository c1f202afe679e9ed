"""JSON with comments and trailing commas. An edit touches only the characters of the entry that it adds or removes."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

_BLANK = re.compile(r"(?:\s+|//[^\n]*|/\*.*?\*/)*", re.DOTALL)
_REST_OF_LINE = re.compile(r"(?:[ \t]*/\*.*?\*/)*[ \t]*(?://[^\r\n]*)?(?=\r?\n)")
_DECODER = json.JSONDecoder()


@dataclass
class _Node:
    """A value, and where it lies in the text."""

    start: int  # Of a member, where its name starts.
    opening: int  # Where the value starts.
    end: int = 0
    name: str | None = None
    value: Any = None
    comma: int | None = None  # The one that follows it.
    children: list["_Node"] = field(default_factory=list)


def loads(text: str) -> Any:
    return {} if _is_blank(text) else _document(text).value


def add(text: str, keys: Sequence[str], name: str | None, value: object) -> str:
    """Append a member to the object at `keys`, or with no `name` an item to the list there."""
    if _is_blank(text):
        if text and not text.endswith("\n"):
            text += "\n"
        text += "{}\n"
    parent = _find(text, keys)
    label = "" if name is None else f"{json.dumps(name)}: "
    if parent.children:
        return _add_after(text, parent.children[-1], label, value)
    return _add_to_empty(text, parent, label, value)


def _add_to_empty(text: str, parent: _Node, label: str, value: object) -> str:
    outer = _indent_at(text, parent.opening)
    unit = _indent_unit(text)
    comments = text[parent.opening + 1 : parent.end - 1].rstrip()
    at = parent.opening + 1 + len(comments)
    entry = _on_new_lines(label, value, outer + unit, unit)
    if "\n" not in text[at : parent.end]:  # The closing bracket needs a line of its own.
        entry += f"\n{outer}"
    return text[:at] + entry + text[at:]


def _add_after(text: str, last: _Node, label: str, value: object) -> str:
    if last.comma is None:
        head = text[: last.end] + ","
        tail = text[last.end :]
        trailing_comma = ""
    else:
        head = text[: last.comma + 1]
        tail = text[last.comma + 1 :]
        trailing_comma = ","
    rest_of_line = _REST_OF_LINE.match(tail)
    if not rest_of_line:  # More follows on this line, so the new entry stays on it too.
        return f"{head} {label}{json.dumps(value, ensure_ascii=False)}{trailing_comma}{tail}"
    entry = _on_new_lines(label, value, _indent_at(text, last.start), _indent_unit(text))
    return head + rest_of_line[0] + entry + trailing_comma + tail[rest_of_line.end() :]


def _on_new_lines(label: str, value: object, indent: str, unit: str) -> str:
    lines = "\n" + label + json.dumps(value, indent=unit, ensure_ascii=False)
    return lines.replace("\n", "\n" + indent)


def remove(text: str, keys: Sequence[str | int]) -> str:
    """Remove the entry at `keys`, with its comma and the space before it."""
    parent = _find(text, keys[:-1])
    node = _find(text, keys)
    tail = text[node.end :]
    if node.comma is not None:
        tail = text[node.end : node.comma] + text[node.comma + 1 :]
    start = len(text[: node.start].rstrip())
    if _ends_a_line_comment(text, parent, start) and not tail.startswith(("\n", "\r\n")):
        start = node.start  # What follows must not slide into that comment.
    head = text[:start]
    if len(parent.children) == 1:
        if start == parent.opening + 1 and tail.lstrip().startswith(("]", "}")):  # Only space is left inside.
            tail = tail.lstrip()
    elif node.comma is None:  # It was the last, so the comma before it goes.
        comma = parent.children[-2].comma
        assert comma
        head = head[:comma] + head[comma + 1 :]
    return head + tail


def _ends_a_line_comment(text: str, parent: _Node, position: int) -> bool:
    earlier_ends = [child.end for child in parent.children if child.end <= position]
    between = text[max([parent.opening, *earlier_ends]) : position]
    return "//" in between.rpartition("\n")[2]


def _indent_unit(text: str) -> str:
    """One level of indentation, as this file has it."""
    first_member = re.search(r'\n([ \t]+)"', text)
    return first_member[1] if first_member else "  "


def _is_blank(text: str) -> bool:
    return _skip(text, 0) == len(text)


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]


def _find(text: str, keys: Sequence[str | int]) -> _Node:
    node = _document(text)
    for key in keys:
        if isinstance(key, int):
            node = node.children[key]
        else:
            named = [child for child in node.children if child.name == key]
            node = named[-1]  # Of members with one name, the last counts.
    return node


@lru_cache(maxsize=4)  # One install asks many questions, and Claude Code's state file can be megabytes.
def _document(text: str) -> _Node:
    root = _value(text, _skip(text, 0))
    end = _skip(text, root.end)
    if end != len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return root


def _skip(text: str, position: int) -> int:
    """The position after any space and comments."""
    blank = _BLANK.match(text, position)
    assert blank
    return blank.end()


def _value(text: str, position: int) -> _Node:
    node = _Node(position, position)
    closing = {"{": "}", "[": "]"}.get(text[position : position + 1])
    if not closing:
        node.value, node.end = _DECODER.raw_decode(text, position)
        return node
    position = _skip(text, position + 1)
    while not text.startswith(closing, position):
        child = _member(text, position) if closing == "}" else _value(text, position)
        node.children.append(child)
        position = _skip(text, child.end)
        if text.startswith(",", position):
            child.comma = position
            position = _skip(text, position + 1)
        elif not text.startswith(closing, position):
            raise json.JSONDecodeError(f"Expecting ',' or '{closing}'", text, position)
    node.end = position + 1
    if closing == "}":
        node.value = {child.name: child.value for child in node.children}
    else:
        node.value = [child.value for child in node.children]
    return node


def _member(text: str, position: int) -> _Node:
    name, end = _DECODER.raw_decode(text, position)
    colon = _skip(text, end)
    if not isinstance(name, str) or not text.startswith(":", colon):
        raise json.JSONDecodeError("Expecting a quoted name and ':'", text, position)
    node = _value(text, _skip(text, colon + 1))
    node.name = name
    node.start = position
    return node
