"""Ranges of recorded edits, by the names that users give them: `3-7`, `turn:2` and `since-pass`."""

import re
from typing import NamedTuple

from culprit_mcp.histories.edits import default_session, find_edit
from shadow.errors import UserError
from shadow.nudge import shown_check
from shadow.sightings import Sighting, sightings
from shadow.timeline import AGENT, Snapshot, Timeline

_NUMBERS = re.compile(r"(?:edits?[: ]*)?(\d{1,15}) *(?:[-\N{EN DASH}]|\.\.) *(\d{1,15})")
_HALF_A_RANGE = re.compile(r"\d{1,6} *(?:-|\.\.)|\.\. *\d{1,6}|turn[: ].*|turn")
_TURN = re.compile(r"turn[: ] *(\d{1,15})")
_SINCE_PASS = re.compile(r"since[-_ ]pass")


class EditRange(NamedTuple):
    """Edits that follow each other, and which of them were meant."""

    edits: list[Snapshot]  # Oldest first.
    own: list[Snapshot]  # The others are outside edits, or another session's.
    is_a_turn: bool = False


def is_a_range(name: str) -> bool:
    return any(pattern.fullmatch(name.strip().lower()) for pattern in (_NUMBERS, _HALF_A_RANGE, _SINCE_PASS))


def find_range(timeline: Timeline, name: str) -> EditRange:
    name = name.strip().lower()
    if numbers := _NUMBERS.fullmatch(name):
        return _numbered(timeline, int(numbers[1]), int(numbers[2]))
    if turn := _TURN.fullmatch(name):
        return _turn(timeline, int(turn[1]))
    if _SINCE_PASS.fullmatch(name):
        return _since_pass(timeline)
    raise UserError(f"The range {name!r} is not understood; write one such as 3-7, turn:2 or since-pass.")


def _numbered(timeline: Timeline, first: int, last: int) -> EditRange:
    if first > last:
        raise UserError(f"The range {first}-{last} is reversed; write {last}-{first}.")
    edits = _between(timeline, first, last)
    sessions = [edit.session for edit in edits if edit.by == AGENT]
    if not sessions:  # Then nothing else can have been meant.
        return EditRange(edits, edits)
    session = next((own.id for own in timeline.sessions() if own.id in sessions), sessions[-1])
    return EditRange(edits, _of_the_agent(edits, session))


def _turn(timeline: Timeline, number: int) -> EditRange:
    if not timeline.sessions():
        raise UserError("No turn is recorded yet; `culprit-mcp install` sets recording up.")
    session = default_session(timeline).id
    if not timeline.turn(session, number):
        raise UserError(f"Session {session} has no turn {number}; `culprit-mcp log` lists the turns.")
    own = [edit for edit in _of_the_agent(timeline.edits(session=session), session) if edit.turn == number]
    if not own:
        raise UserError(f"Turn {number} of session {session} made no edit; `culprit-mcp log` lists those that did.")
    edits = [edit for edit in timeline.edits(after=own[0].number - 1) if edit.number <= own[-1].number]
    return EditRange(edits, own, is_a_turn=True)


def _since_pass(timeline: Timeline) -> EditRange:
    failure, last_pass = _latest_breakage(timeline)
    latest = timeline.latest()
    if not latest or latest.number == last_pass.snapshot:
        raise UserError(
            f"Nothing has been edited since {shown_check(failure.check)} last passed; it may be flaky, so run it again."
        )
    edits = _between(timeline, last_pass.snapshot + 1, latest.number)
    return EditRange(edits, _of_the_agent(edits, failure.session))


def _latest_breakage(timeline: Timeline) -> tuple[Sighting, Sighting]:
    """Of the checks that fail now and have ever passed, the one that ran last: that run, and its last pass."""
    by_check: dict[tuple[str, str], list[Sighting]] = {}
    for seen in sightings(timeline):
        if seen.passed is not None:
            by_check.setdefault((seen.check, seen.folder), []).append(seen)
    failing = [runs for runs in by_check.values() if not runs[0].passed]
    if not failing:
        raise UserError("No check of the agent's is known to fail now; run it first, or give a range such as 3-7.")
    for runs in failing:
        if passes := [seen for seen in runs if seen.passed and not _was_stashed(timeline, seen.snapshot)]:
            return runs[0], passes[0]
    raise UserError(
        f"{shown_check(failing[0][0].check)} has not been seen to pass; bisect it, or give a range such as 3-7."
    )


def _was_stashed(timeline: Timeline, snapshot: int) -> bool:
    """Whether git had only set the work aside for that run. To go back there would undo all of it."""
    leaving, returning = timeline.snapshot(snapshot), timeline.snapshot(snapshot + 1)
    earlier = timeline.snapshot(snapshot - 1)
    return bool(
        leaving and returning and earlier and leaving.by_git and returning.by_git and earlier.tree == returning.tree
    )


def _between(timeline: Timeline, first: int, last: int) -> list[Snapshot]:
    for end in (first, last):
        find_edit(timeline, end)
    edits = [edit for edit in timeline.edits(after=first - 1) if edit.number <= last]
    for expected, edit in enumerate(edits, first):
        if edit.number != expected:
            find_edit(timeline, expected)  # It says that the edit was dropped.
    return edits


def _of_the_agent(edits: list[Snapshot], session: str) -> list[Snapshot]:
    return [edit for edit in edits if edit.by == AGENT and edit.session == session]
