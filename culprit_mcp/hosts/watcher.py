"""Records an agent or editor that has no hooks: a snapshot whenever the files have changed and come to rest."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from culprit_mcp.hosts.monitor import FileMonitor
from shadow import calls, upkeep
from shadow.errors import GitError, UserError
from shadow.event import Event
from shadow.gaps import log_gap
from shadow.project import Project
from shadow.recorder import Recorder
from shadow.recovery import with_recovery
from shadow.store import Store
from shadow.timeline import Snapshot
from shadow.trouble import limit_reached

WATCH_HOST = "watch"
_NEW_SESSION_AFTER = 4 * 3600  # Seconds without activity. Only whole sessions can be dropped by gc.
_LONGEST_WAIT = 10  # In debounce periods, for files that never come to rest.
_POLL_SECONDS = 3  # When files cannot be watched. Each look scans the work tree, so a shorter time costs CPU.


def is_watched(project: Project) -> bool:
    try:
        with open(f"{project.state_dir}/watch.lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
    return False


def record_changes(project: Project) -> list[Snapshot] | None:
    """Snapshot now. Returns None, and leaves it to the hook, while a hooked tool call is running."""
    # Opened afresh each time, because a hook may have replaced a damaged store and the settings may have changed.
    with closing(Store(project)) as store:
        recorder = Recorder(store)

        def write() -> list[Snapshot] | None:
            if calls.open_calls(store.timeline):
                return None
            return recorder.handle(Event("change", _current_session(store), project.root, WATCH_HOST))

        added = with_recovery(store, write)
        if added:
            upkeep.tend(store, recorder.settings)
        return added


def _current_session(store: Store) -> str:
    sessions = store.timeline.sessions()
    if sessions and time.time() - sessions[0].seen < _NEW_SESSION_AFTER:
        return sessions[0].id
    return time.strftime("watch-%Y%m%d-%H%M%S")


def watch(project: Project, debounce: float, rescan: float, say: Callable[[str], None]) -> Iterator[Snapshot]:
    """Yield each edit as it is recorded, for ever. Every `rescan` seconds it looks anyway, since events get lost."""
    with _sole_watcher(project), closing(FileMonitor(project.root)) as monitor:
        is_first = True
        is_polling = False
        while True:
            monitor.seen.clear()
            # If the first snapshot fails, there is no point in going on.
            added = record_changes(project) if is_first else _record_or_log(project, say)
            if added:
                yield from (snapshot for snapshot in added if snapshot.before)
            if not is_polling:
                is_polling = not _update_watches(monitor, project, say)
            if is_first:
                say(f"Watching {project.root}. Ctrl-C stops.")
                is_first = False
            if added is None:  # A hooked tool call is running, so look again soon.
                monitor.seen.wait(debounce)
            elif is_polling:
                monitor.seen.wait(min(rescan, _POLL_SECONDS))
            else:
                monitor.seen.wait(rescan)
            _wait_for_rest(monitor, debounce)


def _update_watches(monitor: FileMonitor, project: Project, say: Callable[[str], None]) -> bool:
    """Returns False, and closes the monitor, if the system cannot watch that much."""
    try:
        if monitor.follow(_unrecorded_paths(project)):
            monitor.seen.set()  # A new folder may have changed before its watch began.
        return True
    except sqlite3.Error:  # The snapshot has reported it, and the present watches will do.
        return True
    except OSError as error:
        why = error.strerror or str(error)
    except RecursionError:
        why = "a folder is too deep"
    say(f"The files cannot all be watched ({why}), so they are compared every {_POLL_SECONDS} s.")
    monitor.close()  # The user's editor draws on the same limit.
    return False


def _wait_for_rest(monitor: FileMonitor, debounce: float) -> None:
    for _ in range(_LONGEST_WAIT):
        if not monitor.seen.is_set():
            return
        monitor.seen.clear()
        time.sleep(debounce)


def _record_or_log(project: Project, say: Callable[[str], None]) -> list[Snapshot] | None:
    if not os.path.isdir(project.git_dir):
        raise UserError(f"{project.git_dir} is gone; start `watch` again in the project's new place.")
    try:
        return record_changes(project)
    except (UserError, GitError, OSError, sqlite3.Error) as error:
        cause = limit_reached(error, project.state_dir) or error
        say(f"A snapshot failed, and the next change will try again: {cause}")
        log_gap(project.state_dir, f"the watcher could not take a snapshot: {cause}")
        return []


def _unrecorded_paths(project: Project) -> list[str]:
    with closing(Store(project)) as store:
        left_out_folders = [path for path in store.left_out() if path.endswith("/")]
        return [*map(os.fsdecode, store.memory().ignored), *left_out_folders]


@contextmanager
def _sole_watcher(project: Project) -> Iterator[None]:
    with open(f"{Store(project).folder}/watch.lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"{project.root} is already being watched; stop the other `watch` first.") from None
        yield
