"""The SQLite sidecar: who made each snapshot, when, and in answer to what."""

import json
import sqlite3
import time
from typing import Any, NamedTuple

from shadow.errors import UserError

FORMAT = 1
AGENT, OUTSIDE = "agent", "outside"
_SCHEMA = """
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


class Session(NamedTuple):
    id: str
    host: str | None
    start: int  # The snapshot that was on disk when it began.
    seen: float
    model: str | None
    transcript: str | None


class Turn(NamedTuple):
    session: str
    number: int
    id: str | None
    prompt: str | None
    start: int
    time: float


def open_database(path: str, schema: str, version: int) -> sqlite3.Connection:
    """Open a database of ours, laying out `schema` when it is new and refusing one from a later release."""
    database = sqlite3.connect(path, timeout=30, check_same_thread=False)
    # The journal alone survives kill -9. Waiting for the disk as well would double the hook's time.
    database.execute("PRAGMA synchronous = OFF")
    found = database.execute("PRAGMA user_version").fetchone()[0]
    if found > version:
        raise UserError(f"{path} has format {found}, which is newer than this release reads; upgrade culprit-mcp.")
    if not found:
        guarded = schema.replace("CREATE TABLE", "CREATE TABLE IF NOT EXISTS")
        guarded = guarded.replace("CREATE INDEX", "CREATE INDEX IF NOT EXISTS")
        database.executescript(f"BEGIN IMMEDIATE; {guarded} PRAGMA user_version = {version}; COMMIT;")
    return database


class Timeline:
    """Writers hold the store's lock, and commit with `with timeline.database:`."""

    def __init__(self, path: str) -> None:
        self.database = open_database(path, _SCHEMA, FORMAT)

    def add(self, snapshot: Snapshot, ref: str) -> None:
        row = (snapshot.number, snapshot.session, ref, json.dumps(snapshot._asdict()))
        self.database.execute("INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?, ?)", row)

    def amend(self, snapshot: Snapshot) -> None:
        row = (snapshot.session, json.dumps(snapshot._asdict()), snapshot.number)
        self.database.execute("UPDATE snapshots SET session = ?, fields = ? WHERE number = ?", row)

    def latest(self) -> Snapshot | None:
        return next(iter(self._snapshots("ORDER BY number DESC LIMIT 1")), None)

    def snapshot(self, number: int) -> Snapshot | None:
        return next(iter(self._snapshots("WHERE number = ?", number)), None)

    def edits(self, after: int = -1, session: str | None = None) -> list[Snapshot]:
        """Oldest first, without baselines."""
        found = self._snapshots("WHERE number > ?1 AND (?2 IS NULL OR session = ?2) ORDER BY number", after, session)
        return [snapshot for snapshot in found if snapshot.before]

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

    def begin_turn(self, session: str, turn_id: str | None, prompt: str | None, start: int) -> None:
        last = self.turn(session)
        turn = Turn(session, last.number + 1 if last else 1, turn_id, prompt, start, time.time())
        self.database.execute("INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?)", turn)

    def get(self, name: str, default: Any = None) -> Any:
        row = self.database.execute("SELECT value FROM state WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def set(self, name: str, value: object) -> None:
        self.database.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", (name, json.dumps(value)))

    def _snapshots(self, clause: str, *values: object) -> list[Snapshot]:
        rows = self.database.execute(f"SELECT fields FROM snapshots {clause}", values)
        return [parse_snapshot(json.loads(fields)) for (fields,) in rows]


def parse_snapshot(fields: dict[str, Any]) -> Snapshot:
    return Snapshot(**fields)._replace(calls=tuple(fields["calls"]))
