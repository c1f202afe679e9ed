"""Fills a case's variables into a prompt, by the rules of the tool that the cases were written for."""

import json
import re
from contextlib import suppress
from string import Formatter
from typing import Any, Literal

from culprit_mcp.documents.values import as_text
from shadow.errors import UserError

Style = Literal["culprit-mcp", "culprit-ai", "promptfoo", "rows"]
_DOUBLE = r"\{\{\s*(?P<double>[\w.-]+)\s*\}\}"
_PLACEHOLDER = re.compile(_DOUBLE + r"|\{(?P<single>[\w.-]+)\}")
_LOGIC = re.compile(r"\{%|\{\{\s*\w+\s*[|.\[]")


class BrokenTemplate(UserError):
    """A prompt with loops or filters cannot be filled in."""


def fill_variables(template: str, variables: dict[str, Any], style: Style) -> str:
    """All braces but those around a variable's name are text, unless the style says otherwise."""
    if style in ("promptfoo", "rows") and _LOGIC.search(template):
        return _rendered(template, variables)
    if style == "culprit-ai" and _is_a_format_string(template):
        parts = Formatter().parse(template)
        return "".join(text + (as_text(variables.get(name, f"{{{name}}}")) if name else "") for text, name, *_ in parts)

    def fill(placeholder: re.Match[str]) -> str:
        name = placeholder["double"] or (style != "promptfoo" and placeholder["single"])
        return as_text(variables[name]) if name and name in variables else placeholder[0]

    return _PLACEHOLDER.sub(fill, template)


def mentions(template: str, variable: str) -> bool:
    return bool(re.search(rf"\{{{re.escape(variable)}\}}|\{{[{{%][^}}]{{0,200}}\b{re.escape(variable)}\b", template))


def _is_a_format_string(template: str) -> bool:
    with suppress(ValueError):
        return all(name is None or name.isidentifier() for _, name, *_ in Formatter().parse(template))
    return False


def _rendered(template: str, variables: dict[str, Any]) -> str:
    """promptfoo's templates are Nunjucks, which is modelled on Jinja."""
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    environment = ImmutableSandboxedEnvironment(keep_trailing_newline=True)
    environment.filters["dump"] = lambda value: json.dumps(value, ensure_ascii=False)
    try:
        return environment.from_string(template).render(variables)
    except Exception as error:  # A template's expressions may raise anything.
        raise BrokenTemplate(f"A template cannot be filled in ({error}); run promptfoo as the command.") from None
