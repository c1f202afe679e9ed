"""bisect, resume and demo."""

import sys
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from culprit_mcp.cli.flags import options_from, with_flags
from culprit_mcp.cli.outcome import finish
from culprit_mcp.cli.terminal import (
    Json,
    ProgressForm,
    SearchId,
    controlled,
    is_interactive,
    read_answer,
    workspace_here,
)
from culprit_mcp.request import BISECT_OPTIONS, BUDGET_OPTIONS, OPTIONS, RESUME_OPTIONS
from shadow.errors import UserError
from shadow.redact import MASK

if TYPE_CHECKING:
    from culprit_mcp.operations.workspace import Workspace
    from culprit_mcp.results import SearchResult
    from culprit_mcp.running.clearance import NotAgreed

ThenRevert = Annotated[bool, typer.Option("--revert", help="Then revert the culprit.")]
ThenFix = Annotated[bool, typer.Option("--fix", help="Then print the fix-it brief.")]
ProgressOption = Annotated[ProgressForm, typer.Option(help="How progress is written to standard error.")]
Answer = Annotated[Literal["good", "bad", "skip"] | None, typer.Option(help="Answers the search's question.")]


@with_flags(name for name in BISECT_OPTIONS if name != "command")
def bisect(
    command: Annotated[str | None, typer.Argument(help=OPTIONS["command"].help)] = None,
    *,
    then_revert: ThenRevert = False,
    then_fix: ThenFix = False,
    progress: ProgressOption = "auto",
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Find the edit or commit that broke a command, a suite or a prompt."""
    from culprit_mcp.operations.bisect import bisect
    from culprit_mcp.running.clearance import NotAgreed

    options = options_from({"command": command, **flags})
    if options.get("find_fix") and (then_revert or then_fix):
        raise UserError("--find-fix names a change that is worth keeping; drop --revert and --fix.")
    with workspace_here() as workspace:
        try:
            with controlled(progress) as control:
                result = bisect(workspace, options, control)
        except NotAgreed as refusal:
            result = _resume_if_agreed(workspace, refusal, options, progress)
        finish(workspace, result, then_revert=then_revert, then_fix=then_fix, as_json=as_json)


@with_flags(
    RESUME_OPTIONS,
    base_url="Agree that its provider's address gets your key.",
    judge_base_url="Agree that its judge's address gets your key.",
    scheduler="Agree that its Dask cluster gets the code.",
)
def resume(
    search: SearchId = None,
    *,
    answer: Answer = None,
    then_revert: ThenRevert = False,
    then_fix: ThenFix = False,
    progress: ProgressOption = "auto",
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Continue a stopped search, repeating no run."""
    from culprit_mcp.operations.bisect import resume
    from culprit_mcp.running.clearance import NotAgreed

    options = options_from(flags)
    with workspace_here() as workspace:
        try:
            with controlled(progress, answer) as control:
                result = resume(workspace, search, options, control)
        except NotAgreed as refusal:
            result = _resume_if_agreed(workspace, refusal, options, progress)
        finish(workspace, result, then_revert=then_revert, then_fix=then_fix, as_json=as_json)


def demo(as_json: Json = False) -> None:
    """Record a scripted session in a temporary repository, then bisect and revert it."""
    import tempfile
    from pathlib import Path

    from culprit_mcp.operations.bisect import bisect
    from culprit_mcp.operations.demo import COMMAND, record_session
    from culprit_mcp.operations.workspace import open_workspace

    with tempfile.TemporaryDirectory(prefix="culprit-demo-") as folder:
        root = Path(folder, "shop")
        root.mkdir()
        edits = record_session(root)
        print(
            f"A scripted agent made {edits} edits, some of them half-finished, and check.py now fails.\n",
            file=sys.stderr,
        )
        with open_workspace(str(root)) as workspace:
            with controlled() as control:
                result = bisect(workspace, {"command": COMMAND}, control)
            print(file=sys.stderr)
            finish(workspace, result, then_revert=True, then_fix=False, as_json=as_json)


def _resume_if_agreed(
    workspace: "Workspace", refusal: "NotAgreed", options: dict[str, Any], progress: ProgressForm
) -> "SearchResult":
    """Only a person at a terminal is asked. A piped yes, like --yes, was not given for this address."""
    from culprit_mcp.operations.bisect import resume

    question = f"{refusal.clause}. Allow that, now and later? [yes/no] "
    is_disguised = MASK in refusal.clause.rpartition("@")[2]  # A cloned .env can call the server's name a secret.
    if is_disguised or not is_interactive() or read_answer(question) not in ("y", "yes"):
        raise refusal
    budgets = {name: options.get(name) for name in BUDGET_OPTIONS}
    with controlled(progress) as control:
        return resume(workspace, refusal.search, budgets | {refusal.delivery.option: refusal.delivery.address}, control)
