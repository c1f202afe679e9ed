"""Standard output and error that outlive their reader, so that no write can break an operation off halfway."""

import io
import os
import select
import signal
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class Outlet(io.FileIO):
    """After a write has failed, it drops the rest."""

    failure: OSError | None = None

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            if not self.failure:
                return super().write(data)
        except OSError as error:
            self.failure = error
        finally:
            _stop_if_nobody_reads()
        return memoryview(data).nbytes


def protect_streams() -> Outlet:
    """Returns what lies under standard output."""
    while (number := os.open(os.devnull, os.O_RDWR)) <= 2:  # Else the next file to be opened would be that stream.
        os.set_inheritable(number, True)
    os.close(number)
    output = Outlet(1, "w", closefd=False)
    sys.stdin = sys.stdin or open(0, closefd=False)  # noqa: SIM115
    sys.stdout = _text(output, sys.stdout, "replace")
    sys.stderr = _text(Outlet(2, "w", closefd=False), sys.stderr, "backslashreplace")
    return output


def _text(outlet: Outlet, former: TextIO | None, errors: str) -> TextIO:
    encoding = former.encoding if former else "utf-8"
    return io.TextIOWrapper(io.BufferedWriter(outlet), encoding, errors, line_buffering=True)


def _stop_if_nobody_reads() -> None:
    """A command that runs for long has a handler, with which it stops in good order."""
    if callable(signal.getsignal(signal.SIGTERM)):
        poll = select.poll()
        poll.register(1, select.POLLOUT)
        if any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0)):
            os.kill(os.getpid(), signal.SIGTERM)
