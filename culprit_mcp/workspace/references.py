"""Finds the change that a user names: an edit's number, a commit, or the uncommitted work."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from culprit_mcp.histories.edits import describe_edit, edit_node, find_edit
from culprit_mcp.histories.history import Node
from culprit_mcp.results import Change
from culprit_mcp.trees.objects import Objects
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError
from shadow.spelling import folded
from shadow.store import Store
from shadow.timeline import Snapshot

if TYPE_CHECKING:
    from culprit_mcp.histories.commits import Repository

_SHORTEST_COMMIT = 7  # Fewer digits are an edit's number.


class NamedChange(NamedTuple):
    """A change, with its place in a history and a repository that can read it."""

    change: Change
    node: Node
    objects: Objects


@contextmanager
def open_change(workspace: Workspace, reference: str | int) -> Iterator[NamedChange]:
    name = str(reference).strip()
    number = name.removeprefix("edit").lstrip(": #")
    if number.removeprefix("-").isdecimal() and len(number) < _SHORTEST_COMMIT:
        timeline = workspace.store.timeline
        edit = with_respellings(find_edit(timeline, int(number)))
        latest = timeline.latest()
        assert latest
        with workspace.objects() as objects:
            yield NamedChange(describe_edit(edit, latest.number), edit_node(edit), objects)
    else:
        with workspace.repository() as repository:
            yield _uncommitted_work(workspace.store, repository, name) or _commit(repository, reference)


def _uncommitted_work(store: Store, repository: "Repository", name: str) -> NamedChange | None:
    """It goes by the commit of the first snapshot."""
    # GitPython is slow to import.
    from culprit_mcp.histories.uncommitted import describe_uncommitted, head_at, recording_start, uncommitted_node

    start = recording_start(store.timeline)
    if not start or len(name) < _SHORTEST_COMMIT or not start.commit.startswith(name):
        return None
    head = head_at(repository, start)
    node = uncommitted_node(repository, store, start, head) if head else None
    if not node:
        return None
    return NamedChange(describe_uncommitted(start), node, repository.objects)


def _commit(repository: "Repository", reference: str | int) -> NamedChange:
    try:
        commit = repository.resolve(str(reference).strip())
    except UserError:
        raise UserError(
            f"{reference!r} is neither an edit's number nor a commit; `culprit-mcp log` lists the edits."
        ) from None
    return NamedChange(repository.describe(commit), repository.node(commit), repository.objects)


def with_respellings(edit: Snapshot) -> Snapshot:
    """Format 1 took a rename that changed only case for a new file and a hidden one, and its revert for a deletion."""
    names = {folded(os.fsencode(path)) for path in edit.files}
    renamed = {path for path in edit.hidden if folded(os.fsencode(path)) in names}
    still_hidden = [path for path in edit.hidden if path not in renamed]
    return edit._replace(files=[*edit.files, *sorted(renamed)], hidden=still_hidden)
