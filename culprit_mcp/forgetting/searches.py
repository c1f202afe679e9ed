"""What `forget` does to the ledger. It reads the rows as plain JSON, so that it misses no field of any format."""

import base64
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from culprit_mcp.ledger.ledger import Ledger
from culprit_mcp.ledger.records import UNTRACKED_FILES
from culprit_mcp.trees.erasing import with_new_ids
from culprit_mcp.trees.objects import EXECUTABLE, FILE, LINK, is_within

_ONLY_NAMES_FILES = ("suspects", "later_edits")  # Fields of a result.


def texts_of(ledger: Ledger, search: str) -> set[str]:
    """Every string that is stored for the search, with frozen files unpacked."""
    rows = ledger.database.execute("SELECT run FROM runs WHERE search = ?", (search,))
    runs = [json.loads(run) for (run,) in rows if run]
    kinds = [kind for (kind,) in ledger.database.execute("SELECT kind FROM notes WHERE search = ?", (search,))]
    return set(_strings([runs, kinds, _result(ledger, search), _other_records(ledger, search)]))


def is_about(ledger: Ledger, search: str, paths: set[str]) -> bool:
    """Whether it blamed, froze or patched one of `paths`."""
    result = {name: value for name, value in _result(ledger, search).items() if name not in _ONLY_NAMES_FILES}
    for text in _strings([result, _other_records(ledger, search)]):
        headers = [line for line in text.split("\n") if line.startswith("diff --git ")]
        if is_within(text, paths) or any(f"/{path}" in header for header in headers for path in paths):
            return True
    return False


def drop_searches(ledger: Ledger, searches: Collection[str]) -> None:
    """A search's own row goes last, so that a second try finds what the first left."""
    for search in searches:
        for file in (*ledger.folder.glob(f"patches/{search}.*"), *ledger.folder.glob(f"running/{search}")):
            file.unlink()
        for table, column in (("runs", "search"), ("notes", "search"), ("searches", "id")):
            ledger.database.execute(f"DELETE FROM {table} WHERE {column} = ?", (search,))


def follow_new_ids(ledger: Ledger, renamed: Mapping[str, str]) -> None:
    """Runs keep their old trees, since they say nothing of a tree without the file. So they are made again."""
    database = ledger.database
    database.create_function("renamed", 1, lambda text: text and with_new_ids(text, renamed))
    database.execute("UPDATE searches SET plan = renamed(plan), result = renamed(result)")
    database.execute("UPDATE OR REPLACE notes SET text = renamed(text)")


def _result(ledger: Ledger, search: str) -> dict[str, object]:
    (text,) = ledger.database.execute("SELECT result FROM searches WHERE id = ?", (search,)).fetchone()
    return json.loads(text) if text else {}


def _other_records(ledger: Ledger, search: str) -> list[object]:
    """The plan, the records and the patch. The record of untracked files only lists names."""
    plan = ledger.database.execute("SELECT plan FROM searches WHERE id = ?", (search,))
    query = "SELECT text FROM notes WHERE search = ? AND kind != ?"
    notes = ledger.database.execute(query, (search, UNTRACKED_FILES.name))
    patches = [file.read_text(errors="ignore") for file in ledger.folder.glob(f"patches/{search}.*")]
    return [*(json.loads(text) for (text,) in (*plan, *notes)), *patches]


def _strings(value: object) -> Iterator[str]:
    match value:
        case str():
            yield value
        case [str(mode), str(packed)] if mode in (FILE, EXECUTABLE, LINK):
            with suppress(ValueError):
                yield base64.b64decode(packed).decode(errors="ignore")
        case list():
            for item in value:
                yield from _strings(item)
        case dict():
            for key, item in value.items():
                if isinstance(item, list) and item[:1] in ([FILE], [EXECUTABLE], [LINK]):  # The key is a file's path.
                    yield key
                yield from _strings(item)
