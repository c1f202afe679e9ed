"""Recording by hand, reading the timeline, and freeing its space."""

from culprit_mcp.histories.edits import describe_edit, find_session
from culprit_mcp.histories.history import tree_after, tree_before
from culprit_mcp.results import ChangeWithDiff, Collected, Log, Recorded, diff_text, hunk_text
from culprit_mcp.text import counted
from culprit_mcp.trees.hunks import hunks_of
from culprit_mcp.workspace.gaps import latest_gap
from culprit_mcp.workspace.references import open_change
from culprit_mcp.workspace.scratch import sweep
from culprit_mcp.workspace.shelf import Shelf
from culprit_mcp.workspace.workspace import Workspace
from shadow import upkeep
from shadow.errors import UserError
from shadow.recorder import Recorder
from shadow.recovery import mend, with_recovery
from shadow.redact import storable
from shadow.settings import recorder_settings
from shadow.timeline import AGENT, OUTSIDE


def record(
    workspace: Workspace, session: str | None, prompt: str | None, tool: str | None, model: str | None
) -> Recorded:
    """With a prompt, a tool or a model, the change is an agent's. Without any, it is an outside edit."""
    recorder_settings(workspace.root)  # The recorder itself would pass over a mistake in them.
    store = workspace.store
    recorder = Recorder(store)
    names = [storable(text) if text else text for text in (session, tool, model)]
    has_changed = recorder.record_by_hand(*names, prompt=prompt, by=AGENT if prompt or tool or model else OUTSIDE)
    upkeep.tend(store, recorder.settings)
    latest = store.timeline.latest()
    assert latest
    edit, files = None, []
    if not has_changed:
        status, message = "unchanged", "Nothing has changed since the last snapshot."
    elif not latest.before:
        status, message = "baseline", "Recorded the baseline."
    else:
        edit, files = latest.number, latest.files
        status, message = "recorded", f"Recorded edit {edit} ({counted(len(files), 'file')})."
    return Recorded(
        status=status, edit=edit, snapshot=latest.number, files=files, left_out=store.left_out(), message=message
    )


def log(workspace: Workspace, session: str | None) -> Log:
    store = workspace.store
    latest = with_recovery(store, lambda: store.timeline.latest())
    edits = store.timeline.edits(session=find_session(store.timeline, session).id if session else None)
    gap = latest_gap(store.folder, since=edits[0].time if edits else 0)
    return Log(
        edits=[describe_edit(edit, latest.number) for edit in edits] if latest else [],
        left_out=store.left_out(),
        notes=[f"There is a gap in the recording: {gap}"] if gap else [],
    )


def show(workspace: Workspace, reference: str | int) -> ChangeWithDiff:
    with open_change(workspace, reference) as (change, node, objects):
        before, after = tree_before(objects, node), tree_after(node)
        hunks = hunks_of(objects, before, after)
        diff = diff_text(objects.diff(before, after))
    texts = [hunk_text(hunk.file.path, hunk.text, index) for index, hunk in enumerate(hunks)]
    files = change.files or list(dict.fromkeys(hunk.file.path for hunk in hunks))
    return ChangeWithDiff(**change.model_dump() | {"files": files}, diff=diff, hunks=texts)


def gc(workspace: Workspace, keep: int | None) -> Collected:
    store = workspace.store
    settings = recorder_settings(workspace.root)
    if keep is None:
        keep = settings.keep_sessions
    before = upkeep.store_size(store)
    sweep(store.folder)
    try:
        dropped = with_recovery(store, lambda: upkeep.collect(store, keep))
    except BlockingIOError:
        raise UserError("A search is using the snapshots; run gc when it has finished.") from None
    if store.git.is_created():
        with store.locked():
            mend(store)
    workspace.ledger.drop_old_searches()
    after = upkeep.store_size(store)
    message = (
        f"Dropped {counted(len(dropped), 'session')}; "
        f"the store went from {before / 2**20:.1f} to {after / 2**20:.1f} MB."
    )
    shelf = Shelf(store.folder)
    copies_before = shelf.size()
    shelf.trim(settings.max_copies_size if keep else 0)
    copies_after = shelf.size()
    if copies_before:
        message += f" The kept dependencies went from {copies_before / 2**20:.1f} to {copies_after / 2**20:.1f} MB."
    return Collected(
        dropped_sessions=dropped,
        bytes_before=before,
        bytes_after=after,
        copies_bytes_before=copies_before,
        copies_bytes_after=copies_after,
        message=message,
    )
