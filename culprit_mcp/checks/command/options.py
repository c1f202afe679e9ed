"""The options of a command's search."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from culprit_mcp.options import CheckKind, Option, Options
from culprit_mcp.other_tools.commands import pointer

if TYPE_CHECKING:
    from culprit_mcp.request import Request


class CommandOptions(Options):
    """The command to search with."""

    command: Annotated[
        str | None,
        Option(
            "One shell string. By default, the agent's last failed command.",
            hint="The failing command, as you typed it; by default your last failed one",
            may_hold_secrets=True,
            is_repeated=True,
        ),
    ] = None
    narrow: Annotated[bool, Option("Always run the whole command, not just its failing tests.", is_repeated=True)] = (
        True
    )


def pasting_mistakes(command: str | None) -> Iterator[str]:
    if command and "\N{NO-BREAK SPACE}" in command.partition(" ")[0]:
        yield "The command holds no-break spaces, as pasted text can; type it with plain ones."


def _mistakes(request: "Request") -> Iterator[str]:
    if request.command is not None and not request.command.strip():
        yield "The command is empty; give the one that fails."
    if elsewhere := pointer(["bisect", (request.command or "").strip()]):
        yield elsewhere
    if request.measure and request.check_kind is COMMAND and not request.command:
        yield "--measure needs the command whose number it is; give it."
    yield from pasting_mistakes(request.command)


COMMAND = CheckKind("command", "culprit_mcp.checks.command.check:CommandCheck", chosen_by="command", mistakes=_mistakes)
