"""What must hold of a model's reply."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from culprit_mcp.documents.values import as_text, typed
from culprit_mcp.search.judges.tasks import JUDGED

NEGATION = "not_"
_TESTS_OF_TEXT: dict[str, Callable[[str, str], bool]] = {
    "exact": lambda value, reply: value.strip() == reply.strip(),
    # A YAML block ends with a line break that nobody meant.
    "contains": lambda value, reply: value.rstrip("\n") in reply,
    "icontains": lambda value, reply: value.rstrip("\n").casefold() in reply.casefold(),
    "starts_with": lambda value, reply: reply.lstrip().startswith(value.strip()),
    "regex": lambda value, reply: bool(re.search(value, reply)),
}
_OF_A_LIST = ("contains_any", "contains_all", "icontains_any", "icontains_all")
_OF_JSON = ("is_json", "contains_json")
TYPES = (*_TESTS_OF_TEXT, *_OF_A_LIST, *_OF_JSON, JUDGED)
_ALIASES = {"equals": "exact", "llm_rubric": JUDGED, "grade": JUDGED}
_MAX_OPENINGS = 200  # Of brackets at which JSON is looked for. Each can cost a reading of the whole reply.


def type_named(name: str) -> str | None:
    """In our spelling, with its `not_`. None if there is no such type."""
    spelt = name.strip().lower().replace("-", "_")
    plain = spelt.removeprefix(NEGATION)
    known = _ALIASES.get(plain, plain)
    return spelt.removesuffix(plain) + known if known in TYPES else None


class Assertion(BaseModel):
    """`threshold` is the least score from a judge model."""

    model_config = ConfigDict(extra="forbid")

    type: str
    value: str | list[str] | dict[str, Any]  # A list for those of a list, and a schema for those of JSON.
    threshold: float = Field(0.7, ge=0, le=1)

    @model_validator(mode="before")
    @classmethod
    def _with_its_kind_of_value(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        kind = (type_named(str(fields.get("type"))) or "").removeprefix(NEGATION)
        value = fields.get("value")
        if kind in _OF_JSON:
            return fields | {"value": typed(value) or {}}
        if kind in _OF_A_LIST and isinstance(value, str):
            return fields | {"value": [part.strip() for part in value.split(",") if part.strip()]}
        if kind == "exact" and isinstance(value, dict):
            return fields | {"value": typed(value)}
        return fields

    @field_validator("type")
    @classmethod
    def _in_our_spelling(cls, name: str) -> str:
        if known := type_named(name):
            return known
        raise ValueError(f"{name!r} is not supported; the types are {', '.join(TYPES)}, and each with not- before it")

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.kind in _OF_JSON:
            _require_a_schema(self.value)
        elif self.kind not in _OF_A_LIST and not isinstance(self.value, (str, dict) if self.kind == "exact" else str):
            raise ValueError("its value must be text; quote it if it starts with a bracket or a brace")
        elif not self.value and self.kind != "exact":
            raise ValueError("its value is empty, which every reply would match")
        elif self.kind == "regex":
            try:
                re.compile(str(self.value))
            except (re.error, RecursionError, OverflowError) as error:
                raise ValueError(f"its value is no regular expression ({error})") from None
        return self

    @property
    def kind(self) -> str:
        return self.type.removeprefix(NEGATION)

    @property
    def is_negated(self) -> bool:
        return self.type.startswith(NEGATION)

    def holds(self, reply: str) -> bool:
        """Not for one that a judge scores."""
        return self._is_met_by(reply) != self.is_negated

    def _is_met_by(self, reply: str) -> bool:
        if self.kind in _OF_A_LIST:
            test, _, how_many = self.kind.partition("_")
            met = [_TESTS_OF_TEXT[test](value, reply) for value in self.value]
            return all(met) if how_many == "all" else any(met)
        if self.kind in _OF_JSON:
            found = _as_json(reply) if self.kind == "is_json" else _json_within(reply)
            return any(_fits(value, self.value) for value in found)
        if isinstance(self.value, dict):
            return self.value in _as_json(reply)
        return _TESTS_OF_TEXT[self.kind](as_text(self.value), reply)


def _as_json(reply: str) -> list[object]:
    """Empty if it is none."""
    try:
        return [json.loads(reply)]
    except (ValueError, RecursionError):
        return []


def _json_within(reply: str) -> Iterator[object]:
    for opening in list(re.finditer(r"[{\[]", reply))[:_MAX_OPENINGS]:
        try:
            yield json.JSONDecoder().raw_decode(reply, opening.start())[0]
        except (ValueError, RecursionError):
            continue


def _require_a_schema(schema: object) -> None:
    import jsonschema  # Slow to import, and seldom needed.

    if not isinstance(schema, dict):
        raise ValueError("its value must be a JSON schema, or be left out")
    if re.search(r'"\$(?:ref|dynamicRef)": "[^#]', json.dumps(schema)):  # The library would download it.
        raise ValueError("its schema refers to another document, which is not read")
    try:
        jsonschema.Draft7Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"its value is no JSON schema ({error.message})") from None


def _fits(value: Any, schema: Any) -> bool:
    import jsonschema

    return jsonschema.Draft7Validator(schema).is_valid(value)
