"""revert, fix-it, verify-fix, fix and report."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from culprit_mcp.cli.flags import options_from, with_flags
from culprit_mcp.cli.terminal import Json, SearchId, controlled, emit, show, workspace_here
from culprit_mcp.cli.timeline import Edit, File
from culprit_mcp.reports.card import revert_card, verification_card
from culprit_mcp.request import REPAIR_OPTIONS, VERIFY_OPTIONS
from culprit_mcp.results import Verification


def revert(
    edit: Edit,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change, and write nothing.")] = False,
    hunks: Annotated[
        bool, typer.Option("--hunks", help="Undo only the hunks that a search found responsible.")
    ] = False,
    file: File = None,
    with_others: Annotated[
        bool, typer.Option("--with-others", help="In a range, undo outside edits and other sessions' too.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Undo one edit, a range of them or a commit, and keep all that came after it."""
    from culprit_mcp.operations.revert import revert

    with workspace_here() as workspace, controlled("none") as control:
        result = revert(workspace, edit, control, dry_run=dry_run, hunks_only=hunks, file=file, with_others=with_others)
    way_back = f"\nTo take this back: culprit-mcp revert {result.edit}" if result.edit else ""
    emit(result, revert_card(result) + way_back, as_json)
    raise typer.Exit(0 if result.status == "reverted" else 1)


def fix_it(search: SearchId = None, as_json: Json = False) -> None:
    """Print the brief from which an agent can repair the culprit."""
    from culprit_mcp.operations.searches import fix_it

    with workspace_here() as workspace:
        result, brief = fix_it(workspace, search)
    if as_json:
        print(json.dumps({"search": result.search, "brief": brief}))
    else:
        show(brief)


@with_flags(VERIFY_OPTIONS, k="Repetitions of each task. By default, the search's.")
def verify_fix(search: SearchId = None, *, as_json: Json = False, **flags: Any) -> None:
    """Judge today's files as a repair of the culprit."""
    from culprit_mcp.operations.verify import verify_fix

    with workspace_here() as workspace, controlled() as control:
        verdict = verify_fix(workspace, search, options_from(flags), control)
    _finish(verdict, as_json)


@with_flags([*REPAIR_OPTIONS, "budget_usd", "workers"], budget_usd="On top of the search. By default 2.00.")
def fix(
    search: SearchId = None,
    agent: Annotated[str | None, typer.Option(metavar="COMMAND", help="Gets the brief on standard input.")] = None,
    *,
    replay: Annotated[bool, typer.Option("--replay", help="Use only what the ledger holds.")] = False,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Let an agent repair the culprit in a scratch worktree. The outcome is a verified patch."""
    from culprit_mcp.operations.fix import fix

    with workspace_here() as workspace, controlled() as control:
        verdict = fix(workspace, search, agent, options_from(flags), control, replay=replay)
    _finish(verdict, as_json)


def report(
    search: SearchId = None,
    form: Annotated[
        Literal["markdown", "html"] | None, typer.Option("--format", help="By default, told from --out.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="By default, standard output.")] = None,
    as_json: Json = False,
) -> None:
    """Write the evidence up, for a person or a pull request."""
    from culprit_mcp.operations.searches import report

    if not form:
        form = "html" if out and out.suffix.lower() in (".html", ".htm") else "markdown"
    with workspace_here() as workspace:
        text = report(workspace, search, form)
        if out:
            out.parent.mkdir(parents=True, exist_ok=True)
            out.write_text(text, encoding="utf-8")
    if as_json:
        print(json.dumps({"format": form, "out": str(out) if out else None, "report": text}))
    elif out:
        show(f"Wrote {out}.")
    else:
        print(text, end="")


def _finish(verdict: Verification, as_json: bool) -> None:
    card = verification_card(verdict)
    if verdict.patch_file:
        card += f"\n\nTo apply it, in the project's root: git apply {shlex.quote(verdict.patch_file)}"
    emit(verdict, card, as_json)
    raise typer.Exit(1 if verdict.status == "unverified" else 0)
