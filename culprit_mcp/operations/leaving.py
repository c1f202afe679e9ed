"""Lets a process that must end stop all of its operations first, in whichever thread they run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakSet

_PATIENCE = 20  # Seconds. What is left then, the next command clears up.


class _Operations:
    """Those that are under way in this process."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._cancellations: WeakSet[threading.Event] = WeakSet()
        self._count, self._is_leaving = 0, False

    def new_cancellation(self) -> threading.Event:
        with self._changed:
            self._cancellations.add(event := threading.Event())
            if self._is_leaving:
                event.set()
        return event

    @contextmanager
    def one_more(self) -> Iterator[None]:
        with self._changed:
            self._count += 1
        try:
            yield
        finally:
            with self._changed:
                self._count -= 1
                self._changed.notify_all()

    def cancel(self) -> bool:
        """Also those that have yet to begin. Says whether this call stopped any."""
        with self._changed:
            was_leaving, self._is_leaving = self._is_leaving, True
            for event in self._cancellations:
                event.set()
            return self._count > 0 and not was_leaving

    def wait(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._count, _PATIENCE)


operations = _Operations()
