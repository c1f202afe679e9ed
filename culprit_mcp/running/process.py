"""Runs shell commands so that nothing of them survives, and only so much of their output is kept."""

import marshal
import os
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import anyio
import psutil

from culprit_mcp.running import keeper
from shadow.errors import UserError

_KEEPER_COMMAND = (sys.executable, "-P", keeper.__file__)

# Of a long output, the start and the end are kept. Test runners put their failures at the end.
_HEAD_BYTES = 256 << 10
_TAIL_BYTES = 768 << 10
_PIPE_BYTES = 64 << 10

# Seconds between two looks at a command's processes. Looking costs time, so the pause grows as the command goes on.
_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 0.5
_PAUSE_GROWTH = 1.5
# Seconds to wait for the last of the output. A daemon may keep the pipe open for ever.
_OUTPUT_PATIENCE = 0.2
_OUTPUT_POLL = 0.002


@dataclass(frozen=True)
class Exit:
    """How a command ended, and what it printed."""

    code: int | None  # None after a timeout.
    output: str
    stdout: str  # Only when the streams were kept apart.
    seconds: float
    peak_memory: int = 0  # In bytes, of the largest process that was waited for. 0 if that is not known.


@dataclass(frozen=True)
class Command:
    """A shell command that is ready to be started."""

    text: str
    folder: Path
    variables: Mapping[str, str]
    timeout: float
    apart: bool = False  # Keep standard output apart from standard error.
    shell: str | None = None
    leaves_daemons: bool = False  # What it starts lives on, until its family is ended.


class _Capture(threading.Thread):
    """Reads a pipe for as long as anything writes to it, so that a daemon which logs is neither blocked nor killed."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._read_end, self.write_end = os.pipe()
        self._head = bytearray()
        self._tail = bytearray()
        self._total = 0
        self.start()

    def run(self) -> None:
        while chunk := os.read(self._read_end, _PIPE_BYTES):
            if len(self._head) < _HEAD_BYTES:
                self._head += chunk
            else:
                self._tail += chunk
            self._total += len(chunk)
            if len(self._tail) > 2 * _TAIL_BYTES:  # Not for each chunk, which would move the bytes each time.
                del self._tail[:-_TAIL_BYTES]
        os.close(self._read_end)

    def text(self) -> str:
        cut = self._total - len(self._head) - len(self._tail)
        gap = f"\n[… {cut} bytes cut …]\n" if cut > 0 else ""
        return (self._head + gap.encode() + self._tail).decode(errors="replace")


class ProcessFamily:
    """Commands, run one after another, with every process that they started. All of those can be ended at once.

    They descend from a process of `keeper`, to which this class talks through a socket.
    """

    def __init__(self) -> None:
        self._socket, keepers_end = socket.socketpair()
        with keepers_end:
            self._keeper = subprocess.Popen(
                _KEEPER_COMMAND, stdin=keepers_end.fileno(), stdout=subprocess.DEVNULL, cwd="/", start_new_session=True
            )
        self._replies = self._socket.makefile("rb", buffering=0)

    async def run(self, command: Command, must_stop: Callable[["ProcessFamily"], bool]) -> Exit:
        """`must_stop` is asked now and then, and a yes ends the command as a timeout does."""
        stdout = _Capture()
        stderr = _Capture() if command.apart else stdout
        started = time.monotonic()
        ended = None
        try:
            self._start(command, stdout.write_end, stderr.write_end)
            with anyio.move_on_after(command.timeout):
                ended = await self._exit(must_stop)
            ended = ended or Exit(None, "", "", time.monotonic() - started)
        finally:
            if ended is None or ended.code is None or not command.leaves_daemons:
                self.end()
        deadline = time.monotonic() + _OUTPUT_PATIENCE
        while (stdout.is_alive() or stderr.is_alive()) and time.monotonic() < deadline:
            await anyio.sleep(_OUTPUT_POLL)
        printed = stdout.text()
        if command.apart:
            return replace(ended, output=stderr.text() + printed, stdout=printed)
        return replace(ended, output=printed)

    def members(self) -> list[psutil.Process]:
        try:
            return psutil.Process(self._keeper.pid).children(recursive=True)
        except psutil.Error:
            return []

    def end(self) -> None:
        """Kill every member, and wait until that is done. More commands can be run afterwards."""
        with suppress(ConnectionError):
            self._socket.sendall(keeper.END)
            while self._replies.readline() not in (keeper.ENDED, b""):
                continue

    def close(self) -> None:
        """End the members and the keeper."""
        with suppress(OSError):  # It has gone already.
            self._socket.shutdown(socket.SHUT_RDWR)
        self._replies.close()
        self._socket.close()
        self._keeper.wait()

    def _start(self, command: Command, stdout: int, stderr: int) -> None:
        """The two descriptors, which may be the same, are handed to the keeper and closed here."""
        # Agents write for bash, unless theirs is known to be another: `source .venv/bin/activate && pytest`.
        shell = shutil.which(command.shell or "bash") or shutil.which("bash") or "/bin/sh"
        variables = {**command.variables, "PWD": str(command.folder)}
        request = marshal.dumps(([shell, "-c", _with_loader_variables(command)], str(command.folder), variables))
        try:
            socket.send_fds(self._socket, [keeper.START], [stdout, stderr])
            self._socket.sendall(len(request).to_bytes(keeper.LENGTH_BYTES) + request)
        finally:
            for descriptor in {stdout, stderr}:
                os.close(descriptor)

    async def _exit(self, must_stop: Callable[["ProcessFamily"], bool]) -> Exit | None:
        """Without the output."""
        pause = _FIRST_PAUSE
        while True:
            with anyio.move_on_after(pause):
                await anyio.wait_readable(self._socket)
                reply = self._replies.readline()
                if not reply:
                    raise UserError("The check killed the process that runs it; make it end only its own processes.")
                code, seconds, peak_memory = reply.split()
                return Exit(int(code), "", "", float(seconds), int(peak_memory))
            if must_stop(self):
                return None
            pause = min(pause * _PAUSE_GROWTH, _LONGEST_PAUSE)


def _with_loader_variables(command: Command) -> str:
    """macOS takes DYLD_* out of the environment of its own shells, so the script sets them again."""
    names = [name for name in command.variables if name.startswith("DYLD_") and name.isidentifier()]
    return "".join(f"export {name}={shlex.quote(command.variables[name])}; " for name in names) + command.text
