"""Reads a prompt's eval set. Every value is the text that was typed: `42`, `yes` and `1.10` stay as they are."""

import re
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from culprit_mcp.checks.prompt.plain_yaml import load_yaml
from culprit_mcp.search.evidence import RESERVED_PREFIX
from culprit_mcp.search.judges.tasks import JUDGED
from shadow.errors import UserError

MAX_BYTES = 2 << 20
_VARIABLE = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}|\{([\w.-]+)\}")


class Assertion(BaseModel):
    """Something that must hold of a reply. `threshold` is the least score from a judge model."""

    model_config = ConfigDict(extra="forbid")

    type: Literal["exact", "contains", "regex", "llm_judge"]
    value: str
    threshold: float = Field(0.7, ge=0, le=1)

    @field_validator("type", mode="before")
    @classmethod
    def _any_spelling(cls, value: object) -> object:
        return value.strip().lower().replace("-", "_") if isinstance(value, str) else value

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not self.value and self.type != "exact":
            raise ValueError("its value is empty, which every reply would match")
        if self.type == "regex":
            try:
                re.compile(self.value)
            except (re.error, RecursionError, OverflowError) as error:
                raise ValueError(f"its value is no regular expression ({error})") from None
        return self

    def holds(self, reply: str) -> bool:
        if self.type == "regex":
            return bool(re.search(self.value, reply))
        if self.type == "exact":
            return self.value.strip() == reply.strip()
        return self.value.rstrip("\n") in reply  # A YAML block ends with a line break that nobody meant.


class Case(BaseModel):
    """One message for the model, and what its reply must be like."""

    model_config = ConfigDict(extra="forbid")

    id: str = Field(pattern=f"^[^{RESERVED_PREFIX}]")
    input: str = Field(min_length=1)
    description: str = ""
    variables: dict[str, str] = {}
    assertions: list[Assertion] = Field(min_length=1)
    heldout: bool = False

    @field_validator("variables", mode="before")
    @classmethod
    def _may_be_blank(cls, value: object) -> object:
        return {} if value in ("", "null", "~") else value

    @property
    def calls(self) -> int:
        """To the provider, in one run: for the reply, and for each judged assertion."""
        return 1 + sum(assertion.type == JUDGED for assertion in self.assertions)

    def fill(self, template: str) -> str:
        """Replace `{name}` and `{{name}}` for this case's variables. All other braces are text."""
        return _VARIABLE.sub(lambda match: self.variables.get(match[1] or match[2], match[0]), template)


def load_cases(content: bytes, name: str) -> list[Case]:
    if len(content) > MAX_BYTES:
        raise UserError(f"{name} is larger than {MAX_BYTES >> 20} MB; search with a part of its cases.")
    document = load_yaml(content, name)
    entries = document.get("cases") if isinstance(document, dict) else None
    if not entries or not isinstance(entries, list):
        raise UserError(f"{name} has no cases; list them under `cases:`, each with id, input and assertions.")
    cases: dict[str, Case] = {}
    for number, entry in enumerate(entries, 1):
        try:
            case = Case.model_validate(entry)
        except ValidationError as error:
            raise UserError(f"{name}, case {_called(entry, number)}: {_explained(error)}; correct it.") from None
        if case.id in cases:
            raise UserError(f"{name} has two cases with the id {case.id!r}; rename one.")
        cases[case.id] = case
    return list(cases.values())


def _called(entry: object, number: int) -> str:
    match entry:
        case {"id": str(name)} if name:
            return repr(name)
    return f"number {number}"


def _explained(error: ValidationError) -> str:
    # A misspelt field is both unknown and missing, and the first says more.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    field = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
    reason = {
        "missing": "is missing",
        "extra_forbidden": "is not a known field",
        "string_type": "must be text (quote it if it starts with a bracket or a brace)",
        "model_type": "must be a mapping of fields",
    }.get(problem["type"], f"is wrong ({problem['msg'].removeprefix('Value error, ')})")
    return f"{field or 'it'} {reason}"
