"""How operations are watched and stopped: one at a time, or all at once when the process must end."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from weakref import WeakSet

from culprit_mcp.results import Progress, Question

_PATIENCE = 20  # Seconds. What is left then, the next command clears up.


class _OperationsUnderWay:
    """Lets a process that must end stop all of its operations first, in whichever thread they run."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._cancellations: WeakSet[threading.Event] = WeakSet()
        self._count = 0
        self._is_leaving = False

    def new_cancellation(self) -> threading.Event:
        event = threading.Event()
        with self._changed:
            self._cancellations.add(event)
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
            was_leaving = self._is_leaving
            self._is_leaving = True
            for event in self._cancellations:
                event.set()
            return self._count > 0 and not was_leaving

    def wait(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._count, _PATIENCE)


under_way = _OperationsUnderWay()


@dataclass
class Control:
    """How a long operation and whoever started it talk to each other."""

    cancelled: threading.Event = field(default_factory=under_way.new_cancellation)
    on_progress: Callable[[Progress], None] = lambda progress: None
    ask: Callable[[Question], str | None] = lambda question: None  # None when nobody can answer now.
