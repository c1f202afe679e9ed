"""The SQLite sidecar: who made each snapshot, when, and in answer to what."""

import json
import sqlite3
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from shadow.errors import UserError

# Who made an edit: a tool call of the agent's, or anything else, such as the user's editor.
AGENT = "agent"
OUTSIDE = "outside"

_BUSY_SECONDS = 30  # How long to wait for another process that is writing to a database.
# Format 1, and the step from there to each later one. A new database takes the same steps as an old one.
_FORMAT_1 = """
CREATE TABLE snapshots (number INTEGER PRIMARY KEY, session TEXT NOT NULL, ref TEXT NOT NULL, fields TEXT NOT NULL);
CREATE INDEX snapshots_by_session ON snapshots (session);
CREATE TABLE sessions (id TEXT PRIMARY KEY, host TEXT, start INTEGER, seen REAL, model TEXT, transcript TEXT);
CREATE TABLE turns (
    session TEXT, number INTEGER, id TEXT, prompt TEXT, start INTEGER, time REAL, PRIMARY KEY (session, number));
CREATE TABLE open_calls (session TEXT, id TEXT, paths TEXT, start INTEGER, time REAL, PRIMARY KEY (session, id));
CREATE TABLE commands (
    session TEXT, command TEXT, folder TEXT, passed_at INTEGER, failed_at INTEGER, failing INTEGER, noted INTEGER,
    time REAL, PRIMARY KEY (session, command, folder));
CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT);
"""
_FORMAT_2 = """
ALTER TABLE open_calls ADD COLUMN folder TEXT;
CREATE TABLE sightings (
    session TEXT, typed TEXT, bare TEXT, folder TEXT, snapshot INTEGER, passed INTEGER, output TEXT,
    began REAL, ended REAL);
CREATE INDEX sightings_by_session ON sightings (session);
INSERT INTO sightings SELECT session, command, command, folder, snapshot, passed, '', time, time FROM (
    SELECT *, passed_at AS snapshot, 1 AS passed FROM commands UNION ALL SELECT *, failed_at, 0 FROM commands)
    WHERE snapshot IS NOT NULL ORDER BY time, passed != failing;
DROP TABLE commands;
"""
_FORMATS = (_FORMAT_1, _FORMAT_2)


class Snapshot(NamedTuple):
    """A snapshot, and the edit that led to it."""

    number: int
    commit: str
    tree: str
    before: str | None  # A commit with the previous snapshot's tree; None for a baseline.
    session: str
    time: float
    files: list[str]
    # Paths that entered or left the snapshots while they stayed on disk, as when an ignore rule changes.
    revealed: list[str]
    hidden: list[str]
    by: str = OUTSIDE
    turn: int | None = None
    prompt: str | None = None
    tool: str | None = None
    calls: tuple[str, ...] = ()
    model: str | None = None
    transcript: str | None = None
    position: str | None = None  # Where in the transcript, in the host's own terms.
    during: str | None = None  # A merge or rebase that was under way.
    command: str | None = None  # Of the shell call that made it, redacted and cut.
    head: str | None = None  # The user's HEAD afterwards.
    by_git: bool = False  # Git may have put its content there, as a stash, a checkout or a pull does.
    brought: tuple[str, str] | None = None  # HEAD before, and the commit that git went to or merged in.


class Session(NamedTuple):
    """One conversation with an agent."""

    id: str
    host: str | None
    start: int  # The snapshot that was on disk when it began.
    seen: float  # When it was last active.
    model: str | None
    transcript: str | None


class Turn(NamedTuple):
    """One prompt of the user's, and the agent's work on it."""

    session: str
    number: int  # From 1 in each session.
    id: str | None  # The host's own, if it gives one.
    prompt: str | None
    start: int  # The snapshot that was on disk when it began.
    time: float


def open_database(path: str, formats: Sequence[str]) -> sqlite3.Connection:
    """Open a database of ours and bring it up to date. `formats` has the statements that lead to format 1, 2, …"""
    database = sqlite3.connect(path, timeout=_BUSY_SECONDS, check_same_thread=False)
    # SQLite's own journal is enough to survive kill -9. Waiting for the disk as well would double the hook's time.
    database.execute("PRAGMA synchronous = OFF")
    if _format_of(database, path, len(formats)) < len(formats):
        with database:
            database.execute("BEGIN IMMEDIATE")
            # Another process may have done it while this one waited.
            current = _format_of(database, path, len(formats))
            for statement in "".join(formats[current:]).split(";"):
                database.execute(statement)
            database.execute(f"PRAGMA user_version = {len(formats)}")
    return database


def _format_of(database: sqlite3.Connection, path: str, newest: int) -> int:
    found: int = database.execute("PRAGMA user_version").fetchone()[0]
    if found > newest:
        raise UserError(f"{path} has format {found}, which is newer than this release reads; upgrade culprit-mcp.")
    return found


class Timeline:
    """The snapshots, sessions and turns. Writers hold the store's lock, and commit with `with timeline.database:`."""

    def __init__(self, path: str) -> None:
        self.database = open_database(path, _FORMATS)

    def add(self, snapshot: Snapshot, ref: str) -> None:
        row = (snapshot.number, snapshot.session, ref, json.dumps(snapshot._asdict()))
        self.database.execute("INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?, ?)", row)

    def amend(self, snapshot: Snapshot) -> None:
        row = (snapshot.session, json.dumps(snapshot._asdict()), snapshot.number)
        self.database.execute("UPDATE snapshots SET session = ?, fields = ? WHERE number = ?", row)

    def latest(self) -> Snapshot | None:
        return self._first("ORDER BY number DESC LIMIT 1")

    def snapshot(self, number: int) -> Snapshot | None:
        return self._first("WHERE number = ?", number)

    def edits(self, after: int = -1, session: str | None = None) -> list[Snapshot]:
        """Oldest first, without baselines."""
        found = self._snapshots("WHERE number > ?1 AND (?2 IS NULL OR session = ?2) ORDER BY number", after, session)
        return [snapshot for snapshot in found if snapshot.before]

    def earliest(self) -> Snapshot | None:
        return self._first("ORDER BY number LIMIT 1")

    def sessions(self) -> list[Session]:
        """Most recently active first."""
        return [Session(*row) for row in self.database.execute("SELECT * FROM sessions ORDER BY seen DESC")]

    def session(self, session: str) -> Session | None:
        row = self.database.execute("SELECT * FROM sessions WHERE id = ?", (session,)).fetchone()
        return Session(*row) if row else None

    def touch_session(self, session: Session) -> None:
        """Note activity. The start never moves, and a fact that this event lacks is kept."""
        self.database.execute(
            "INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET seen = excluded.seen,"
            " host = coalesce(host, excluded.host), model = coalesce(excluded.model, model),"
            " transcript = coalesce(excluded.transcript, transcript)",
            session,
        )

    def turn(self, session: str, number: int | None = None) -> Turn | None:
        """That turn, or the session's latest."""
        query = "SELECT * FROM turns WHERE session = ?1 AND (?2 IS NULL OR number = ?2) ORDER BY number DESC LIMIT 1"
        row = self.database.execute(query, (session, number)).fetchone()
        return Turn(*row) if row else None

    def turns(self) -> list[Turn]:
        """Of all sessions, oldest first."""
        return [Turn(*row) for row in self.database.execute("SELECT * FROM turns ORDER BY time")]

    def begin_turn(self, session: str, turn_id: str | None, prompt: str | None, start: int) -> None:
        last = self.turn(session)
        number = last.number + 1 if last else 1
        turn = Turn(session, number, turn_id, prompt, start, time.time())
        self.database.execute("INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?)", turn)

    def get(self, name: str, default: Any = None) -> Any:
        """A value that `set` stored under this name."""
        row = self.database.execute("SELECT value FROM state WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def set(self, name: str, value: object) -> None:
        self.database.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", (name, json.dumps(value)))

    def _first(self, clause: str, *values: object) -> Snapshot | None:
        found = self._snapshots(clause, *values)
        return found[0] if found else None

    def _snapshots(self, clause: str, *values: object) -> list[Snapshot]:
        rows = self.database.execute(f"SELECT fields FROM snapshots {clause}", values)
        return [parse_snapshot(json.loads(fields)) for (fields,) in rows]


def parse_snapshot(fields: dict[str, Any]) -> Snapshot:
    brought = fields.get("brought")
    return Snapshot(**fields)._replace(calls=tuple(fields["calls"]), brought=tuple(brought) if brought else None)
