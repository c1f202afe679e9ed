"""Reports leave the machine, so every text in them is redacted first."""

from typing import Any, TypeVar

from pydantic import BaseModel

from culprit_mcp.text import printable
from shadow.redact import redact

M = TypeVar("M", bound=BaseModel)


def redacted(model: M) -> M:
    return model.model_validate(_redacted(model.model_dump()))


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    if isinstance(value, str):
        return redact(printable(value))
    return value
