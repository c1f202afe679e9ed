"""Tool calls that have begun and not ended."""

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
    folder: str | None  # Where the agent was, which a `cd` in the call may change.


def open_calls(timeline: Timeline) -> list[OpenCall]:
    rows = timeline.database.execute("SELECT * FROM open_calls WHERE time > ?", (time.time() - _ABANDONED_AFTER,))
    return [OpenCall(session, call, json.loads(paths), *rest) for session, call, paths, *rest in rows]


def begin_call(timeline: Timeline, session: str, call: str, paths: list[str], start: int, folder: str) -> None:
    row = (session, call, json.dumps(paths), start, time.time(), folder)
    timeline.database.execute("INSERT OR REPLACE INTO open_calls VALUES (?, ?, ?, ?, ?, ?)", row)


def end_calls(timeline: Timeline, session: str, call: str | None = None) -> None:
    """End that call, or all of the session's."""
    timeline.database.execute("DELETE FROM open_calls WHERE session = ?1 AND (?2 IS NULL OR id = ?2)", (session, call))
