"""A small process that starts commands, and can end all that they started. It is run as a script.

Linux hands it every orphan among their descendants, however that was detached. Elsewhere it knows them by their
session, or by a variable that they inherit. Its standard input is a socket, and when that closes it ends them too.
"""

import ctypes
import marshal
import os
import select
import signal
import socket
import sys
import time
from contextlib import suppress

# The requests. START comes with the pipes for standard output and error, and is followed by the length and the bytes
# of a command. The reply, when that command exits, is a line with its exit code, its seconds and its peak
# memory in bytes.
START = b"s"
LENGTH_BYTES = 8
END = b"e"
ENDED = b"ended\n"  # The reply to END.

_MARK = "CULPRIT_KEEPER"
_PR_SET_CHILD_SUBREAPER = 36  # From prctl(2).
_CANNOT_START = 126  # The shell's exit code for that.
_KILL_PATIENCE = 3  # Seconds. A process that waits for a disk cannot be killed.
_KILL_POLL = 0.002
_BYTES_IN_A_UNIT_OF_RSS = 1 if sys.platform == "darwin" else 1024


class _Keeper:
    """Serves the requests that come through `line`, a socket."""

    def __init__(self, line: socket.socket, adopts_orphans: bool) -> None:
        self.line = line
        self.adopts_orphans = adopts_orphans
        self.mark = os.urandom(8).hex()
        self.command: int | None = None  # The process whose exit code is awaited.
        self.started = 0.0

    def serve(self) -> None:
        """Returns when the other end closes."""
        # A child's exit writes to this pipe, so that one `select` waits for both exits and requests.
        exits, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        while True:
            readable, _, _ = select.select([exits, self.line.fileno()], [], [])
            if exits in readable:
                os.read(exits, 4096)
                self._reap()
                continue
            request, pipes, _, _ = socket.recv_fds(self.line, len(START), maxfds=2)
            if request == START:
                self._start(*pipes)
            elif request == END:
                self.end_all()
                self.line.sendall(ENDED)
            else:
                return

    def end_all(self) -> None:
        self.command = None
        deadline = time.monotonic() + _KILL_PATIENCE
        # Again and again, since a process may fork between being listed and being killed.
        while True:
            has_children = self._reap()
            if self.adopts_orphans and not has_children:  # Then it has no descendants either.
                return
            if not self._kill() or time.monotonic() >= deadline:
                return
            time.sleep(_KILL_POLL)

    def _start(self, stdout: int, stderr: int) -> None:
        length = int.from_bytes(self._receive(LENGTH_BYTES))
        argv, folder, variables = marshal.loads(self._receive(length))
        streams = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_DUP2, stdout, 1),
            (os.POSIX_SPAWN_DUP2, stderr, 2),
            (os.POSIX_SPAWN_CLOSE, stdout),
            (os.POSIX_SPAWN_CLOSE, stderr),
        ]
        try:
            os.chdir(folder)
            self.started = time.monotonic()
            self.command = os.posix_spawn(
                argv[0],
                argv,
                variables | {_MARK: self.mark},
                file_actions=streams,
                setpgroup=0,  # A group of its own, so that its `kill 0` spares the keeper.
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these, and it would inherit that.
            )
        except (OSError, ValueError) as error:
            os.write(stderr, os.fsencode(f"The command cannot be started: {error}\n"))
            self._send_exit(_CANNOT_START, 0, 0)
        finally:
            os.chdir("/")
            os.close(stdout)
            os.close(stderr)

    def _receive(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            more = self.line.recv(size - len(data))
            if not more:
                raise ConnectionError
            data += more
        return data

    def _send_exit(self, code: int, seconds: float, peak_memory: int) -> None:
        self.line.sendall(b"%d %f %d\n" % (code, seconds, peak_memory))

    def _reap(self) -> bool:
        """Collect the children that have exited. Returns whether any other is left."""
        while True:
            try:
                child, status, usage = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if child == 0:
                return True
            if child == self.command:
                self.command = None
                code = os.waitstatus_to_exitcode(status)
                self._send_exit(code, time.monotonic() - self.started, usage.ru_maxrss * _BYTES_IN_A_UNIT_OF_RSS)

    def _kill(self) -> bool:
        """Kill all that the commands started. Returns whether there was anything."""
        import psutil  # It is slow to import, and most runs leave nothing behind.

        keeper = psutil.Process()
        family = set(keeper.children(recursive=True))
        if not self.adopts_orphans:
            for process in psutil.process_iter():
                with suppress(psutil.Error, OSError):
                    if os.getsid(process.pid) == keeper.pid or process.environ().get(_MARK) == self.mark:
                        family |= {process, *process.children(recursive=True)}
        killed = False
        for process in family - {keeper}:
            with suppress(psutil.Error):  # It has gone, or it belongs to root.
                # Another parent's zombie may stay for ever, and would look like work left to do.
                if process.status() != psutil.STATUS_ZOMBIE or process.ppid() == keeper.pid:
                    process.kill()
                    killed = True
        return killed


def _adopt_orphans() -> bool:
    """Ask to become the parent of every orphaned descendant. Returns whether the system agreed."""
    if sys.platform != "linux":
        return False
    status: int = ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    return status == 0


def keep(adopts_orphans: bool) -> None:
    keeper = _Keeper(socket.socket(fileno=0), adopts_orphans)
    try:
        with suppress(ConnectionError):
            keeper.serve()
    finally:
        keeper.end_all()


if __name__ == "__main__":
    keep(_adopt_orphans())
