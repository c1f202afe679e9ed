"""Packs the store, and drops old sessions to free their space."""

import os
import shutil
from contextlib import suppress

from shadow.settings import RecorderSettings
from shadow.store import REFS, Store
from shadow.timeline import Snapshot, Timeline

# Packing costs time and loose objects cost space. The store is packed after this many edits, or once the files
# stored since the last time reach this size or this part of the store's cap.
_PACK_AFTER_EDITS = 200
_PACK_AFTER_BYTES = 64 << 20
_PARTS_OF_THE_CAP = 20
SHELF = "copies"  # The folder of kept dependencies. It has a cap of its own, and is too large for a hook to walk.


def store_size(store: Store) -> int:
    size = 0
    for folder, below, names in os.walk(store.folder):
        if folder == store.folder and SHELF in below:
            below.remove(SHELF)
        for name in names:
            with suppress(FileNotFoundError):
                size += os.lstat(f"{folder}/{name}").st_size
    return size


def collect(store: Store, keep: int) -> list[str]:
    """Drop all but the `keep` latest sessions, and name them. Raises BlockingIOError while a search runs."""
    with store.objects_in_use(exclusively=True), store.locked():
        if os.path.exists(store.journal_folder) or os.path.exists(store.forgetting_path):
            raise BlockingIOError  # That work needs objects to which no ref leads yet.
        timeline = store.timeline
        last = timeline.latest()
        if not last:
            return []
        dropped = _old_sessions(timeline, keep)
        with timeline.database:
            for session in dropped:
                _delete_session(timeline, session, last)
            if last.session in dropped:
                _keep_as_baseline(store, last)
            unneeded = _unneeded_refs(store)
            timeline.database.executemany("DELETE FROM state WHERE name = ?", [(ref,) for ref in unneeded])
        store.git("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in unneeded).encode())
        store.git("repack", "-adq")
        store.git("prune", "--expire=now")
        timeline.database.execute("VACUUM")
        shutil.rmtree(f"{store.folder}/damaged", ignore_errors=True)
        return dropped


def _old_sessions(timeline: Timeline, keep: int) -> list[str]:
    sessions = [session.id for session in timeline.sessions()]
    # Sessions that edited nothing must not push out the ones that did.
    edited = {session for (session,) in timeline.database.execute("SELECT DISTINCT session FROM snapshots")}
    with_edits = [session for session in sessions if session in edited]
    kept = sessions[:keep] + with_edits[:keep]
    return [session for session in sessions if session not in kept]


def _delete_session(timeline: Timeline, session: str, last: Snapshot) -> None:
    """Delete the session's rows, except that the `last` snapshot always stays."""
    database = timeline.database
    database.execute("DELETE FROM snapshots WHERE session = ? AND number < ?", (session, last.number))
    database.execute("DELETE FROM sessions WHERE id = ?", (session,))
    for table in ("turns", "open_calls", "sightings"):
        database.execute(f"DELETE FROM {table} WHERE session = ?", (session,))


def _unneeded_refs(store: Store) -> set[str]:
    needed = {ref for (ref,) in store.timeline.database.execute("SELECT DISTINCT ref FROM snapshots")}
    return set(store.git.line("for-each-ref", "--format=%(refname)", REFS).split()) - needed


def _keep_as_baseline(store: Store, last: Snapshot) -> None:
    """The next edit needs the latest tree, but none of the dropped history behind it."""
    ref = f"{REFS}baseline-{last.number}"
    commit = store.git.line("commit-tree", last.tree, "-m", f"The tree after edit {last.number}")
    store.git("update-ref", ref, commit)
    store.timeline.add(last._replace(commit=commit, before=None, files=[], prompt=None), ref)


def tend(store: Store, settings: RecorderSettings) -> None:
    """Now and then, pack new objects and hold the store under its size cap."""
    timeline = store.timeline
    last = timeline.latest()
    if not last or not _is_time_to_pack(timeline, last, settings):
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


def _is_time_to_pack(timeline: Timeline, last: Snapshot, settings: RecorderSettings) -> bool:
    most_bytes = min(settings.max_store_size // _PARTS_OF_THE_CAP, _PACK_AFTER_BYTES)
    unpacked_bytes: int = timeline.get("unpacked_bytes", 0)
    unpacked_edits: int = last.number - timeline.get("packed_at", 0)
    return unpacked_bytes > most_bytes or unpacked_edits >= _PACK_AFTER_EDITS
