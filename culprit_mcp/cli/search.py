"""bisect, resume and demo."""

import sys
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from culprit_mcp.cli.terminal import (
    Json,
    ProgressForm,
    SearchId,
    Workers,
    controlled,
    emit,
    is_interactive,
    read_answer,
    show,
    workspace_here,
)
from culprit_mcp.reports.calls import command_line
from culprit_mcp.text import one_line

if TYPE_CHECKING:
    from culprit_mcp.operations.workspace import Workspace
    from culprit_mcp.results import RevertResult, SearchResult
    from culprit_mcp.running.clearance import NotAgreed


def _text(help: str, *names: str, metavar: str = "TEXT") -> Any:
    return typer.Option(*names, help=help, metavar=metavar)


MaxRuns = Annotated[int | None, typer.Option(help="Stop, resumably, after this many runs.")]
TimeBudget = Annotated[str | None, _text("Stop, resumably, after this long, such as 20m.", metavar="TIME")]
BudgetUsd = Annotated[float | None, typer.Option(help="Stop, resumably, when the reported costs reach this.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask about the number of provider calls.")]
ThenRevert = Annotated[bool, typer.Option("--revert", help="Then revert the culprit.")]
ThenFix = Annotated[bool, typer.Option("--fix", help="Then print the fix-it brief.")]
ProgressOption = Annotated[ProgressForm, typer.Option(help="How progress is written to standard error.")]
_NOT_FOR_THE_SEARCH = ("then_revert", "then_fix", "progress", "as_json", "no_reuse", "no_staged")


def bisect(
    context: typer.Context,
    command: Annotated[
        str | None, typer.Argument(help="One shell string. By default, the agent's last failed command.")
    ] = None,
    session: Annotated[
        str | None, _text("Search from this session's start. By default, the latest's.", metavar="ID")
    ] = None,
    start: Annotated[str | None, _text("Search from turn:N or edit:N.", "--from", metavar="PLACE")] = None,
    good: Annotated[
        str | None, _text("Search commits, from this one at which the check passed.", metavar="REV")
    ] = None,
    bad: Annotated[str | None, _text("The commit at which it fails. By default, HEAD.", metavar="REV")] = None,
    file: Annotated[
        str | None, _text("Suspect only changes to this path; the prompt of an eval set.", metavar="PATH")
    ] = None,
    suite: Annotated[str | None, _text("A folder of tasks, in place of COMMAND.", metavar="DIR")] = None,
    task_command: Annotated[
        str | None, _text("Runs one task. {task}, {id} and {seed} are filled in.", metavar="CMD")
    ] = None,
    suite_ref: Annotated[
        str | None, _text("Take the suite from this commit or edit:N, not the bad end.", metavar="REV")
    ] = None,
    k: Annotated[int | None, typer.Option("--k", help="Repetitions of a task. By default 3.")] = None,
    no_staged: Annotated[bool, typer.Option("--no-staged", help="Repeat every task at both ends.")] = False,
    eval_set: Annotated[str | None, _text("A prompt's YAML cases, in place of COMMAND.", metavar="FILE")] = None,
    provider: Annotated[
        Literal["openai", "anthropic"] | None, typer.Option(help="By default, told from the model.")
    ] = None,
    base_url: Annotated[str | None, _text("The provider's address, such as a local server's.", metavar="URL")] = None,
    model: Annotated[str | None, _text("The model that answers the cases.", metavar="NAME")] = None,
    judge_model: Annotated[str | None, _text("The model for llm_judge. By default, the same.", metavar="NAME")] = None,
    yes: Yes = False,
    confidence: Annotated[str | None, _text("When to stop. By default 0.99.", metavar="SHARE")] = None,
    runs: Annotated[int | None, typer.Option(help="At least this many runs at each step.")] = None,
    deterministic: Annotated[bool, typer.Option("--deterministic", help="Trust every single run.")] = False,
    timeout: Annotated[str | None, _text("The limit on one run. By default 5m.", metavar="TIME")] = None,
    max_runs: MaxRuns = None,
    time_budget: TimeBudget = None,
    budget_usd: BudgetUsd = None,
    pin: Annotated[list[str] | None, _text("Use today's version of this path in every state.", metavar="PATH")] = None,
    setup: Annotated[str | None, _text("Prepares each state. One where it fails is skipped.", metavar="CMD")] = None,
    link: Annotated[list[str] | None, _text("Share this ignored path rather than copy it.", metavar="PATH")] = None,
    workers: Workers = None,
    scheduler: Annotated[str | None, _text("Run on this Dask cluster.", metavar="ADDRESS")] = None,
    no_reuse: Annotated[bool, typer.Option("--no-reuse", help="Ignore earlier searches' runs.")] = False,
    then_revert: ThenRevert = False,
    then_fix: ThenFix = False,
    progress: ProgressOption = "auto",
    as_json: Json = False,
) -> None:
    """Find the edit or commit that broke a command, a suite or a prompt."""
    from culprit_mcp.operations.bisect import bisect
    from culprit_mcp.running.clearance import NotAgreed

    # A flag that is not given must leave the settings' value alone.
    given = {name: value for name, value in context.params.items() if value is not False and value != ()}
    options = {name: value for name, value in given.items() if name not in _NOT_FOR_THE_SEARCH}
    options |= {"reuse": False if no_reuse else None, "staged": False if no_staged else None}
    with workspace_here() as workspace:
        try:
            with controlled(progress) as control:
                result = bisect(workspace, options, control)
        except NotAgreed as refusal:
            result = _resume_if_agreed(workspace, refusal, options, progress)
        _finish(workspace, result, then_revert, then_fix, as_json)


def resume(
    search: SearchId = None,
    max_runs: MaxRuns = None,
    time_budget: TimeBudget = None,
    budget_usd: BudgetUsd = None,
    workers: Workers = None,
    yes: Yes = False,
    base_url: Annotated[str | None, _text("Agree that its provider's address gets your key.", metavar="URL")] = None,
    scheduler: Annotated[str | None, _text("Agree that its Dask cluster gets the code.", metavar="ADDRESS")] = None,
    answer: Annotated[
        Literal["good", "bad", "skip"] | None, typer.Option(help="Answers the search's question.")
    ] = None,
    then_revert: ThenRevert = False,
    then_fix: ThenFix = False,
    progress: ProgressOption = "auto",
    as_json: Json = False,
) -> None:
    """Continue a stopped search, repeating no run."""
    from culprit_mcp.operations.bisect import resume
    from culprit_mcp.running.clearance import NotAgreed

    options = {
        "max_runs": max_runs,
        "time_budget": time_budget,
        "budget_usd": budget_usd,
        "workers": workers,
        "yes": yes or None,
        "base_url": base_url,
        "scheduler": scheduler,
    }
    with workspace_here() as workspace:
        try:
            with controlled(progress, answer) as control:
                result = resume(workspace, search, options, control)
        except NotAgreed as refusal:
            result = _resume_if_agreed(workspace, refusal, options, progress)
        _finish(workspace, result, then_revert, then_fix, as_json)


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
            _finish(workspace, result, True, False, as_json)


def _resume_if_agreed(
    workspace: "Workspace", refusal: "NotAgreed", options: dict[str, Any], progress: ProgressForm
) -> "SearchResult":
    """Only a person at a terminal is asked. A piped yes, like --yes, was not given for this address."""
    from culprit_mcp.operations.bisect import resume

    question = f"{refusal.clause}. Allow that, now and later? [yes/no] "
    if not is_interactive() or read_answer(question) not in ("y", "yes"):
        raise refusal
    budgets = {name: options.get(name) for name in ("max_runs", "time_budget", "budget_usd")}
    with controlled(progress) as control:
        return resume(workspace, refusal.search, budgets | {refusal.delivery.option: refusal.delivery.address}, control)


def _finish(workspace: "Workspace", result: "SearchResult", then_revert: bool, then_fix: bool, as_json: bool) -> None:
    from culprit_mcp.operations.searches import fix_it
    from culprit_mcp.reports.card import revert_card, search_card

    card, extra = search_card(result), dict[str, Any]()
    code = {"found": 0, "error": 2}.get(result.status, 1)
    if not as_json:
        show(card)
    if result.culprit and not (then_revert or then_fix or as_json) and is_interactive():
        choice = read_answer("\nWhat now? [f]ix-it brief, [r]evert, [n]othing: ") or ""
        then_fix, then_revert = choice.startswith("f"), choice.startswith("r")
    if result.culprit and then_fix:
        extra["brief"] = fix_it(workspace, result.search)[1]
        if not as_json:
            show(f"\n{extra['brief']}")
    if result.culprit and then_revert:
        reverted = _revert_culprit(workspace, result)
        extra["revert"], code = reverted.model_dump(mode="json"), int(reverted.status != "reverted")
        if not as_json:
            show(f"\n{revert_card(reverted)}")
    if as_json:
        emit(result, card, as_json, card=card, **extra)
    elif result.resumable or result.retry or (result.culprit and not extra):
        show(f"\nNext: {_next_command(workspace, result)}")
    if code == 2:
        print(one_line(result.message, 2000), file=sys.stderr)
    raise typer.Exit(code)


def _revert_culprit(workspace: "Workspace", result: "SearchResult") -> "RevertResult":
    from culprit_mcp.operations.revert import revert

    assert result.culprit
    with controlled("none") as control:
        return revert(workspace, result.culprit.reference, control, hunks_only=result.only_hunks_undo)


def _next_command(workspace: "Workspace", result: "SearchResult") -> str:
    if result.revert_conflicts:
        return f"culprit-mcp fix-it {result.search}"
    if result.culprit:
        hunks = " --hunks" * result.only_hunks_undo
        return f"culprit-mcp revert {result.culprit.reference}{hunks}, or culprit-mcp fix-it {result.search}"
    if result.retry:
        return command_line(result.retry, "culprit-mcp", workspace.root)
    flags = {"cost": " --yes", "verdict": " --answer good|bad|skip"}
    return f"culprit-mcp resume {result.search}{flags[result.question.kind] if result.question else ''}"
