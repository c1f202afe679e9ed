"""Decides when an automatic search may run, must pause, and must end."""

import os
import threading
import time
from contextlib import suppress

import psutil

from shadow.auto.board import POLL_SECONDS, AutoSearch, Board
from shadow.auto.switch import is_on
from shadow.project import Project

_PATIENCE = 20  # Seconds for a search that must end to clear up. What is left then, the next command clears up.


class Supervisor:
    """Watches the board, the switch, the host and the clock, in a thread of its own."""

    def __init__(self, project: Project, search: AutoSearch, seconds: float) -> None:
        self._project = project
        self._board = Board(project)
        self._search = search
        self._deadline = time.monotonic() + seconds
        self._must_end = False
        self._cancelled = threading.Event()  # Of the search's present go.
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), POLL_SECONDS)

    def next_go(self) -> threading.Event | None:
        """Wait until the search may run, and return what will cancel it then. None if it must end."""
        while not self._is_over():
            if not self._must_pause():
                self._cancelled = threading.Event()
                return self._cancelled
            time.sleep(POLL_SECONDS)
        return None

    def end(self) -> None:
        self._must_end = True

    def _watch(self) -> None:
        while not self._is_over():
            if self._must_pause():
                self._cancelled.set()
            time.sleep(POLL_SECONDS)
        give_up_at = time.monotonic() + _PATIENCE
        while time.monotonic() < give_up_at:
            if self._must_end:  # When its time is up, it stops by itself, and its result then says why.
                self._cancelled.set()
            time.sleep(POLL_SECONDS)
        os._exit(1)  # Not all work can be cancelled, and nobody is there to end a process that hangs.

    def _must_pause(self) -> bool:
        listed = self._board.searches().get(self._search.id)
        return bool(listed and listed.waits_for)

    def _is_over(self) -> bool:
        if not self._must_end and not self._is_wanted():
            self.end()
            with suppress(OSError):  # The project may have been deleted.
                self._board.remove(lambda search: search.id == self._search.id)
        return self._must_end or time.monotonic() > self._deadline

    def _is_wanted(self) -> bool:
        search = self._search
        if search.id not in self._board.searches() or not is_on(self._project, search.host):
            return False
        return search.host_process is None or _is_alive(search.host_process)


def _is_alive(process: int) -> bool:
    try:
        return psutil.Process(process).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
