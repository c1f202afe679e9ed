"""Finds recorded edits, sessions and ranges by the names that users give them."""

import re
from datetime import UTC, datetime

from culprit_mcp.histories.history import Node
from culprit_mcp.results import Change
from shadow.blame.patches import Patches
from shadow.errors import UserError
from shadow.timeline import Session, Snapshot, Timeline

# SQLite refuses a number that does not fit in 64 bits. This limit and the pattern's 15 digits stay below that.
_TOO_LARGE_A_NUMBER = 2**62
_START = re.compile(r"(turn|edit)[: ] *(\d{1,15})")
_SESSIONS_LISTED = 5


def describe_edit(edit: Snapshot, latest: int) -> Change:
    copied = {name: value for name, value in edit._asdict().items() if name in Change.model_fields and name != "time"}
    return Change(**copied, edit=edit.number, edits_ago=latest - edit.number, time=time_of(edit))


def describe_edits(patches: Patches, edits: list[Snapshot], latest: int) -> list[Change]:
    """With their sizes."""
    described = [describe_edit(edit, latest) for edit in edits]
    for change, size in zip(described, patches.sizes(edits), strict=True):
        change.added, change.removed = size
    return described


def time_of(snapshot: Snapshot) -> str:
    """As results give it."""
    return datetime.fromtimestamp(snapshot.time, UTC).isoformat(timespec="seconds")


def edit_node(edit: Snapshot, parents: tuple[int, ...] = ()) -> Node:
    return Node(edit.commit, edit.tree, parents, edit.before, tuple(edit.revealed), tuple(edit.hidden))


def find_edit(timeline: Timeline, number: int) -> Snapshot:
    if abs(number) < _TOO_LARGE_A_NUMBER:
        edit = timeline.snapshot(number)
        if edit and edit.before:
            return edit
    last = timeline.latest()
    if last and 0 < number <= last.number:
        raise UserError(f"Edit {number} was dropped with its session; `culprit-mcp log` lists the edits that are kept.")
    raise UserError(f"There is no edit {number}; `culprit-mcp log` lists the edits.")


def find_session(timeline: Timeline, name: str) -> Session:
    """By its id, or by the start of that."""
    sessions = timeline.sessions()
    found = [session for session in sessions if session.id == name]
    if not found:
        found = [session for session in sessions if session.id.startswith(name)]
    if len(found) == 1:
        return found[0]
    if found:
        raise UserError(f"More than one session begins with {name!r}; use one of the recorded ones ({_ids(found)}).")
    raise UserError(f"No session is called {name!r}; use one of the recorded ones ({_ids(sessions)}).")


def first_snapshot(timeline: Timeline, session_name: str | None, start: str | None) -> int:
    """The snapshot at which a search of these edits begins. `start` is the value of --from."""
    session = find_session(timeline, session_name) if session_name else default_session(timeline)
    if not start:
        return session.start
    match = _START.fullmatch(start.strip().lower())
    if not match:
        raise UserError(f"--from {start!r} is not understood; write turn:N or edit:N.")
    number = int(match[2])
    if match[1] == "edit":
        if number == 0:
            return 0
        return find_edit(timeline, number).number - 1
    turn = timeline.turn(session.id, number)
    if not turn:
        raise UserError(f"Session {session.id} has no turn {number}; `culprit-mcp log` shows each edit's turn.")
    return turn.start


def snapshots_between(timeline: Timeline, first: int, last: int) -> list[Snapshot]:
    """The snapshot at which the range begins, and the edits that lead from there to `last`."""
    edits = [edit for edit in timeline.edits(after=first) if edit.number <= last]
    if not edits or edits[-1].number != last:
        today = timeline.snapshot(last)
        if not today or edits:
            raise UserError("The edits of this search have been dropped by gc; start a new search.")
        return [today]
    found: list[Snapshot] = []
    for edit in edits:
        if not found:
            found.append(_snapshot_before(timeline, edit, None))
        elif found[-1].number != edit.number - 1:
            # Gc dropped the edits in between with their session. One snapshot stands for their net effect.
            found.append(_snapshot_before(timeline, edit, found[-1].commit))
        found.append(edit)
    return found


def _snapshot_before(timeline: Timeline, edit: Snapshot, previous_commit: str | None) -> Snapshot:
    """The state in which `edit` was made. The edit keeps its commit, even if the timeline has dropped it."""
    assert edit.before
    number = edit.number - 1
    known = timeline.snapshot(number)
    if known:
        tree = known.tree
        time = known.time
        head = known.head
    else:
        tree = f"{edit.before}^{{tree}}"
        time = edit.time
        head = edit.brought[0] if edit.brought else edit.head
    return Snapshot(number, edit.before, tree, previous_commit, edit.session, time, [], [], [], head=head)


def default_session(timeline: Timeline) -> Session:
    """The latest since whose start anything was edited. One that has only just opened has nothing to search."""
    sessions = timeline.sessions()
    for session in sessions:
        if timeline.edits(after=session.start):
            return session
    return sessions[0]


def _ids(sessions: list[Session]) -> str:
    return ", ".join(session.id for session in sessions[:_SESSIONS_LISTED]) or "none yet"
