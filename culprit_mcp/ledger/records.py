"""What the ledger keeps about a search besides its plan, runs and result. Each kind of record has a name and a type.

The names and the shapes of the values are stored, so they must stay.
"""

import json
import sqlite3
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, Self, TypeVar, cast

from pydantic import BaseModel, TypeAdapter

from culprit_mcp.results import Verification
from culprit_mcp.text import without_secrets
from shadow.known_secrets import hidden

Value = TypeVar("Value")
# For each path, its git mode and its content in base64. None stands for a deleted file.
PackedFiles = dict[str, tuple[str, str] | None]
_adapters: dict[object, TypeAdapter[Any]] = {}


@dataclass(frozen=True)
class RecordKind(Generic[Value]):
    """A name under which values of one type are stored."""

    name: str
    value_type: type[Value]
    is_exact: bool = False  # It holds paths, or files that runs will get, which hiding a secret would spoil.

    def about(self, subject: str) -> Self:
        """For a kind of which a search has several series, such as one for each pinned path."""
        return replace(self, name=f"{self.name} {subject}")


class StoredVerdict(BaseModel):
    """The outcome of one `verify-fix` or `fix`."""

    time: float
    result: Verification


class VerificationStart(NamedTuple):
    """What a replay must know of the moment at which a verification began. Format 1 has only the first two."""

    time: float
    scope: str
    first_run: int = 0  # Runs from this number on are its own.
    proposals: int = 0  # How many were stored by then.


class Answered(NamedTuple):
    """The moment at which a search knew its culprit."""

    commit: str
    runs: int


class Proposal(BaseModel):
    """The files that an unattended agent changed in one attempt at a repair."""

    loop: str  # The same for all attempts of one `fix`.
    attempt: int
    base: str  # The tree that it was given.
    files: PackedFiles
    ending: str


class Reply(NamedTuple):
    """What a provider answered."""

    text: str
    tokens: int | None
    seconds: float = 0
    cut_off_at: int | None = None  # The limit of tokens that ended it early.
    cost: float | None = None  # In dollars.
    refusal: str = ""  # What a content filter said, in place of an answer.


# Of any search.
STEP = RecordKind("decision", str)  # What a step showed, as a line of the result's trace.
ANSWERED = RecordKind("answered", Answered)
CROWDED = RecordKind("crowded", bool)  # The check fails beside itself, so it gets one worker.
# Earlier searches' runs may not be used. The value is a note for the result, if that deserves one.
DISTRUSTED = RecordKind("stale", cast(type[str | None], str | None))
STARTED_OVER = RecordKind("drift", str)  # A note for the result.
UNTRACKED_FILES = RecordKind("untracked", list[str], is_exact=True)  # On disk when a search of commits began.
FROZEN_FILES = RecordKind("files", PackedFiles, is_exact=True)  # About the path from which they were taken.
PRIVATE_FILES = RecordKind("unfrozen files", list[str])  # About that path too. These are read from the disk each time.

# Of a prompt's search.
HAS_DEFAULT_TOKEN_LIMIT = RecordKind("default token limit", bool)
PROVIDER_REPLY = RecordKind("call", Reply)  # About one question of one run.
CALL_MADE = RecordKind("call made", int)  # Its number.
CALLS_ALLOWED = RecordKind("calls allowed", int)  # In all. The last one holds.
UNPRICED_MODEL = RecordKind("unpriced", str)
FINISHED_RUN = RecordKind("finished", int)  # About one job. How often it had been finished before.

# Of its repair.
VERIFICATION_START = RecordKind("verified in", VerificationStart)
VERDICT = RecordKind("verification", StoredVerdict)
PROPOSAL = RecordKind("proposal", Proposal)


class Records:
    """The records of one search."""

    def __init__(self, database: sqlite3.Connection, search: str) -> None:
        self._database = database
        self._search = search

    def add(self, kind: RecordKind[Value], value: Value) -> None:
        """An equal record is not added again, so that replaying a search leaves no trace."""
        stored = _adapter(kind).dump_python(value)
        if not kind.is_exact:
            stored = without_secrets(stored)
        row = (self._search, hidden(kind.name), json.dumps(stored))
        self._database.execute("INSERT OR IGNORE INTO notes VALUES (?, ?, ?)", row)

    def read(self, kind: RecordKind[Value]) -> list[Value]:
        """Oldest first."""
        query = "SELECT text FROM notes WHERE search = ? AND kind = ? ORDER BY rowid"
        rows = self._database.execute(query, (self._search, hidden(kind.name)))
        return [_adapter(kind).validate_python(json.loads(text)) for (text,) in rows]

    def has(self, kind: RecordKind[Any]) -> bool:
        return bool(self.read(kind))


def _adapter(kind: RecordKind[Value]) -> TypeAdapter[Value]:
    """Kept, since making one takes longer than the query."""
    if kind.value_type not in _adapters:
        _adapters[kind.value_type] = TypeAdapter(kind.value_type)
    return _adapters[kind.value_type]
