"""Says when files that git does not ignore may have changed."""

import logging
import os
import sys
import threading
from collections.abc import Iterable, Iterator

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from shadow.listing import CACHE_FOLDERS

# Reads are events too, and every snapshot would set off the next.
_WRITES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
]
_MAX_WATCHES = 1000  # Each costs a thread.


class FileMonitor(events.FileSystemEventHandler):
    """Sets `seen` when a file in the work tree is written to."""

    def __init__(self, root: str) -> None:
        self.seen = threading.Event()
        self._root = root
        self._ignored: set[str] = set()
        self._watches: dict[tuple[str, bool], ObservedWatch] = {}  # By folder, and whether its subfolders count.
        self._gone: list[str] = []  # Folders that were deleted or moved since the last `follow`.
        logging.getLogger("watchdog").setLevel(logging.ERROR)  # It warns of lost events, which cost us nothing.
        self._observer = Observer()
        self._observer.start()

    def follow(self, ignored: Iterable[str]) -> bool:
        """Watch all but `ignored`, which are paths from the root, and say whether any new watch was needed.

        Raises OSError when the system cannot watch that much.
        """
        self._ignored = {os.path.join(self._root, path.rstrip("/")) for path in (*ignored, ".git")}
        # Elsewhere one watch covers a tree of any size. On Linux each folder under it takes one of a limited number.
        wanted = set(self._cover()) if sys.platform == "linux" else {(self._root, True)}
        if len(wanted) > _MAX_WATCHES:
            raise OSError("ignored folders are spread over too many places")
        self._end_stale_watches(wanted)
        new = wanted - self._watches.keys()
        for folder, recursive in new:
            try:
                watch = self._observer.schedule(self, folder, recursive=recursive, event_filter=_WRITES)
            except (FileNotFoundError, NotADirectoryError):
                continue
            self._watches[folder, recursive] = watch
        return bool(new)

    def _end_stale_watches(self, wanted: set[tuple[str, bool]]) -> None:
        gone, self._gone = self._gone, []  # In one step, since the observer's thread adds to it.
        gone_prefixes = tuple(f"{folder}/" for folder in gone)
        for folder, recursive in list(self._watches):
            if (folder, recursive) not in wanted or f"{folder}/".startswith(gone_prefixes):
                self._observer.unschedule(self._watches.pop((folder, recursive)))

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        paths = [os.fsdecode(path) for path in (event.src_path, event.dest_path) if path]
        if not all(map(self._is_ignored, paths)):
            if isinstance(event, events.DirDeletedEvent | events.DirMovedEvent):
                self._gone += paths  # A watch does not pass to a new folder of the same name.
            self.seen.set()

    def _is_ignored(self, path: str) -> bool:
        while len(path) > len(self._root):
            if path in self._ignored or os.path.basename(path) in (".git", *CACHE_FOLDERS):
                return True
            path = os.path.dirname(path)
        return False

    def _cover(self) -> Iterator[tuple[str, bool]]:
        """Watches that cover all but the ignored folders.

        A folder that has an ignored one below it is watched alone. Its other subfolders are watched whole.
        """
        above_ignored = self._folders_above_ignored()
        for folder in above_ignored:
            try:
                names = os.listdir(folder)
            except OSError:
                continue
            yield folder, False
            for name in names:
                child = os.path.join(folder, name)
                if child not in above_ignored and self._can_watch(child):
                    yield child, True

    def _folders_above_ignored(self) -> set[str]:
        folders = {self._root}
        for path in self._ignored:
            # Caches are small, and are in so many folders that going round them would take too many watches.
            if os.path.basename(path) in CACHE_FOLDERS or not os.path.isdir(path):
                continue
            parent = os.path.dirname(path)
            while parent not in folders:
                folders.add(parent)
                parent = os.path.dirname(parent)
        return folders

    def _can_watch(self, path: str) -> bool:
        if not os.path.isdir(path) or os.path.islink(path):
            return False
        return not self._is_ignored(path) and os.access(path, os.R_OK)
