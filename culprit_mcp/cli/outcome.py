"""How a search ends on the command line: its card, what follows from it, and the exit code."""

import sys
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from culprit_mcp.cli.terminal import controlled, is_interactive, print_json, read_answer, show
from culprit_mcp.reports.calls import command_line
from culprit_mcp.reports.card import revert_card, search_card
from culprit_mcp.results import Change, RevertResult, SearchResult
from culprit_mcp.text import one_line

if TYPE_CHECKING:
    from culprit_mcp.operations.workspace import Workspace

_FLAGS_THAT_ANSWER = {"cost": "--yes", "verdict": "--answer good|bad|skip"}


def finish(
    workspace: "Workspace", result: SearchResult, *, then_revert: bool, then_fix: bool, as_json: bool
) -> NoReturn:
    card = search_card(result)
    say = _say_nothing if as_json else show
    say(card)
    extra: dict[str, Any] = {}  # Further fields of the JSON.
    code = {"found": 0, "error": 2}.get(result.status, 1)
    is_to_be_mended = result.culprit is not None and result.aim != "fix"
    if is_to_be_mended and not (then_revert or then_fix or as_json) and is_interactive():
        then_revert, then_fix = _ask_what_follows()
    if is_to_be_mended and then_fix:
        extra["brief"] = _brief(workspace, result)
        say(f"\n{extra['brief']}")
    if result.culprit and is_to_be_mended and then_revert:
        reverted = _revert(workspace, result.culprit, hunks_only=result.only_hunks_undo)
        extra["revert"] = reverted.model_dump(mode="json")
        code = 0 if reverted.status == "reverted" else 1
        say(f"\n{revert_card(reverted)}")
    if result.resumable or result.retry or (is_to_be_mended and not extra):
        say(f"\nNext: {_next_command(result, workspace.root)}")
    if as_json:
        print_json(result, card=card, **extra)
    if code == 2:
        print(one_line(result.message, 2000), file=sys.stderr)
    raise typer.Exit(code)


def _say_nothing(text: str) -> None:
    """Standard output is to hold only the JSON."""


def _ask_what_follows() -> tuple[bool, bool]:
    """Whether to revert, and whether to print the brief."""
    choice = read_answer("\nWhat now? [f]ix-it brief, [r]evert, [n]othing: ")
    if not choice:
        return False, False
    return choice.startswith("r"), choice.startswith("f")


def _brief(workspace: "Workspace", result: SearchResult) -> str:
    from culprit_mcp.operations.searches import fix_it

    _, brief = fix_it(workspace, result.search)
    return brief


def _revert(workspace: "Workspace", culprit: Change, *, hunks_only: bool) -> RevertResult:
    from culprit_mcp.operations.revert import revert

    with controlled("none") as control:
        return revert(workspace, culprit.reference, control, hunks_only=hunks_only)


def _next_command(result: SearchResult, root: str) -> str:
    fix_it = f"culprit-mcp fix-it {result.search}"
    if result.culprit and result.aim != "fix":
        if result.revert_conflicts:
            return fix_it
        hunks = " --hunks" if result.only_hunks_undo else ""
        return f"culprit-mcp revert {result.culprit.reference}{hunks}, or {fix_it}"
    if result.retry:
        return command_line(result.retry, "culprit-mcp", root)
    if result.question:
        return f"culprit-mcp resume {result.search} {_FLAGS_THAT_ANSWER[result.question.kind]}"
    return f"culprit-mcp resume {result.search}"
