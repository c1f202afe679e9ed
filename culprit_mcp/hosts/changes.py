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


class Changes(events.FileSystemEventHandler):
    def __init__(self, root: str) -> None:
        self.seen = threading.Event()
        self._root = root
        self._ignored: set[str] = set()
        self._watches: dict[tuple[str, bool], ObservedWatch] = {}
        self._gone: list[str] = []
        logging.getLogger("watchdog").setLevel(logging.ERROR)  # It warns of lost events, which cost us nothing.
        self._observer = Observer()
        self._observer.start()

    def follow(self, ignored: Iterable[str]) -> bool:
        """Watch all but `ignored`, which are paths from the root, and say whether any folder is new to us.

        Raises OSError when the system cannot watch that much.
        """
        self._ignored = {os.path.join(self._root, path.rstrip("/")) for path in (*ignored, ".git")}
        # Elsewhere one watch covers a tree of any size. On Linux each folder under it takes one of a limited number.
        wanted = set(self._cover()) if sys.platform == "linux" else {(self._root, True)}
        if len(wanted) > _MAX_WATCHES:
            raise OSError("ignored folders are spread over too many places")
        gone, self._gone = tuple(f"{folder}/" for folder in self._gone), []
        for key in [key for key in self._watches if key not in wanted or f"{key[0]}/".startswith(gone)]:
            self._observer.unschedule(self._watches.pop(key))
        new = wanted - self._watches.keys()
        for folder, recursive in new:
            try:
                watch = self._observer.schedule(self, folder, recursive=recursive, event_filter=_WRITES)
            except (FileNotFoundError, NotADirectoryError):
                continue
            self._watches[folder, recursive] = watch
        return bool(new)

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
        """Folders on the way to an ignored one are watched alone, and their other subfolders whole."""
        on_the_way = {self._root}
        for path in self._ignored:
            if os.path.basename(path) not in CACHE_FOLDERS and os.path.isdir(path):
                while (path := os.path.dirname(path)) not in on_the_way:
                    on_the_way.add(path)
        for folder in on_the_way:
            for _, names, _ in os.walk(folder):
                yield folder, False
                for child in (os.path.join(folder, name) for name in names):
                    is_ours = not (child in on_the_way or self._is_ignored(child) or os.path.islink(child))
                    if is_ours and os.access(child, os.R_OK):
                        yield child, True
                break
