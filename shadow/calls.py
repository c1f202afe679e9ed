"""Tool calls that have begun and not ended."""

import json
import time
from typing import NamedTuple

from shadow.timeline import Timeline

_ABANDONED_AFTER_SECONDS = 30 * 60  # A call that the user refuses never reports its end.


class OpenCall(NamedTuple):
    """A tool call that is running."""

    session: str
    id: str
    paths: list[str]  # The files that it says it will write.
    start: int  # The snapshot that was on disk when it began.
    time: float
    folder: str | None  # Where the agent was, which a `cd` in the call may change.


def open_calls(timeline: Timeline) -> list[OpenCall]:
    oldest = time.time() - _ABANDONED_AFTER_SECONDS
    rows = timeline.database.execute("SELECT * FROM open_calls WHERE time > ?", (oldest,))
    return [OpenCall(session, call, json.loads(paths), *rest) for session, call, paths, *rest in rows]


def begin_call(timeline: Timeline, session: str, call: str, paths: list[str], start: int, folder: str) -> None:
    row = (session, call, json.dumps(paths), start, time.time(), folder)
    timeline.database.execute("INSERT OR REPLACE INTO open_calls VALUES (?, ?, ?, ?, ?, ?)", row)


def end_calls(timeline: Timeline, session: str, call: str | None = None) -> None:
    """End that call, or all of the session's."""
    timeline.database.execute("DELETE FROM open_calls WHERE session = ?1 AND (?2 IS NULL OR id = ?2)", (session, call))
