"""Makes the flags of a command from the options' declarations."""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

from culprit_mcp.options import SHARE, TIME, Function, flag, spreading
from culprit_mcp.request import OPTIONS, Request, typed_name


def with_flags(names: Iterable[str], **helps: str) -> Callable[[Function], Function]:
    """Give a command these options as its `**flags`. `helps` replaces the help of some, where they mean more."""
    return spreading(_parameter(name, helps.get(name) or OPTIONS[name].help) for name in names)


def options_from(flags: dict[str, Any]) -> dict[str, Any]:
    """Only those that were given, since the others must leave the settings' values alone."""
    options = {}
    for name, value in flags.items():
        if value is True:
            options[name] = not Request.model_fields[name].default
        elif value is not None and value is not False:
            options[name] = value
    return options


def _parameter(name: str, help: str | None) -> inspect.Parameter:
    option, field = OPTIONS[name], Request.model_fields[name]
    is_a_switch = field.annotation is bool
    spellings = [flag(f"no_{name}" if field.default is True else typed_name(name))]
    if option.short_flag:
        spellings.append(option.short_flag)
    declaration = typer.Option(*spellings, help=help, metavar=option.metavar)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if is_a_switch else None,
        annotation=Annotated[bool if is_a_switch else _type_of(name), declaration],
    )


def _type_of(name: str) -> Any:
    if OPTIONS[name].metavar in (TIME, SHARE):  # The request reads these, and says what is wrong with them.
        return str | None
    declared: Any = Request.model_fields[name].annotation
    return declared | None
