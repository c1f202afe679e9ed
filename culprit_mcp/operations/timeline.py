"""Recording by hand, reading the timeline, and freeing its space."""

from culprit_mcp.histories.edits import describe_edits, find_session
from culprit_mcp.histories.file_history import changes, names_of
from culprit_mcp.results import Collected, Log, Recorded, SeenCheck, Shown, diff_text, hunk_text
from culprit_mcp.text import counted, with_values
from culprit_mcp.trees.hunks import hunks_of
from culprit_mcp.workspace.gaps import latest_gap
from culprit_mcp.workspace.scratch import sweep
from culprit_mcp.workspace.selection import Selection, open_selection
from culprit_mcp.workspace.shelf import Shelf
from culprit_mcp.workspace.workspace import Workspace
from shadow import upkeep
from shadow.blame.patches import Patches
from shadow.errors import UserError
from shadow.recorder import Recorder
from shadow.recovery import mend, with_recovery
from shadow.redact import storable
from shadow.settings import recorder_settings
from shadow.sightings import sightings
from shadow.timeline import AGENT, OUTSIDE, Timeline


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


def log(workspace: Workspace, session: str | None, file: str | None = None) -> Log:
    store = workspace.store
    latest = with_recovery(store, lambda: store.timeline.latest())
    session_id = find_session(store.timeline, session).id if session else None
    edits = store.timeline.edits(session=session_id)
    gap = latest_gap(store.folder, since=edits[0].time if edits else 0)
    result = Log(edits=[], left_out=store.left_out(), notes=[f"There is a gap in the recording: {gap}"] if gap else [])
    with store.objects_in_use():
        patches = Patches(store.git)
        if file is None:
            result.checks = _seen_checks(store.timeline, session_id)
        else:
            path = workspace.path_from_root(file, option="file")
            names = names_of(patches, store.timeline.edits(), path)
            edits = [edit for edit in edits if changes(edit, names)]
            if not edits:
                raise UserError(f"No recorded edit changed {path}; check the name, or ask `git log` for its commits.")
        if latest:
            result.edits = describe_edits(patches, edits, latest.number)
    return result


def _seen_checks(timeline: Timeline, session: str | None) -> list[SeenCheck]:
    turns = timeline.turns()[::-1]
    checks = []
    for seen in reversed(sightings(timeline, session=session)):
        if seen.passed is not None:
            check = SeenCheck(command=seen.check, passed=seen.passed, after_edit=seen.snapshot, session=seen.session)
            if turn := next((own for own in turns if own.session == seen.session and own.time <= seen.ended), None):
                check = with_values(check, turn=turn.number, prompt=turn.prompt)
            checks.append(check)
    return checks


def show(workspace: Workspace, reference: str | int, file: str | None = None) -> Shown:
    """`reference` is an edit's number, a range or a commit."""
    with open_selection(workspace, reference, file, with_others=None) as selection:
        if not selection.conflicts:
            return _shown(selection)
    # A turn whose lines others changed meanwhile has no diff of its own.
    with open_selection(workspace, reference, file, with_others=True) as selection:
        return _shown(selection)


def _shown(selection: Selection) -> Shown:
    objects, before = selection.objects, selection.before
    hunks = hunks_of(objects, before, selection.after)
    files = selection.change.files or list(dict.fromkeys(hunk.file.path for hunk in hunks))
    return Shown(
        **selection.change.model_dump() | {"files": files},
        diff=diff_text(objects.diff(before, selection.after)),
        hunks=[hunk_text(hunk.file.path, hunk.text, index) for index, hunk in enumerate(hunks)],
        edits=selection.edits,
        spared=selection.spared,
    )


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
