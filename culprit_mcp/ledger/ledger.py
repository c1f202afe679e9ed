"""Every search and run, stored as it happens."""

import fcntl
import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.ledger.records import Records
from culprit_mcp.ledger.withheld import with_typed_secrets, without_typed_secrets
from culprit_mcp.results import SearchResult
from culprit_mcp.search.evidence import VERDICT_TASK, Job, Run
from culprit_mcp.text import hidden_in, without_secrets
from shadow.errors import UserError
from shadow.known_secrets import known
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
# What a run was made for. A search's budget and its `runs` count only the first.
Purpose = Literal["search", "verify", "revert"]


@dataclass(frozen=True)
class Account:
    """Where in the ledger runs are booked."""

    search: str
    purpose: Purpose
    scope: str


@dataclass(frozen=True)
class StoredRun:
    """A run that the ledger holds."""

    id: int
    job: Job
    run: Run
    own: bool  # Made by this search rather than an earlier one.
    crowded: bool  # Made while others were running.
    is_format_1: bool = False  # Some runners' tests had shorter ids then.


class Ledger:
    """The database of a work tree's searches. Known secrets are taken out of all that enters it."""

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
        text = hidden_in(result).model_dump_json() if result else None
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
        """Keeps other processes from working on the same search."""
        (self.folder / "running").mkdir(exist_ok=True)
        with (self.folder / "running" / search).open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"Search {search} is at work in another process; wait for it or stop it.") from None
            yield

    def begin_run(self, account: Account, job: Job, *, crowded: bool) -> int:
        """Returns the run's number. It counts from its start, even if it is cancelled."""
        row = (account.search, account.purpose, account.scope, job.tree, job.task, time.time(), crowded)
        cursor = self.database.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 0, 0, NULL)", row)
        assert cursor.lastrowid
        return cursor.lastrowid

    def end_run(self, number: int, run: Run, *, valid: bool = True) -> Run:
        """Returns the run as it was stored, which is how a resumed search will see it."""
        run = Run(**without_secrets(asdict(run)))
        row = (valid, run.metrics.get("cost", 0), json.dumps(asdict(run)), number)
        self.database.execute("UPDATE runs SET valid = ?, cost = ?, run = ? WHERE id = ?", row)
        return run

    def discard(self, numbers: list[int]) -> None:
        self.database.executemany("UPDATE runs SET valid = 0 WHERE id = ?", [(number,) for number in numbers])

    def stored_runs(self, plan: SearchPlan, scope: str, purpose: Purpose, *, others: bool) -> list[StoredRun]:
        """The search's own runs. With `others`, those of searches that came shortly before it are listed first."""
        rows = self.database.execute(
            "SELECT id, tree, task, run, search = ?1, crowded FROM runs WHERE scope = ?2 AND purpose = ?3 AND valid"
            " AND (search = ?1 OR (?4 AND time BETWEEN ?5 AND ?6)) ORDER BY search = ?1, id",
            (plan.id, scope, purpose, others, plan.time - REUSED_FOR, plan.time),
        )
        stored = []
        for number, tree, task, text, own, crowded in rows:
            fields = json.loads(text)
            is_format_1 = "mistake" not in fields
            stored.append(StoredRun(number, Job(tree, task), Run(**fields), bool(own), bool(crowded), is_format_1))
        return stored

    def spent(self, search: str, purpose: Purpose) -> tuple[int, float]:
        """Runs, and their cost in dollars. A question to the user is no run."""
        query = "SELECT count(*), total(cost) FROM runs WHERE search = ? AND purpose = ? AND task != ?"
        runs, cost = self.database.execute(query, (search, purpose, VERDICT_TASK)).fetchone()
        return runs, cost

    def records(self, search: str) -> Records:
        return Records(self.database, search)

    def patch_file(self, search: str) -> Path:
        """Where the search's verified patch is saved."""
        return self.folder / "patches" / f"{search}.patch"

    def drop_old_searches(self) -> None:
        self.database.execute(
            "DELETE FROM searches WHERE id NOT IN (SELECT id FROM searches ORDER BY time DESC LIMIT ?)",
            (KEPT_SEARCHES,),
        )
        dropped = 0
        for table in ("runs", "notes"):
            dropped += self.database.execute(
                f"DELETE FROM {table} WHERE search NOT IN (SELECT id FROM searches)"
            ).rowcount
        if not dropped:
            return
        self.database.execute("VACUUM")
        kept = self.latest_searches(KEPT_SEARCHES)
        for file in (*self.folder.glob("running/*"), *self.folder.glob("patches/*")):
            if file.stem not in kept:
                file.unlink(missing_ok=True)
