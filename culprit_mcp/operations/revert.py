"""Undoing one edit or commit, and nothing else."""

from contextlib import ExitStack

from culprit_mcp.repair.blamed import check_again, responsible_hunks, search_that_blamed, whole
from culprit_mcp.repair.reverting import take_out
from culprit_mcp.results import RevertResult
from culprit_mcp.workspace.control import Control
from culprit_mcp.workspace.references import open_change
from culprit_mcp.workspace.workspace import Workspace


def revert(
    workspace: Workspace,
    reference: str | int,
    control: Control,
    *,
    dry_run: bool = False,
    hunks_only: bool = False,
    check_within: float | None = None,
) -> RevertResult:
    """`hunks_only` undoes just the hunks that a search found responsible. `check_within` limits the run afterwards."""
    with ExitStack() as stack:
        named = stack.enter_context(open_change(workspace, reference))
        search = search_that_blamed(workspace.ledger, named.change)
        part = stack.enter_context(responsible_hunks(workspace, named.change, search)) if hunks_only else whole(named)
        result = take_out(workspace, named.change, part, control, dry_run=dry_run)
    if search and result.status == "reverted" and not dry_run:
        check_again(workspace, search, result, control, check_within)
    return result
