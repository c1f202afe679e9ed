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
        text += "{}\n" if not text or text.endswith("\n") else "\n{}\n"
    parent = _find(text, keys)
    unit = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "
    label = "" if name is None else f"{json.dumps(name)}: "
    outer, lines = _indent_at(text, parent.opening), label + json.dumps(value, indent=unit, ensure_ascii=False)
    if not parent.children:
        inside = text[parent.opening + 1 : parent.end - 1]
        at = parent.opening + 1 + len(inside.rstrip())
        closing = "" if "\n" in text[at : parent.end] else f"\n{outer}"
        return text[:at] + f"\n{lines}".replace("\n", f"\n{outer}{unit}") + closing + text[at:]
    last = parent.children[-1]
    after = last.end if last.comma is None else last.comma + 1
    before, behind = (",", "") if last.comma is None else ("", ",")
    if not (remark := _REST_OF_LINE.match(text, after)):
        return f"{text[:after]}{before} {label}{json.dumps(value, ensure_ascii=False)}{behind}{text[after:]}"
    entry = f"\n{lines}".replace("\n", "\n" + _indent_at(text, last.start))
    return text[:after] + before + remark[0] + entry + behind + text[remark.end() :]


def remove(text: str, keys: Sequence[str | int]) -> str:
    parent, node = _find(text, keys[:-1]), _find(text, keys)
    start = len(text[: node.start].rstrip())
    rest = text[node.end :] if node.comma is None else text[node.end : node.comma] + text[node.comma + 1 :]
    siblings = [child.end for child in parent.children if child.end <= start]
    lead = text[max([parent.opening, *siblings]) : start].rpartition("\n")[2]
    if "//" in lead and not rest.startswith(("\n", "\r\n")):
        start = node.start  # What follows must not slide into a line comment.
    head = text[:start]
    if len(parent.children) == 1:
        if start == parent.opening + 1 and rest.lstrip().startswith(("]", "}")):
            rest = rest.lstrip()
    elif node.comma is None and (comma := parent.children[-2].comma):
        head = head[:comma] + head[comma + 1 :]
    return head + rest


def _is_blank(text: str) -> bool:
    return _skip(text, 0) == len(text)


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]


def _find(text: str, keys: Sequence[str | int]) -> _Node:
    node = _document(text)
    for key in keys:
        node = node.children[key] if isinstance(key, int) else [c for c in node.children if c.name == key][-1]
    return node


@lru_cache(maxsize=4)  # One install asks many questions, and Claude Code's state file can be megabytes.
def _document(text: str) -> _Node:
    root = _value(text, _skip(text, 0))
    if (end := _skip(text, root.end)) != len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return root


def _skip(text: str, position: int) -> int:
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
            child.comma, position = position, _skip(text, position + 1)
        elif not text.startswith(closing, position):
            raise json.JSONDecodeError(f"Expecting ',' or '{closing}'", text, position)
    node.end = position + 1
    node.value = {c.name: c.value for c in node.children} if closing == "}" else [c.value for c in node.children]
    return node


def _member(text: str, position: int) -> _Node:
    name, end = _DECODER.raw_decode(text, position)
    colon = _skip(text, end)
    if not isinstance(name, str) or not text.startswith(":", colon):
        raise json.JSONDecodeError("Expecting a quoted name and ':'", text, position)
    node = _value(text, _skip(text, colon + 1))
    node.name, node.start = name, position
    return node
