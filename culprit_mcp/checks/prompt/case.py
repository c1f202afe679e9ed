"""One case of an eval set."""

import difflib
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from culprit_mcp.checks.prompt.assertions import Assertion
from culprit_mcp.checks.prompt.templates import Style, fill_variables
from culprit_mcp.documents.values import typed
from culprit_mcp.search.evidence import RESERVED_PREFIX
from culprit_mcp.search.judges.tasks import JUDGED
from shadow.errors import UserError

_LIKE_A_TYPO = 0.75  # How alike an unknown field's name must be to that of a missing one.


class Case(BaseModel):
    """What the model is asked, and what its reply must be like."""

    model_config = ConfigDict(extra="forbid")

    id: str = Field(pattern=f"^[^{RESERVED_PREFIX}]")
    input: str = ""  # The user's message. Without one, the variables are all that sets the case apart.
    description: str = ""
    variables: dict[str, Any] = {}
    assertions: list[Assertion] = []
    heldout: bool = False

    @model_validator(mode="before")
    @classmethod
    def _without_extra_fields(cls, fields: Any) -> Any:
        """People note tags and owners on a case. A misspelt field stays, and is refused."""
        if not isinstance(fields, dict):
            return fields
        missing = [name for name in cls.model_fields if name not in fields]
        return {
            name: value
            for name, value in fields.items()
            if name in cls.model_fields or difflib.get_close_matches(name.lower(), missing, 1, _LIKE_A_TYPO)
        }

    @field_validator("variables", mode="before")
    @classmethod
    def _with_types_below_the_top(cls, variables: object) -> object:
        if not isinstance(variables, dict):
            return {} if variables in ("", "null", "~") else variables
        return {name: str(own) if isinstance(own, str) else typed(own) for name, own in variables.items()}

    @property
    def calls(self) -> int:
        """To the provider, in one run: for the reply, and for each judged assertion."""
        return 1 + sum(assertion.kind == JUDGED for assertion in self.assertions)

    def message(self, style: Style) -> str:
        """Only in our own format is the input a template too."""
        return fill_variables(self.input, self.variables, style) if style == "culprit-mcp" else self.input


def case_from(entry: object, number: int, source: str) -> Case:
    try:
        return Case.model_validate(entry)
    except ValidationError as error:
        raise UserError(f"{source}, case {_called(entry, number)}: {_explained(error)}; correct it.") from None


def _called(entry: object, number: int) -> str:
    match entry:
        case {"id": str(name)} if name:
            return repr(name)
    return f"number {number}"


def _explained(error: ValidationError) -> str:
    # A misspelt field is both unknown and missing, and the first says more.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    place = problem["loc"][:3]  # What follows names the member of a union.
    field = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
    reason = {
        "missing": "is missing",
        "extra_forbidden": "is not a known field",
        "string_type": "must be text (quote it if it starts with a bracket or a brace)",
        "model_type": "must be a mapping of fields",
    }.get(problem["type"], f"is wrong ({problem['msg'].removeprefix('Value error, ')})")
    return f"{field or 'it'} {reason}"
