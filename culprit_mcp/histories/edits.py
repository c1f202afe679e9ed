"""Finds recorded edits, sessions and ranges by the names that users give them."""

import re
from datetime import UTC, datetime

from culprit_mcp.histories.history import Node
from culprit_mcp.results import Change
from shadow.errors import UserError
from shadow.timeline import Session, Snapshot, Timeline


def describe_edit(edit: Snapshot, latest: int) -> Change:
    fields = edit._asdict()
    shared = {name: fields[name] for name in Change.model_fields.keys() & fields.keys() - {"time"}}
    time = datetime.fromtimestamp(edit.time, UTC).isoformat(timespec="seconds")
    return Change(**shared, edit=edit.number, edits_ago=latest - edit.number, time=time)


def edit_node(edit: Snapshot, parents: tuple[int, ...] = ()) -> Node:
    return Node(edit.commit, edit.tree, parents, edit.before, tuple(edit.revealed), tuple(edit.hidden))


def find_edit(timeline: Timeline, number: int) -> Snapshot:
    edit, last = timeline.snapshot(number) if abs(number) < 2**62 else None, timeline.latest()
    if edit and edit.before:
        return edit
    if last and 0 < number <= last.number:
        raise UserError(f"Edit {number} was dropped with its session; `culprit-mcp log` lists the edits that are kept.")
    raise UserError(f"There is no edit {number}; `culprit-mcp log` lists the edits.")


def find_session(timeline: Timeline, name: str) -> Session:
    """By its id, or by the start of that."""
    sessions = timeline.sessions()
    found = [session for session in sessions if session.id == name]
    found = found or [session for session in sessions if session.id.startswith(name)]
    if len(found) != 1:
        problem = "More than one session begins with" if found else "No session is called"
        known = ", ".join(session.id for session in (found or sessions)[:5]) or "none yet"
        raise UserError(f"{problem} {name!r}; use one of the recorded ones ({known}).")
    return found[0]


def first_snapshot(timeline: Timeline, session_name: str | None, start: str | None) -> int:
    """The snapshot at which a search of these edits begins."""
    if session_name:
        session = find_session(timeline, session_name)
    else:
        # A session that has only just opened has nothing to search yet.
        sessions = timeline.sessions()
        session = next((session for session in sessions if timeline.edits(after=session.start)), sessions[0])
    if not start:
        return session.start
    match = re.fullmatch(r"(turn|edit)[: ] *(\d{1,15})", start.strip().lower())
    if not match:
        raise UserError(f"--from {start!r} is not understood; write turn:N or edit:N.")
    number = int(match[2])
    if match[1] == "edit":
        return find_edit(timeline, number).number - 1 if number else 0
    if turn := timeline.turn(session.id, number):
        return turn.start
    raise UserError(f"Session {session.id} has no turn {number}; `culprit-mcp log` shows each edit's turn.")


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
        assert edit.before
        if not found or found[-1].number != edit.number - 1:
            # The start of the range, or the net effect of edits that gc dropped with their session.
            before = found[-1].commit if found else None
            known = timeline.snapshot(edit.number - 1)
            tree = known.tree if known else f"{edit.before}^{{tree}}"
            stand_in = Snapshot(edit.number - 1, edit.before, tree, before, edit.session, edit.time, [], [], [])
            head = edit.brought[0] if edit.brought else edit.head
            found.append(stand_in._replace(time=known.time, head=known.head) if known else stand_in._replace(head=head))
        found.append(edit)
    return found
