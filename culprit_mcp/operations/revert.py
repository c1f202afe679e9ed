"""Undoes one edit or commit, and nothing else."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from culprit_mcp.histories.history import Node, tree_after, tree_before
from culprit_mcp.operations.references import open_change
from culprit_mcp.operations.workspace import Control, Workspace
from culprit_mcp.repair.apply import Transaction
from culprit_mcp.repair.obstacles import obstacles
from culprit_mcp.results import MAX_DIFF, Change, ConflictText, RevertResult, SearchResult
from culprit_mcp.text import listed, one_line
from culprit_mcp.trees.hunks import hunks_of, reversal, with_pieces
from culprit_mcp.trees.objects import FileChange, Objects
from culprit_mcp.trees.undo import Conflict, undo
from shadow.errors import GitError, UserError
from shadow.journal import Settlement
from shadow.timeline import AGENT, OUTSIDE, Snapshot
from shadow.trouble import is_out_of_space

_SEARCHES_CONSULTED = 20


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
        change, node, objects = stack.enter_context(open_change(workspace, reference))
        search = _search_that_blamed(workspace, change)
        if hunks_only:
            node, objects, files = stack.enter_context(_responsible_hunks(workspace, change, search))
        else:
            files = objects.changes(tree_before(objects, node), tree_after(node))
        result = RevertResult(status="reverted", reverted=change, dry_run=dry_run, kept=change.revealed)
        what = f"the responsible hunks of {change.name}" if hunks_only else change.name
        # The lock keeps hooks from recording half of the revert as somebody else's edit.
        with workspace.store.locked():
            today = workspace.snapshot()
            undone = undo(objects, files, tree_after(node), today.tree)
            present = objects.entries(today.tree, undone.overlay)
            recorded = {path: entry for path, entry in present.items() if path in undone.overlay}
            if conflicts := undone.conflicts or obstacles(workspace.project, undone.overlay, recorded):
                return _conflict(result, conflicts)
            if not undone.overlay:
                message = f"Nothing of {change.name} is left to revert."
                return result.model_copy(update={"status": "nothing_to_revert", "message": message})
            patch = objects.diff(today.tree, objects.overlay(today.tree, undone.overlay))
            diff = patch[:MAX_DIFF].decode(errors="replace")
            result = RevertResult(**result.model_dump() | {"files": sorted(undone.overlay), "diff": diff})
            if dry_run:
                result.message = f"Reverting {what} would change {listed(result.files)}. Nothing was written."
                return result
            if control.cancelled.is_set():
                raise UserError("The revert was stopped, so nothing was changed; run it again if you want it.")
            outcome = _write(workspace, Transaction(workspace.store, objects, today, undone, recorded))
            if not outcome.is_whole:
                return _taken_back(workspace, result, outcome)
            remarks = [*outcome.remarks(), *_record(workspace, today, result)]
    as_edit = f", as edit {result.edit}" if result.edit else ""
    result.message = " ".join([f"Reverted {what} in {listed(result.files)}{as_edit}.", *remarks])
    if search:
        _check_again(workspace, search, result, control, check_within)
    return result


def _write(workspace: Workspace, transaction: Transaction) -> Settlement:
    try:
        return transaction.write(AGENT if workspace.for_agent else OUTSIDE)
    except (OSError, GitError) as error:
        if not is_out_of_space(error, workspace.store.folder):
            raise
        workspace.store.clear_debris()
        if workspace.has_unfinished_revert():
            raise UserError("The disk is full; free some space, and the next command finishes the revert.") from None
        raise UserError("The disk is full, so nothing was changed; free some space and try again.") from None


def _record(workspace: Workspace, before: Snapshot, result: RevertResult) -> list[str]:
    """The files are written, so a failure here is only a remark."""
    try:
        workspace.snapshot()
        edit = workspace.store.timeline.snapshot(before.number + 1)
    except (UserError, GitError, OSError, sqlite3.Error) as error:
        return [f"The next snapshot will record it, since this one failed: {one_line(str(error))}"]
    result.edit = edit.number if edit and edit.tool == "revert" else None
    return []


def _taken_back(workspace: Workspace, result: RevertResult, outcome: Settlement) -> RevertResult:
    assert outcome.blocked
    path, why = outcome.blocked
    remarks = outcome.remarks()
    if isinstance(why, OSError):
        remedy = "free some disk space" if is_out_of_space(why, workspace.root) else "mend that"
        effect = "the revert was taken back" if remarks else "nothing was changed"
        sentence = f"{path} cannot be written ({why.strerror}), so {effect}; {remedy} and try again."
        raise UserError(" ".join([sentence, *remarks]))
    result = _conflict(result.model_copy(update={"files": [], "diff": ""}), [Conflict(path, why)])
    result.message = " ".join([f"The revert was taken back because of {listed([path])}: {why}.", *remarks])
    return result


def _conflict(result: RevertResult, conflicts: list[Conflict]) -> RevertResult:
    details = [ConflictText(path=item.path, reason=item.reason, text=item.text[:MAX_DIFF]) for item in conflicts]
    paths = [detail.path for detail in details]
    message = f"{result.reverted.name.capitalize()} conflicts with today's {listed(paths)}, so nothing was written."
    return result.model_copy(
        update={"status": "conflict", "conflicts": paths, "conflict_details": details, "message": message}
    )


@contextmanager
def _responsible_hunks(
    workspace: Workspace, change: Change, search: SearchResult | None
) -> Iterator[tuple[Node, Objects, list[FileChange]]]:
    """They are numbered within the change as the search saw it, which leaves out what git only brought back."""
    from culprit_mcp.operations.ranges import open_history, open_repository  # GitPython is slow to import.

    if not (search and search.culprit and search.culprit.commit == change.commit):
        raise UserError(
            f"No search has named the responsible hunks of {change.name}; bisect first, or revert all of it."
        )
    with open_repository(workspace) as repository:
        objects, history = (
            repository.objects,
            open_history(workspace, workspace.ledger.plan(search.search), repository),
        )
        node = next(node for node in reversed(history.nodes) if node.commit == change.commit)
        hunks = with_pieces(hunks_of(objects, tree_before(objects, node), tree_after(node)))
        yield node, objects, reversal(objects, [hunks[hunk.index] for hunk in search.culprit.hunks])


def _search_that_blamed(workspace: Workspace, change: Change) -> SearchResult | None:
    results = map(workspace.ledger.result, workspace.ledger.latest_searches(_SEARCHES_CONSULTED))
    blaming = (
        result for result in results if result and change.commit in [blamed.commit for blamed in _blamed(result)]
    )
    return next(blaming, None)


def _blamed(search: SearchResult) -> list[Change]:
    if search.culprit:
        return [search.culprit, *search.others]
    return search.suspects if search.status == "ambiguous" else []


def _check_again(
    workspace: Workspace, search: SearchResult, result: RevertResult, control: Control, seconds: float | None
) -> None:
    from culprit_mcp.operations.recheck import passes_now  # The engine is slow to import, and most reverts need none.

    try:
        result.passes = passes_now(workspace, search, control, seconds)
    except (UserError, GitError, OSError, sqlite3.Error):  # The revert is done, and must not be reported as failed.
        result.passes = None
    if not result.passes and search.culprit:
        result.remaining = [other for other in _blamed(search) if other.commit != result.reverted.commit]
    said = {
        True: "The check now passes.",
        False: "The check still fails.",
        None: "The check was not run to its end, so run it yourself.",
    }
    result.message += f" {said[result.passes]}"
    if result.remaining:
        result.message += f" The search also blamed {listed([other.name for other in result.remaining])}."
