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

START, END = b"s", b"e"  # START comes with two pipes, and then with the length and the bytes of a command.
ENDED = b"ended\n"  # Any other line that it sends is an exit code.
LENGTH_BYTES = 8
_MARK = "CULPRIT_KEEPER"
_PR_SET_CHILD_SUBREAPER = 36
_CANNOT_START = 126
_PATIENCE = 3  # Seconds. A process that waits for a disk cannot be killed.


class _Keeper:
    def __init__(self, line: socket.socket, adopts_orphans: bool) -> None:
        self.line, self.adopts_orphans = line, adopts_orphans
        self.mark = os.urandom(8).hex()
        self.command: int | None = None  # The process whose exit code is awaited.

    def serve(self) -> None:
        woken, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        while True:
            if woken in select.select([woken, self.line.fileno()], [], [])[0]:
                os.read(woken, 4096)
                self._reap()
                continue
            request, pipes, _, _ = socket.recv_fds(self.line, 1, 2)
            if request == START:
                self._start(*pipes)
            elif request == END:
                self.end_all()
                self.line.sendall(ENDED)
            else:
                return

    def end_all(self) -> None:
        self.command = None
        deadline = time.monotonic() + _PATIENCE
        # Again and again, since a process may fork between being listed and being killed.
        while (self._reap() or not self.adopts_orphans) and self._kill() and time.monotonic() < deadline:
            time.sleep(0.002)

    def _start(self, stdout: int, stderr: int) -> None:
        argv, folder, variables = marshal.loads(self._receive(int.from_bytes(self._receive(LENGTH_BYTES))))
        streams = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_DUP2, stdout, 1),
            (os.POSIX_SPAWN_DUP2, stderr, 2),
            (os.POSIX_SPAWN_CLOSE, stdout),
            (os.POSIX_SPAWN_CLOSE, stderr),
        ]
        try:
            os.chdir(folder)
            # In a group of its own, so that its `kill 0` spares the keeper. Python ignores these two signals.
            self.command = os.posix_spawn(
                argv[0],
                argv,
                variables | {_MARK: self.mark},
                file_actions=streams,
                setpgroup=0,
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
            )
        except (OSError, ValueError) as error:
            os.write(stderr, os.fsencode(f"The command cannot be started: {error}\n"))
            self.line.sendall(b"%d\n" % _CANNOT_START)
        finally:
            os.chdir("/")
            os.close(stdout)
            os.close(stderr)

    def _receive(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := self.line.recv(size - len(data))):
                raise ConnectionError
            data += more
        return data

    def _reap(self) -> bool:
        """Whether any child is left."""
        try:
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == self.command:
                    self.command = None
                    self.line.sendall(b"%d\n" % os.waitstatus_to_exitcode(child[1]))
        except ChildProcessError:
            return False
        return True

    def _kill(self) -> bool:
        """Whether there was anything to kill."""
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
                if process.status() != psutil.STATUS_ZOMBIE or process.ppid() == keeper.pid:
                    process.kill()
                    killed = True
        return killed


def _adopt_orphans() -> bool:
    return sys.platform == "linux" and not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def keep(adopts_orphans: bool) -> None:
    keeper = _Keeper(socket.socket(fileno=0), adopts_orphans)
    try:
        with suppress(ConnectionError):
            keeper.serve()
    finally:
        keeper.end_all()


if __name__ == "__main__":
    keep(_adopt_orphans())
