"""Connects a change that is being reverted with the search that blamed it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from culprit_mcp.aims import WORDS
from culprit_mcp.histories.history import tree_after, tree_before
from culprit_mcp.ledger.ledger import Ledger
from culprit_mcp.results import Change, RevertResult, SearchResult
from culprit_mcp.text import listed
from culprit_mcp.trees.hunks import hunks_of, reversal, with_pieces
from culprit_mcp.workspace.control import Control
from culprit_mcp.workspace.selection import Selection
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import GitError, UserError

_SEARCHES_CONSULTED = 20


@contextmanager
def responsible_hunks(workspace: Workspace, change: Change, search: SearchResult | None) -> Iterator[Selection]:
    """They are numbered within the change as the search saw it, which leaves out what git only brought back."""
    from culprit_mcp.histories.ranges import open_history  # GitPython is slow to import.

    if not (search and search.culprit and search.culprit.commit == change.commit):
        raise UserError(
            f"No search has named the responsible hunks of {change.name}; bisect first, or revert all of it."
        )
    with workspace.repository() as repository:
        objects = repository.objects
        history = open_history(workspace.store, repository, workspace.ledger.plan(search.search))
        node = next(node for node in reversed(history.nodes) if node.commit == change.commit)
        hunks = with_pieces(hunks_of(objects, tree_before(objects, node), tree_after(node)))
        files = reversal(objects, [hunks[hunk.index] for hunk in search.culprit.hunks])
        yield Selection(change, f"the responsible hunks of {change.name}", objects, files, tree_after(node))


def search_that_blamed(ledger: Ledger, change: Change) -> SearchResult | None:
    for search in ledger.latest_searches(_SEARCHES_CONSULTED):
        result = ledger.result(search)
        if result and any(blamed.commit == change.commit for blamed in _blamed_by(result)):
            return result
    return None


def check_again(
    workspace: Workspace, search: SearchResult, result: RevertResult, control: Control, seconds: float | None
) -> None:
    """Add to the result of a revert whether the search's check passes now."""
    from culprit_mcp.repair.recheck import passes_now  # The engine is slow to import, and most reverts need none.

    try:
        result.passes = passes_now(workspace, search, control, seconds)
    except (UserError, GitError, OSError, sqlite3.Error):  # The revert is done, and must not be reported as failed.
        result.passes = None
    if result.passes:
        result.message += f" {WORDS[search.aim].is_mended}"
        return
    if result.passes is None:
        result.message += " The check was not run to its end, so run it yourself."
    else:
        result.message += f" {WORDS[search.aim].is_not_mended}"
    if search.culprit:
        result.remaining = [other for other in _blamed_by(search) if other.commit != result.reverted.commit]
    if result.remaining:
        result.message += f" The search also blamed {listed([other.name for other in result.remaining])}."


def _blamed_by(search: SearchResult) -> list[Change]:
    if search.aim == "fix":
        return []
    if search.culprit:
        return [search.culprit, *search.others]
    return search.suspects if search.status == "ambiguous" else []
