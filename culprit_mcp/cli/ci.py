"""ci."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from culprit_mcp.cli.flags import options_from, with_flags
from culprit_mcp.cli.search import ProgressOption
from culprit_mcp.cli.terminal import Json, controlled, emit, workspace_here
from culprit_mcp.reports.card import search_card
from culprit_mcp.request import CI_OPTIONS
from culprit_mcp.text import inline_code, one_line
from shadow.errors import UserError

_EXIT_CODES = {"no_regression": 0, "regression": 1, "cannot_tell": 2}


@with_flags(CI_OPTIONS)
def ci(
    command: Annotated[str | None, typer.Argument(help="One shell string. By default, the settings' check.")] = None,
    *,
    base: Annotated[str, typer.Option(metavar="REV", help="The branch to merge into, or the last commit that passed.")],
    head: Annotated[str, typer.Option(metavar="REV", help="The commit to judge.")] = "HEAD",
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the Markdown report here too.")] = None,
    progress: ProgressOption = "auto",
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Be a gate: exit 0 with no regression since --base, 1 with one, and 2 if that cannot be told."""
    from culprit_mcp.operations.ci import ci

    try:
        with workspace_here() as workspace, controlled(progress) as control:
            control.ask = lambda question: None  # A job's standard input may stay open, with nobody behind it.
            result = ci(workspace, base, head, options_from({"command": command, **flags}), control)
    except UserError as error:
        _publish(f"## Cannot tell\n\n{inline_code(str(error))}\n", out)
        raise
    _publish(result.report, out)
    emit(result, search_card(result), as_json)
    if result.verdict == "cannot_tell":
        remedy = " Add --yes to allow them." if result.question and result.question.kind == "cost" else ""
        print(one_line(result.message, 2000) + remedy, file=sys.stderr)
    raise typer.Exit(_EXIT_CODES[result.verdict])


def _publish(report: str, out: Path | None) -> None:
    """A report that cannot be written does not change the verdict."""
    for path, mode in ((os.environ.get("GITHUB_STEP_SUMMARY"), "a"), (out, "w")):
        if not path:
            continue
        try:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            with open(path, mode, encoding="utf-8") as file:
                file.write(f"\n{report}" if mode == "a" else report)
        except OSError as error:
            print(f"The report cannot be written to {one_line(str(path))} ({error.strerror}).", file=sys.stderr)
