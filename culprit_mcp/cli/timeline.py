"""record, log, show, blame, forget and gc."""

import sys
from typing import Annotated

import typer

from culprit_mcp.cli.terminal import Json, emit, workspace_here
from culprit_mcp.reports.card import change_card
from culprit_mcp.reports.timeline import blame_lines, log_lines
from culprit_mcp.text import listed, one_line

Session = Annotated[str | None, typer.Option(help="A session's id.")]
Edit = Annotated[str, typer.Argument(help="An edit's number, a range (3-7, turn:2, since-pass) or a commit.")]
File = Annotated[str | None, typer.Option(metavar="PATH", help="Only this file or folder.")]


def record(
    session: Session = None,
    prompt: Annotated[str | None, typer.Option(help="What the change was for. A new text starts a new turn.")] = None,
    tool: Annotated[str | None, typer.Option(help="The tool that made the change.")] = None,
    model: Annotated[str | None, typer.Option(help="The model that made the change.")] = None,
    as_json: Json = False,
) -> None:
    """Take a snapshot now."""
    from culprit_mcp.operations import timeline

    with workspace_here() as workspace:
        result = timeline.record(workspace, session, prompt, tool, model)
    emit(result, "\n".join([result.message, *_left_out(result.left_out)]), as_json)


def log(session: Session = None, file: File = None, as_json: Json = False) -> None:
    """List the recorded edits by turn, oldest first, with the agent's checks."""
    from culprit_mcp.operations import timeline

    with workspace_here() as workspace:
        result = timeline.log(workspace, session, file)
    lines = (
        log_lines(result.edits, result.checks)
        if result.edits
        else ["No edit is recorded yet; `culprit-mcp install` sets recording up."]
    )
    emit(result, "\n".join([*lines, *_left_out(result.left_out), *(f"Note: {note}" for note in result.notes)]), as_json)


def show(edit: Edit, file: File = None, as_json: Json = False) -> None:
    """Show one edit with its diff, or the net diff of a range."""
    from culprit_mcp.operations import timeline

    with workspace_here() as workspace:
        change = timeline.show(workspace, edit, file)
    emit(change, change_card(change, limit=sys.maxsize), as_json)


def blame(
    place: Annotated[str, typer.Argument(metavar="PATH[:LINE[-LINE]]", help="A file, or some of its lines.")],
    as_json: Json = False,
) -> None:
    """Show which edit, turn and prompt last wrote each line."""
    from culprit_mcp.operations.blame import blame

    with workspace_here() as workspace:
        result = blame(workspace, place)
    lines = blame_lines(result, result.lines) if result.lines else ["It is empty."]
    emit(result, "\n".join([one_line(result.path), *lines, *(f"Note: {note}" for note in result.notes)]), as_json)


def forget(
    path: Annotated[str, typer.Argument(help="A file or a folder. It stays on disk.")], as_json: Json = False
) -> None:
    """Remove a file's content from the whole store, and record it no more."""
    from culprit_mcp.operations.forget import forget

    with workspace_here() as workspace:
        result = forget(workspace, path)
    emit(result, result.message, as_json)


def gc(
    keep: Annotated[int | None, typer.Option(min=0, help="How many sessions to keep. By default 10.")] = None,
    as_json: Json = False,
) -> None:
    """Drop old sessions and free their disk space."""
    from culprit_mcp.operations import timeline

    with workspace_here() as workspace:
        result = timeline.gc(workspace, keep)
    emit(result, result.message, as_json)


def _left_out(paths: dict[str, str]) -> list[str]:
    if not paths:
        return []
    items = [f"{one_line(path, 80)} ({why})" for path, why in paths.items()]
    return [f"Note: left out of snapshots: {listed(items)}"]
