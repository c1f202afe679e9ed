"""The changes that were on disk, and in no commit, when recording began."""

from culprit_mcp.histories.checkout import with_submodules
from culprit_mcp.histories.commits import Repository
from culprit_mcp.histories.edits import snapshots_between, time_of
from culprit_mcp.histories.history import Node
from culprit_mcp.results import Change
from culprit_mcp.trees.objects import SUBMODULE
from shadow.store import Store
from shadow.timeline import Snapshot, Timeline


def recording_start(timeline: Timeline) -> Snapshot | None:
    """The oldest state that is still recorded."""
    earliest = timeline.earliest()
    if not earliest:
        return None
    return snapshots_between(timeline, earliest.number - 1, earliest.number)[0]


def head_at(repository: Repository, snapshot: Snapshot) -> str | None:
    """The user's HEAD at that snapshot. If it was not recorded or is gone, the last commit made before then."""
    if snapshot.head and repository.has(snapshot.head):
        return snapshot.head
    return repository.ask("rev-list", "-1", "--first-parent", f"--before={int(snapshot.time)}", "HEAD", "--") or None


def uncommitted_node(repository: Repository, store: Store, start: Snapshot, head: str) -> Node | None:
    """The change from `head` to the snapshot `start`, or None if they are the same."""
    objects = repository.objects
    committed = with_submodules(objects, repository.checkout.tree_of(head))
    # What no snapshot holds was not deleted: these files, and submodules that were never fetched.
    unrecorded = {*store.left_out(), *repository.outside_sparse_checkout()}
    files = objects.changes(committed, start.tree, renames=False)
    hidden = tuple(file.path for file in files if file.path in unrecorded or (file.old and file.old.mode == SUBMODULE))
    if len(hidden) == len(files):
        return None
    return Node(start.commit, start.tree, (), objects.commit(committed), hidden=hidden)


def describe_uncommitted(start: Snapshot) -> Change:
    return Change(commit=start.commit, by="outside", time=time_of(start), uncommitted=True)
