"""Undoing one edit, a range of them or a commit, and nothing else."""

from culprit_mcp.repair.blamed import check_again, responsible_hunks, search_that_blamed
from culprit_mcp.repair.reverting import take_out
from culprit_mcp.results import RevertResult, SearchResult
from culprit_mcp.workspace.control import Control
from culprit_mcp.workspace.selection import Selection, open_selection
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError


def revert(
    workspace: Workspace,
    reference: str | int,
    control: Control,
    *,
    dry_run: bool = False,
    hunks_only: bool = False,
    check_within: float | None = None,
    file: str | None = None,
    with_others: bool = False,
) -> RevertResult:
    """`hunks_only` undoes just the hunks that a search found responsible. `check_within` limits the run afterwards.

    `with_others` undoes a range's outside edits too, and those of other sessions.
    """
    with open_selection(workspace, reference, file, with_others=with_others) as selection:
        change = selection.change
        if hunks_only and (change.range or file):
            raise UserError("--hunks is for the one change that a search blamed; name just that, without --file.")
        search = None if change.range else search_that_blamed(workspace.ledger, change)
        if hunks_only:
            with responsible_hunks(workspace, change, search) as hunks:
                result = take_out(workspace, hunks, control, dry_run=dry_run)
        else:
            result = take_out(workspace, selection, control, dry_run=dry_run)
            if result.status == "conflict" and search and not file:
                _offer_the_hunks(workspace, selection, search, result)
    if search and result.status == "reverted" and not dry_run:
        check_again(workspace, search, result, control, check_within)
    return result


def _offer_the_hunks(workspace: Workspace, selection: Selection, search: SearchResult, result: RevertResult) -> None:
    try:
        with responsible_hunks(workspace, selection.change, search) as hunks:
            result.hunks_would_revert = take_out(workspace, hunks, Control(), dry_run=True).status == "reverted"
    except UserError:  # The search named none of this change's, or its range is gone.
        return
    if result.hunks_would_revert:
        result.message += " The hunks that the search found responsible can be reverted by themselves, with --hunks."
