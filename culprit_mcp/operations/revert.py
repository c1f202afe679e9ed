"""Undoes one edit or commit, and nothing else."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from culprit_mcp.histories.history import Node, tree_after, tree_before
from culprit_mcp.histories.hunks import hunks_of, reversal, with_pieces
from culprit_mcp.histories.objects import FileChange, Objects
from culprit_mcp.histories.undo import Conflict, undo
from culprit_mcp.operations.references import open_change
from culprit_mcp.operations.workspace import Control, Workspace
from culprit_mcp.repair.apply import apply, obstacles
from culprit_mcp.results import MAX_DIFF, Change, ConflictText, RevertResult, SearchResult
from culprit_mcp.text import listed
from shadow.errors import UserError
from shadow.recorder import Recorder
from shadow.timeline import AGENT, OUTSIDE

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
            today, root = workspace.snapshot(), Path(workspace.root)
            undone = undo(objects, files, tree_after(node), today.tree)
            present = objects.entries(today.tree, undone.overlay)
            recorded = {path: entry for path, entry in present.items() if path in undone.overlay}
            if conflicts := undone.conflicts or obstacles(objects, root, undone.overlay, recorded):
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
            apply(objects, root, undone.overlay, recorded)
            by = AGENT if workspace.for_agent else OUTSIDE
            added = Recorder(workspace.store).record_by_hand(None, "revert", None, by=by)
    result.edit = added[-1].number if added else None
    result.message = f"Reverted {what} in {listed(result.files)}" + (f", as edit {result.edit}." if added else ".")
    if search:
        _check_again(workspace, search, result, control, check_within)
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
    return [search.culprit, *search.others] if search.culprit else search.suspects * (search.status == "ambiguous")


def _check_again(
    workspace: Workspace, search: SearchResult, result: RevertResult, control: Control, seconds: float | None
) -> None:
    from culprit_mcp.operations.recheck import passes_now  # The engine is slow to import, and most reverts need none.

    try:
        result.passes = passes_now(workspace, search, control, seconds)
    except UserError:  # The revert is done, and must not be reported as failed.
        result.passes = None
    if not result.passes and search.culprit:
        result.remaining = [other for other in _blamed(search) if other.commit != result.reverted.commit]
    said = {
        True: "The check now passes.",
        False: "The check still fails.",
        None: "The check was not run to its end, so run it yourself.",
    }
    also = f" The search also blamed {listed([other.name for other in result.remaining])}." * bool(result.remaining)
    result.message += f" {said[result.passes]}{also}"
