"""Recording by hand, reading the timeline, and freeing its space."""

from pydantic import BaseModel

from culprit_mcp.histories.edits import describe_edit, find_session
from culprit_mcp.histories.history import tree_after, tree_before
from culprit_mcp.operations.references import open_change
from culprit_mcp.operations.workspace import Workspace
from culprit_mcp.results import MAX_DIFF, Change, ChangeWithDiff, HunkText, Text
from culprit_mcp.text import counted, one_line
from culprit_mcp.trees.hunks import hunks_of
from culprit_mcp.workspace.scratch import sweep
from shadow import upkeep
from shadow.errors import UserError
from shadow.gaps import read_gaps
from shadow.recorder import Recorder
from shadow.recovery import mend, with_recovery
from shadow.redact import storable
from shadow.settings import recorder_settings
from shadow.timeline import AGENT, OUTSIDE


class Recorded(BaseModel):
    status: str
    edit: int | None
    snapshot: int
    files: list[Text]
    left_out: dict[Text, str]
    message: Text


class Log(BaseModel):
    edits: list[Change]
    left_out: dict[Text, str]
    notes: list[Text]


class Collected(BaseModel):
    dropped_sessions: list[Text]
    bytes_before: int
    bytes_after: int
    message: str


def record(
    workspace: Workspace, session: str | None, prompt: str | None, tool: str | None, model: str | None
) -> Recorded:
    """With a prompt, a tool or a model, the change is an agent's. Without any, it is an outside edit."""
    recorder_settings(workspace.root)
    store = workspace.store
    recorder = Recorder(store)
    named = [text and storable(text) for text in (session, tool, model)]
    added = recorder.record_by_hand(*named, prompt=prompt, by=AGENT if prompt or tool or model else OUTSIDE)
    upkeep.tend(store, recorder.settings)
    latest = store.timeline.latest()
    assert latest
    status = "unchanged" if not added else "recorded" if latest.before else "baseline"
    messages = {
        "unchanged": "Nothing has changed since the last snapshot.",
        "recorded": f"Recorded edit {latest.number} ({counted(len(latest.files), 'file')}).",
        "baseline": "Recorded the baseline.",
    }
    edit, files = (latest.number, latest.files) if status == "recorded" else (None, [])
    return Recorded(
        status=status,
        edit=edit,
        snapshot=latest.number,
        files=files,
        left_out=store.left_out(),
        message=messages[status],
    )


def log(workspace: Workspace, session: str | None) -> Log:
    store = workspace.store
    with_recovery(store, lambda: store.timeline.latest())
    timeline, latest = store.timeline, store.timeline.latest()
    edits = timeline.edits(session=find_session(timeline, session).id if session else None)
    gaps = read_gaps(store.folder, edits[0].time - 60 if edits else 0)
    return Log(
        edits=[describe_edit(edit, latest.number if latest else 0) for edit in edits],
        left_out=store.left_out(),
        notes=[f"There is a gap in the recording: {one_line(gap.reason)}" for gap in gaps[-1:]],
    )


def show(workspace: Workspace, reference: str | int) -> ChangeWithDiff:
    with open_change(workspace, reference) as (change, node, objects):
        before, after = tree_before(objects, node), tree_after(node)
        hunks = hunks_of(objects, before, after)
        diff = objects.diff(before, after)[:MAX_DIFF].decode(errors="replace")
    texts = [HunkText(path=hunk.file.path, diff=hunk.text[:MAX_DIFF], index=index) for index, hunk in enumerate(hunks)]
    files = change.files or list(dict.fromkeys(hunk.file.path for hunk in hunks))
    return ChangeWithDiff(**change.model_dump() | {"files": files}, diff=diff, hunks=texts)


def gc(workspace: Workspace, keep: int | None) -> Collected:
    store = workspace.store
    keep = recorder_settings(workspace.root).keep_sessions if keep is None else keep
    before = upkeep.store_size(store)
    sweep(store.folder)
    try:
        dropped = with_recovery(store, lambda: upkeep.collect(store, keep))
    except BlockingIOError:
        raise UserError("A search is using the snapshots; run gc when it has finished.") from None
    if store.git.is_created():
        with store.locked():
            mend(store)
    workspace.ledger.keep_latest()
    after = upkeep.store_size(store)
    message = (
        f"Dropped {counted(len(dropped), 'session')}; "
        f"the store went from {before / 2**20:.1f} to {after / 2**20:.1f} MB."
    )
    return Collected(dropped_sessions=dropped, bytes_before=before, bytes_after=after, message=message)
