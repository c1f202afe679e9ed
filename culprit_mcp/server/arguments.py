"""Makes the arguments of a tool from the options' declarations."""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from pydantic import Field

from culprit_mcp.options import TIME, Function, spreading
from culprit_mcp.request import OPTIONS, Request


def with_arguments(names: Iterable[str]) -> Callable[[Function], Function]:
    """Give a tool these options as its `**options`. Those that a call leaves out are None."""
    return spreading(map(_parameter, names))


def _parameter(name: str) -> inspect.Parameter:
    option, field = OPTIONS[name], Request.model_fields[name]
    declared: Any = str | float if option.metavar == TIME else field.annotation
    annotation = Annotated[declared | None, Field(description=option.hint, validation_alias=field.alias)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
