"""Every search, run and decision, stored as it happens."""

import fcntl
import json
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from culprit_mcp.request import Request
from culprit_mcp.results import SearchResult
from culprit_mcp.running.withheld import with_typed_secrets, without_typed_secrets
from culprit_mcp.search.evidence import Job, Run
from culprit_mcp.text import hidden_in, without_secrets
from shadow.errors import UserError
from shadow.known_secrets import hidden, known
from shadow.recovery import is_damage
from shadow.timeline import open_database

_FORMAT_1 = """
CREATE TABLE searches (id TEXT PRIMARY KEY, time REAL, plan TEXT NOT NULL, result TEXT);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, search TEXT, purpose TEXT, scope TEXT, tree TEXT, task TEXT, time REAL,
    crowded INTEGER, valid INTEGER, cost REAL, run TEXT);
CREATE INDEX runs_by_scope ON runs (scope);
CREATE INDEX runs_by_search ON runs (search);
CREATE TABLE notes (search TEXT, kind TEXT, text TEXT, UNIQUE (search, kind, text));
"""
_FORMATS = (_FORMAT_1, "")  # Format 2 has the same tables, with more fields in its plans and runs.
# What no fingerprint covers, such as a database or a hosted model, drifts with time.
REUSED_FOR = 24 * 3600
KEPT_SEARCHES = 50


class SearchPlan(BaseModel):
    """All that is needed to take a search up again."""

    id: str
    time: float
    request: Request
    folder: str  # Where the command runs, from the root.
    edits: tuple[int, int] | None = None  # The first and last snapshot,
    commits: tuple[str, str] | None = None  # or the good and bad commit.
    suite_tree: str | None = None  # What --suite-ref named.
    scope: str | None = None  # Of its latest runs.
    # What the typed command may mean, likeliest first. The first is run; with none, the command is run as typed.
    readings: list[str] = []
    shell: str | None = None
    head: str | None = None  # The user's, when the search began.
    branch: str | None = None
    widens: bool = False  # The user left the range open.
    base: str | None = None  # A commit before the first snapshot, back to which the range was widened.
    reached: str | None = None  # The oldest state that was tried, when widening met no pass.
    followed: list[int] = []  # Edits in which git restored content that was failing already.
    missed: list[str] = []  # Absolute paths that a run turned out to need.
    is_opened: bool = True  # The command, the range and the supplies are settled.
    is_held: bool = False  # Stop if the copy does not behave as the project did.
    notes: list[str] = []
    from_settings: list[str] | None = None  # The options that culprit-mcp.toml gave. Format 1 did not keep that.
    lacking: list[str] = []  # The variables in which to give again the secrets that were typed into it.

    def may_be_from_settings(self, option: str) -> bool:
        return self.from_settings is None or option in self.from_settings


@dataclass(frozen=True)
class StoredRun:
    id: int
    job: Job
    run: Run
    own: bool  # Made by this search rather than an earlier one.
    crowded: bool  # Made while others were running.
    purpose: str
    is_format_1: bool = False  # Some runners' tests had shorter ids then.


def new_plan(request: Request, folder: str) -> SearchPlan:
    return SearchPlan(id=secrets.token_hex(4), time=time.time(), request=request, folder=folder)


class Ledger:
    """Known secrets are taken out of all that enters it."""

    def __init__(self, state_dir: str) -> None:
        self.folder = Path(state_dir)
        path = self.folder / "ledger.db"
        try:
            self.database = open_database(str(path), _FORMATS)
            self.database.execute("SELECT count(*) FROM searches")
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            (self.folder / "damaged").mkdir(exist_ok=True)
            path.rename(self.folder / "damaged" / f"ledger-{time.time_ns()}.db")
            self.database = open_database(str(path), _FORMATS)
        self.database.isolation_level = None  # Each statement is on disk at once.

    def close(self) -> None:
        self.database.close()

    def save_plan(self, plan: SearchPlan) -> None:
        self.database.execute(
            "INSERT INTO searches VALUES (?, ?, ?, NULL) ON CONFLICT (id) DO UPDATE SET plan = excluded.plan",
            (plan.id, plan.time, json.dumps(without_typed_secrets(plan.model_dump()))),
        )

    def save_result(self, search: str, result: SearchResult | None) -> None:
        text = result and hidden_in(result).model_dump_json()
        self.database.execute("UPDATE searches SET result = ? WHERE id = ?", (text, search))

    def plan(self, search: str | None = None) -> SearchPlan:
        """That search, by its id or the start of it, or else the latest."""
        query = "SELECT plan FROM searches WHERE substr(id, 1, length(?1)) = ?1 ORDER BY time DESC LIMIT 1"
        if row := self.database.execute(query, (search or "",)).fetchone():
            return SearchPlan.model_validate(with_typed_secrets(json.loads(row[0])))
        if search:
            raise UserError(f"There is no search {search!r}; leave the id out to take the latest.")
        raise UserError("There has been no search yet; run `bisect` first.")

    def result(self, search: str) -> SearchResult | None:
        row = self.database.execute("SELECT result FROM searches WHERE id = ?", (search,)).fetchone()
        if not (row and row[0]):
            return None
        result = SearchResult.model_validate_json(row[0])
        known().learn_command(result.check)  # An earlier release stored it whole.
        return hidden_in(result)

    def latest_searches(self, limit: int) -> list[str]:
        return [row[0] for row in self.database.execute("SELECT id FROM searches ORDER BY time DESC LIMIT ?", (limit,))]

    @contextmanager
    def running(self, search: str) -> Iterator[None]:
        (self.folder / "running").mkdir(exist_ok=True)
        with (self.folder / "running" / search).open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"Search {search} is at work in another process; wait for it or stop it.") from None
            yield

    def begin_run(self, search: str, purpose: str, scope: str, job: Job, *, crowded: bool) -> int:
        """A run counts from its start, even if it is cancelled."""
        row = (search, purpose, scope, job.tree, job.task, time.time(), crowded)
        cursor = self.database.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 0, 0, NULL)", row)
        return cursor.lastrowid or 0

    def end_run(self, number: int, run: Run, *, valid: bool = True) -> Run:
        """Returns the run as it was stored, which is how a resumed search will see it."""
        run = Run(**without_secrets(asdict(run)))
        row = (valid, run.metrics.get("cost", 0), json.dumps(asdict(run)), number)
        self.database.execute("UPDATE runs SET valid = ?, cost = ?, run = ? WHERE id = ?", row)
        return run

    def discard(self, numbers: list[int]) -> None:
        self.database.executemany("UPDATE runs SET valid = 0 WHERE id = ?", [(number,) for number in numbers])

    def stored_runs(self, plan: SearchPlan, scope: str, purposes: tuple[str, ...], *, others: bool) -> list[StoredRun]:
        """The search's own runs, after those of searches that came shortly before it."""
        rows = self.database.execute(
            "SELECT id, tree, task, run, search = ?1, crowded, purpose FROM runs WHERE scope = ?2 AND valid"
            " AND (search = ?1 OR (?3 AND time BETWEEN ?4 AND ?5)) ORDER BY search = ?1, id",
            (plan.id, scope, others, plan.time - REUSED_FOR, plan.time),
        )
        return [
            StoredRun(number, Job(tree, task), Run(**run), bool(own), bool(crowded), purpose, "mistake" not in run)
            for number, tree, task, text, own, crowded, purpose in rows
            if purpose in purposes and (run := json.loads(text))
        ]

    def spent(self, search: str, purpose: str) -> tuple[int, float]:
        """Runs, and their cost in dollars."""
        query = "SELECT count(*), total(cost) FROM runs WHERE search = ? AND purpose = ? AND task NOT LIKE '?%'"
        runs, cost = self.database.execute(query, (search, purpose)).fetchone()
        return runs, cost

    def note(self, search: str, kind: str, value: object) -> None:
        """A decision or an attempt. Replaying a search notes nothing twice."""
        is_exact = kind == "untracked" or kind.startswith("files ")  # Paths, and files that runs will get.
        row = (search, hidden(kind), json.dumps(value if is_exact else without_secrets(value)))
        self.database.execute("INSERT OR IGNORE INTO notes VALUES (?, ?, ?)", row)

    def notes(self, search: str, kind: str) -> list[Any]:
        query = "SELECT text FROM notes WHERE search = ? AND kind = ? ORDER BY rowid"
        return [json.loads(text) for (text,) in self.database.execute(query, (search, hidden(kind)))]

    def keep_latest(self, count: int = KEPT_SEARCHES) -> None:
        self.database.execute(
            "DELETE FROM searches WHERE id NOT IN (SELECT id FROM searches ORDER BY time DESC LIMIT ?)", (count,)
        )
        dropped = sum(
            self.database.execute(f"DELETE FROM {table} WHERE search NOT IN (SELECT id FROM searches)").rowcount
            for table in ("runs", "notes")
        )
        if dropped:
            self.database.execute("VACUUM")
            kept = self.latest_searches(count)
            for file in (*self.folder.glob("running/*"), *self.folder.glob("patches/*")):
                if file.stem not in kept:
                    file.unlink(missing_ok=True)
