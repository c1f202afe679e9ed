"""A work tree's automatic searches that still run, or whose answer the agent has not had yet.

The hook, the search's process and the MCP server talk only through this board, and never by signals. To take a search
off it is to stop it. The process holds a lock for as long as it lives, so at most one runs, and a crash shows.
"""

import fcntl
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, TextIO

from shadow.json_files import write_whole
from shadow.project import Project

_FORMAT = 1
POLL_SECONDS = 0.1  # Between two looks at the board, for whoever waits on it.
_STOP_SECONDS = 25  # A search that is told to stop gives its runs 20 s to end.


class AutoSearch(NamedTuple):
    """One automatic search. The fields are stored, so their names must stay."""

    id: str  # In the ledger too.
    time: float
    session: str
    subagent: str | None
    host: str
    host_process: int | None
    command: str  # As the agent typed it. It holds no secret.
    check: str  # As in a `Sighting`.
    folder: str
    snapshot: int  # At which it failed.
    waits_for: tuple[str, ...] = ()  # Calls in which an agent runs a check itself.
    progress: str | None = None  # The latest, as JSON.
    answer: str | None = None  # The line for the agent.


class Board:
    """Reading needs no lock, since the file is replaced whole."""

    def __init__(self, project: Project) -> None:
        self._path = project.auto_board
        self._process_lock = f"{project.state_dir}/auto-process.lock"

    def searches(self) -> dict[str, AutoSearch]:
        """By id, oldest first."""
        with suppress(OSError, ValueError, LookupError, TypeError), open(self._path) as file:
            stored = json.load(file)
            if stored["format"] == _FORMAT:
                found = [AutoSearch(**fields) for fields in stored["searches"]]
                return {search.id: search._replace(waits_for=tuple(search.waits_for)) for search in found}
        return {}

    @contextmanager
    def editing(self) -> Iterator[dict[str, AutoSearch]]:
        """What the body leaves in the table is saved, unless it raises."""
        with open(f"{self._path}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            before = self.searches()
            searches = dict(before)
            yield searches
            if not searches:
                with suppress(FileNotFoundError):
                    os.unlink(self._path)
            elif searches != before:
                listed = [search._asdict() for search in searches.values()]
                write_whole(self._path, {"format": _FORMAT, "searches": listed})

    def update(self, search: str, change: Callable[[AutoSearch], AutoSearch]) -> None:
        """A search that was taken off stays off."""
        with self.editing() as searches:
            if search in searches:
                searches[search] = change(searches[search])

    def remove(self, is_meant: Callable[[AutoSearch], bool]) -> None:
        if not os.path.exists(self._path):
            return
        with self.editing() as searches:
            for search in filter(is_meant, list(searches.values())):
                del searches[search.id]

    @contextmanager
    def process_lock(self, search: str) -> Iterator[TextIO]:
        """For the search's process to inherit. Raises BlockingIOError while another one lives."""
        with open(self._process_lock, "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            lock.truncate(0)
            lock.write(search)
            lock.flush()
            yield lock

    def running(self) -> str | None:
        """The id of the search whose process lives."""
        with suppress(FileNotFoundError), open(self._process_lock) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return lock.read()
        return None

    def stop(self) -> None:
        """Stop the search that runs, if any, and wait until its process has ended."""
        running = self.running()
        if not running:
            return
        self.remove(lambda search: search.id == running)
        deadline = time.monotonic() + _STOP_SECONDS
        while self.running() == running and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)


def boards_of_repository(project: Project) -> list[Board]:
    """Those of all its work trees."""
    common = project.common_dir
    git_dirs = [common]
    with suppress(FileNotFoundError):
        git_dirs += [f"{common}/worktrees/{name}" for name in os.listdir(f"{common}/worktrees")]
    return [Board(project._replace(git_dir=git_dir)) for git_dir in git_dirs]
