"""Finds the change that a user names: an edit's number, a commit, or the uncommitted work."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from culprit_mcp.histories.edits import describe_edit, edit_node, find_edit
from culprit_mcp.histories.history import Node
from culprit_mcp.operations.workspace import Workspace
from culprit_mcp.results import Change
from culprit_mcp.trees.objects import Objects
from shadow.errors import UserError
from shadow.spelling import folded
from shadow.timeline import Snapshot

_SHORTEST_COMMIT = 7  # Fewer digits are an edit's number.


@contextmanager
def open_change(workspace: Workspace, reference: str | int) -> Iterator[tuple[Change, Node, Objects]]:
    name = str(reference).strip()
    number = name.removeprefix("edit").lstrip(": #")
    if number.removeprefix("-").isdecimal() and len(number) < _SHORTEST_COMMIT:
        timeline = workspace.store.timeline
        edit, latest = find_edit(timeline, int(number)), timeline.latest()
        edit = _with_respellings(edit)
        with workspace.objects() as objects:
            yield describe_edit(edit, latest.number if latest else 0), edit_node(edit), objects
        return
    # GitPython is slow to import.
    from culprit_mcp.histories.uncommitted import describe_uncommitted, head_at, recording_start, uncommitted_node
    from culprit_mcp.operations.ranges import open_repository

    with open_repository(workspace) as repository:
        objects, start = repository.objects, recording_start(workspace.store.timeline)
        if start and len(name) >= _SHORTEST_COMMIT and start.commit.startswith(name):
            head = head_at(repository, start)
            if head and (node := uncommitted_node(repository, workspace.store, start, head)):
                yield describe_uncommitted(start), node, objects
                return
        try:
            commit = repository.resolve(name)
        except UserError:
            raise UserError(
                f"{reference!r} is neither an edit's number nor a commit; `culprit-mcp log` lists the edits."
            ) from None
        yield repository.describe(commit), repository.node(commit), objects


def _with_respellings(edit: Snapshot) -> Snapshot:
    """Format 1 took a rename that changed only case for a new file and a hidden one, and its revert for a deletion."""
    names = {folded(os.fsencode(path)) for path in edit.files}
    renamed = {path for path in edit.hidden if folded(os.fsencode(path)) in names}
    return edit._replace(files=[*edit.files, *sorted(renamed)], hidden=[p for p in edit.hidden if p not in renamed])
