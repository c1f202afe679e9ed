"""Tool calls that have begun and not ended, and how the agent's shell commands came out."""

import json
import time
from typing import NamedTuple

from shadow.timeline import Timeline

# A refused or mismatched call never reports its end.
_ABANDONED_AFTER = 30 * 60


class OpenCall(NamedTuple):
    session: str
    id: str
    paths: list[str]
    start: int
    time: float


class Command(NamedTuple):
    session: str
    command: str
    folder: str  # Relative to the project's root.
    passed_at: int | None  # The snapshots at which it last passed and last failed.
    failed_at: int | None
    failing: bool
    noted: bool  # The agent has been told about this breakage.
    time: float


def open_calls(timeline: Timeline) -> list[OpenCall]:
    rows = timeline.database.execute("SELECT * FROM open_calls WHERE time > ?", (time.time() - _ABANDONED_AFTER,))
    return [OpenCall(session, call, json.loads(paths), start, began) for session, call, paths, start, began in rows]


def begin_call(timeline: Timeline, session: str, call: str, paths: list[str], start: int) -> None:
    row = (session, call, json.dumps(paths), start, time.time())
    timeline.database.execute("INSERT OR REPLACE INTO open_calls VALUES (?, ?, ?, ?, ?)", row)


def end_calls(timeline: Timeline, session: str, call: str | None = None) -> None:
    """End that call, or all of the session's."""
    timeline.database.execute("DELETE FROM open_calls WHERE session = ?1 AND (?2 IS NULL OR id = ?2)", (session, call))


def note_command(timeline: Timeline, session: str, command: str, folder: str, passed: bool, snapshot: int) -> None:
    update = "passed_at = ?4, failing = 0, noted = 0" if passed else "failed_at = ?4, failing = 1"
    key = (session, command, folder)
    timeline.database.execute("INSERT OR IGNORE INTO commands VALUES (?, ?, ?, NULL, NULL, 0, 0, 0)", key)
    timeline.database.execute(
        f"UPDATE commands SET {update}, time = ?5 WHERE session = ?1 AND command = ?2 AND folder = ?3",
        (*key, snapshot, time.time()),
    )


def commands(timeline: Timeline, session: str | None = None, command: str | None = None) -> list[Command]:
    """Latest first."""
    query = "SELECT * FROM commands WHERE (?1 IS NULL OR session = ?1) AND (?2 IS NULL OR command = ?2)"
    return [Command(*row) for row in timeline.database.execute(f"{query} ORDER BY time DESC", (session, command))]
