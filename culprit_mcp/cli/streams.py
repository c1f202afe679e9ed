"""Standard output and error that outlive their reader, so that no write can break an operation off halfway."""

import io
import os
import select
import signal
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _Reader:
    """Whoever reads standard output."""

    def __init__(self) -> None:
        self._has_left = False
        self._poll = select.poll()
        self._poll.register(os.dup(1), select.POLLOUT)  # The server gives the number 1 another use.

    def stop_if_gone(self) -> None:
        """A command that runs for long has a handler, with which it stops in good order."""
        has_a_handler = callable(signal.getsignal(signal.SIGTERM))
        if self._has_left or not has_a_handler:
            return
        self._has_left = any(events & (select.POLLERR | select.POLLHUP) for _, events in self._poll.poll(0))
        if self._has_left:
            os.kill(os.getpid(), signal.SIGTERM)


class Outlet(io.FileIO):
    """Standard output or error, as bytes. After a write has failed, it drops the rest."""

    def __init__(self, number: int, reader: _Reader) -> None:
        super().__init__(number, "w", closefd=False)
        self.failure: OSError | None = None
        self._reader = reader

    def write(self, data: "ReadableBuffer", /) -> int:
        self._reader.stop_if_gone()
        left = memoryview(data)
        try:
            while left and not self.failure:
                select.select([], [self], [])  # Some parents hand over a stream that does not block.
                written = super().write(left)
                if written:  # None when such a stream is full after all.
                    left = left[written:]
        except OSError as error:
            self.failure = error
        return memoryview(data).nbytes


def protect_streams() -> Outlet:
    """Returns what lies under standard output."""
    _fill_closed_streams()
    reader = _Reader()
    output = Outlet(1, reader)
    if sys.stdin is None:  # It was closed when Python started.
        sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = _text(output, sys.stdout, "replace")
    sys.stderr = _text(Outlet(2, reader), sys.stderr, "backslashreplace")
    return output


def _fill_closed_streams() -> None:
    """Otherwise the next file to be opened would get a closed stream's number, and with it our output."""
    while (number := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(number, True)
    os.close(number)


def _text(outlet: Outlet, former: TextIO | None, errors: str) -> TextIO:
    """With no buffer between the two, which would repeat a line whose write Ctrl-C interrupted."""
    encoding = former.encoding if former else "utf-8"
    return io.TextIOWrapper(outlet, encoding, errors, line_buffering=True)
