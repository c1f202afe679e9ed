"""Gets a damaged store recording again. What cannot be mended is set aside, never deleted."""

import json
import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from shadow.errors import GitError
from shadow.gaps import log_gap
from shadow.store import REFS, Store
from shadow.timeline import Session, parse_snapshot

T = TypeVar("T")


def with_recovery(store: Store, write: Callable[[], T]) -> T:
    """Call `write` under the store's lock, answering each failure with the next stronger remedy."""
    with store.locked():
        # A file that vanishes while git reads it needs only another try.
        for remedy in (None, None, _forget_index, mend):
            try:
                return _attempt(store, write)
            except GitError:
                if remedy:
                    remedy(store)
            except sqlite3.DatabaseError as error:
                if not is_damage(error):
                    raise
                _rebuild_timeline(store)
        return _attempt(store, write)


def _attempt(store: Store, write: Callable[[], T]) -> T:
    try:
        if store.git.is_created() and _timeline_is_lost(store):
            _rebuild_timeline(store)
        if os.path.exists(store.journal_folder):  # Half a revert must not be recorded as somebody's edit.
            from shadow.reverts import finish_interrupted

            finish_interrupted(store)
        return write()
    except (GitError, OSError, sqlite3.Error, RecursionError) as error:
        from shadow.trouble import limit_reached

        cause = limit_reached(error, store.folder)
        if not cause:
            raise
        store.clear_debris()  # Half-written objects would keep the disk full.
        raise cause from error  # It is no damage, so no remedy is tried.


def is_damage(error: sqlite3.DatabaseError) -> bool:
    """A full disk or a busy database is no reason to start again."""
    return error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def mend(store: Store) -> None:
    """If objects are missing or corrupt, start a new history whose numbers carry on from the old."""
    _forget_index(store)
    if store.is_intact():
        return
    last = store.timeline.latest()
    aside = _set_aside(store, "git", "timeline.db")
    with store.timeline.database:
        store.timeline.set("next_number", last.number + 1 if last else 0)
    log_gap(store.folder, f"the snapshots were damaged, so recording began again; the old ones are in {aside}")


def _timeline_is_lost(store: Store) -> bool:
    return store.timeline.latest() is None and bool(store.git("for-each-ref", "--count=1", REFS))


def _forget_index(store: Store) -> None:
    """Make the next scan look at every file again."""
    store.git.create(store.project.object_format)
    for path in (f"{store.git.git_dir}/index", f"{store.folder}/listing"):
        with suppress(FileNotFoundError):
            os.unlink(path)


def _rebuild_timeline(store: Store) -> None:
    _set_aside(store, "timeline.db", "timeline.db-journal")
    _forget_index(store)
    log_gap(store.folder, "the timeline was damaged and was rebuilt from the snapshots, without prompts and tools")
    timeline = store.timeline
    with suppress(GitError), timeline.database:
        for ref in store.git.line("for-each-ref", "--format=%(refname)", REFS).split():
            _restore_snapshots(store, ref)


def _restore_snapshots(store: Store, ref: str) -> None:
    """Add the snapshots on `ref` to the timeline. Each commit's message holds its snapshot's fields."""
    timeline = store.timeline
    timeline.set(ref, store.git.line("rev-parse", ref))
    for line in store.git.line("log", "--reverse", "--format=%H %b", ref).splitlines():
        commit, _, body = line.partition(" ")
        if not body:  # It only holds the tree before an edit.
            continue
        snapshot = parse_snapshot(json.loads(body))._replace(commit=commit)
        timeline.add(snapshot, ref)
        start = snapshot.number - 1 if snapshot.before else snapshot.number
        timeline.touch_session(Session(snapshot.session, None, start, snapshot.time, None, None))


def _set_aside(store: Store, *names: str) -> str:
    """Move those parts of the store to a new folder, and return its path."""
    store.close()
    aside = f"{store.folder}/damaged/{time.time_ns()}"
    os.makedirs(aside)
    for name in names:
        with suppress(FileNotFoundError):
            os.rename(f"{store.folder}/{name}", f"{aside}/{name}")
    return aside
