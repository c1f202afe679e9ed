"""Reads YAML as text, lists and mappings, and refuses what nesting or aliases would blow up."""

import re
from typing import Any, NamedTuple

import yaml

from culprit_mcp.documents.values import MAX_DEPTH, Unquoted
from shadow.errors import UserError

_MAX_VALUES, _MAX_CHARACTERS = 500_000, 50_000_000  # With every alias written out.
_REMEDIES = {
    rb"\A\s*```": "remove the Markdown fence around it",
    rb"(?m)^\t": "indent with spaces, not tabs",
    "\xa0".encode(): "replace its no-break spaces with plain ones",
}


class _Loader(yaml.CBaseLoader):
    """Strings only, with merge keys, and no key silently replaced by a later one."""

    def construct_scalar(self, node: yaml.ScalarNode) -> str:
        return str(node.value) if node.style else Unquoted(node.value)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                problem = "a key is not text; quote a value that starts with a brace"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            if key.value in keys:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=node.start_mark)
            keys.add(key.value)
        mapping = super().construct_mapping(node, deep=True)
        merged = mapping.pop("<<", [])
        for source in merged if isinstance(merged, list) else [merged]:
            if isinstance(source, dict):
                mapping = source | mapping
        return mapping


def load_yaml(content: bytes, name: str) -> Any:
    try:
        _require_a_sane_size(content, name)
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = next((remedy for sign, remedy in _REMEDIES.items() if re.search(sign, content)), "correct it")
        raise UserError(f"{name}, line {line}, is not valid YAML ({error.problem}); {remedy}.") from None
    except yaml.YAMLError:
        raise UserError(f"{name} is not UTF-8 text; save it as UTF-8.") from None


class _Size(NamedTuple):
    """Of a piece of YAML, with its aliases written out."""

    values: int = 0
    characters: int = 0

    def plus(self, other: "_Size") -> "_Size":
        return _Size(self.values + other.values, self.characters + other.characters)

    def minus(self, other: "_Size") -> "_Size":
        return _Size(self.values - other.values, self.characters - other.characters)


def _require_a_sane_size(content: bytes, name: str) -> None:
    """Counts on the stream of events, before anything is built."""
    total = _Size()
    unfinished: list[tuple[str | None, _Size]] = []  # Each open collection's anchor, and the total before it.
    by_anchor: dict[str | None, _Size] = {}
    for event in yaml.parse(content, _Loader):
        problem = None
        if isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((event.anchor, total))
            total = total.plus(_Size(values=1))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unfinished.pop()
            by_anchor[anchor] = total.minus(before)
        elif isinstance(event, yaml.ScalarEvent):
            by_anchor[event.anchor] = _Size(1, len(event.value))
            total = total.plus(by_anchor[event.anchor])
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in unfinished):
                problem = f"has the alias *{event.anchor} inside its own anchor; write the value out"
            total = total.plus(by_anchor.get(event.anchor, _Size()))
        if len(unfinished) > MAX_DEPTH:
            problem = f"is nested more than {MAX_DEPTH} levels deep; quote the value if it is meant as text"
        elif total.values > _MAX_VALUES or total.characters > _MAX_CHARACTERS:
            problem = (
                f"grows past {_MAX_VALUES:,} values or {_MAX_CHARACTERS // 10**6} MB with its aliases written out; "
                "use fewer of them"
            )
        if problem:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise UserError(f"{name}, line {line}, {problem}.")
