"""What `forget` does to the ledger. It reads the rows as plain JSON, so that it misses no field of any format."""

import base64
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from culprit_mcp.histories.erasing import with_new_ids
from culprit_mcp.histories.objects import EXECUTABLE, FILE, LINK, is_within
from culprit_mcp.running.ledger import Ledger


def texts_of(ledger: Ledger, search: str) -> set[str]:
    """Every string that is stored for the search, with frozen files unpacked."""
    rows = ledger.database.execute("SELECT run FROM runs WHERE search = ?", (search,))
    texts = {text for (run,) in rows for text in _strings(json.loads(run or "null"))}
    kinds = {kind for (kind,) in ledger.database.execute("SELECT kind FROM notes WHERE search = ?", (search,))}
    return texts | kinds | _own_words(ledger, search)


def is_about(ledger: Ledger, search: str, paths: set[str]) -> bool:
    """Whether it blamed, froze or patched one of `paths`."""
    for text in _own_words(ledger, search):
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


def _own_words(ledger: Ledger, search: str) -> set[str]:
    """Of the plan, the result, the notes and the patch. The note of untracked files only lists names."""
    database = ledger.database
    stored = [*(database.execute("SELECT plan, result FROM searches WHERE id = ?", (search,)).fetchone() or ())]
    notes = database.execute("SELECT text FROM notes WHERE search = ? AND kind != 'untracked'", (search,))
    stored += [text for (text,) in notes]
    patches = {file.read_text(errors="ignore") for file in ledger.folder.glob(f"patches/{search}.*")}
    return patches | {text for value in stored for text in _strings(json.loads(value or "null"))}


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
