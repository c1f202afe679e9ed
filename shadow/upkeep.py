"""Packs the store, and drops old sessions to free their space."""

import os
import shutil
from contextlib import suppress

from shadow.settings import RecorderSettings
from shadow.store import REFS, Store

_PACK_EVERY = 200  # Edits.


def store_size(store: Store) -> int:
    size = 0
    for folder, _, names in os.walk(store.folder):
        for name in names:
            with suppress(FileNotFoundError):
                size += os.lstat(f"{folder}/{name}").st_size
    return size


def collect(store: Store, keep: int) -> list[str]:
    """Drop all but the `keep` latest sessions, and name them. Raises BlockingIOError while a search runs."""
    with store.objects_in_use(exclusively=True), store.locked():
        if os.path.exists(store.journal_folder) or os.path.exists(store.forgetting_path):
            raise BlockingIOError  # That work needs objects to which no ref leads yet.
        timeline, last = store.timeline, store.timeline.latest()
        if not last:
            return []
        # Sessions that edited nothing must not push out the ones that did.
        edited = {session for (session,) in timeline.database.execute("SELECT DISTINCT session FROM snapshots")}
        sessions = [session.id for session in timeline.sessions()]
        kept = [session for session in sessions if session in edited][:keep] + sessions[:keep]
        dropped = [session for session in sessions if session not in kept]
        with timeline.database as database:
            for session in dropped:
                database.execute("DELETE FROM snapshots WHERE session = ? AND number < ?", (session, last.number))
                database.execute("DELETE FROM sessions WHERE id = ?", (session,))
                for table in ("turns", "open_calls", "sightings"):
                    database.execute(f"DELETE FROM {table} WHERE session = ?", (session,))
            if last.session in dropped:
                _keep_as_baseline(store)
            needed = {ref for (ref,) in database.execute("SELECT DISTINCT ref FROM snapshots")}
            unneeded = set(store.git.line("for-each-ref", "--format=%(refname)", REFS).split()) - needed
            database.executemany("DELETE FROM state WHERE name = ?", [(ref,) for ref in unneeded])
        store.git("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in unneeded).encode())
        store.git("repack", "-adq")
        store.git("prune", "--expire=now")
        timeline.database.execute("VACUUM")
        shutil.rmtree(f"{store.folder}/damaged", ignore_errors=True)
        return dropped


def _keep_as_baseline(store: Store) -> None:
    """The next edit needs the latest tree, but none of the dropped history behind it."""
    last = store.timeline.latest()
    assert last
    ref = f"{REFS}baseline-{last.number}"
    commit = store.git.line("commit-tree", last.tree, "-m", f"The tree after edit {last.number}")
    store.git("update-ref", ref, commit)
    store.timeline.add(last._replace(commit=commit, before=None, files=[], prompt=None), ref)


def tend(store: Store, settings: RecorderSettings) -> None:
    """Now and then, pack new objects and hold the store under its size cap."""
    timeline, last = store.timeline, store.timeline.latest()
    grown = timeline.get("unpacked_bytes", 0) > min(settings.max_store_size // 20, 64 << 20)
    if not last or not (grown or last.number - timeline.get("packed_at", 0) >= _PACK_EVERY):
        return
    with store.locked(), timeline.database:
        timeline.set("unpacked_bytes", 0)
        timeline.set("packed_at", last.number)
    with store.objects_in_use():
        store.git("repack", "-dq", "--geometric=2")  # Safe beside a writer, so hooks need not wait.
    keep = min(settings.keep_sessions + 1, len(timeline.sessions()))
    with suppress(BlockingIOError):
        while keep > 1 and store_size(store) > settings.max_store_size:
            keep -= 1
            collect(store, keep)
