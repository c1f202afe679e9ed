"""Runs shell commands so that nothing of them survives, and only so much of their output is kept."""

import marshal
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
import psutil

from culprit_mcp.running import keeper
from shadow.errors import UserError

_HEAD, _TAIL = 256 << 10, 768 << 10
_KEEPER_COMMAND = (sys.executable, "-P", keeper.__file__)
# Seconds, between two looks at a command's processes, and for the last of its output.
_FIRST_LOOK, _SLOWEST_LOOK = 0.05, 0.5
_LAST_OUTPUT = 0.2


@dataclass(frozen=True)
class Exit:
    code: int | None  # None after a timeout.
    output: str
    stdout: str  # Only when the streams were kept apart.
    seconds: float


@dataclass(frozen=True)
class Command:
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
        self._pipe, self.entry = os.pipe()
        self._head, self._tail, self._total = bytearray(), bytearray(), 0
        self.start()

    def run(self) -> None:
        while chunk := os.read(self._pipe, 1 << 16):
            (self._head if len(self._head) < _HEAD else self._tail).extend(chunk)
            self._total += len(chunk)
            if len(self._tail) > 2 * _TAIL:
                del self._tail[:-_TAIL]
        os.close(self._pipe)

    def text(self) -> str:
        cut = self._total - len(self._head) - len(self._tail)
        gap = f"\n[… {cut} bytes cut …]\n" if cut > 0 else ""
        return (self._head + gap.encode() + self._tail).decode(errors="replace")


class Family:
    """Commands, run one after another, with all that they started. A keeper process holds them together."""

    def __init__(self) -> None:
        self._line, other_end = socket.socketpair()
        with other_end:
            self._keeper = subprocess.Popen(
                _KEEPER_COMMAND, stdin=other_end.fileno(), stdout=subprocess.DEVNULL, cwd="/", start_new_session=True
            )
        self._replies = self._line.makefile("rb", buffering=0)

    async def run(self, command: Command, must_stop: Callable[["Family"], bool]) -> Exit:
        """`must_stop` is asked now and then, and a yes ends the command as a timeout does."""
        captures = [_Capture() for _ in range(2 if command.apart else 1)]
        started, code = time.monotonic(), None
        try:
            self._start(command, captures)
            with anyio.move_on_after(command.timeout):
                code = await self._exit_code(must_stop)
            seconds = time.monotonic() - started
        finally:
            if code is None or not command.leaves_daemons:
                self.end()
        deadline = time.monotonic() + _LAST_OUTPUT
        while any(capture.is_alive() for capture in captures) and time.monotonic() < deadline:
            await anyio.sleep(0.002)
        texts = [capture.text() for capture in captures]
        return Exit(code, "".join(reversed(texts)), texts[0] if command.apart else "", seconds)

    def members(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            return psutil.Process(self._keeper.pid).children(recursive=True)
        return []

    def end(self) -> None:
        with suppress(ConnectionError):
            self._line.sendall(keeper.END)
            while self._replies.readline() not in (keeper.ENDED, b""):
                continue

    def close(self) -> None:
        with suppress(OSError):  # It has gone already.
            self._line.shutdown(socket.SHUT_RDWR)
        self._replies.close()
        self._line.close()
        self._keeper.wait()

    def _start(self, command: Command, captures: list[_Capture]) -> None:
        # Agents write for bash, unless theirs is known to be another: `source .venv/bin/activate && pytest`.
        shell = shutil.which(command.shell or "bash") or shutil.which("bash") or "/bin/sh"
        variables = {**command.variables, "PWD": str(command.folder)}
        request = marshal.dumps(([shell, "-c", command.text], str(command.folder), variables))
        try:
            socket.send_fds(self._line, [keeper.START], [captures[0].entry, captures[-1].entry])
            self._line.sendall(len(request).to_bytes(keeper.LENGTH_BYTES) + request)
        finally:
            for capture in captures:
                os.close(capture.entry)

    async def _exit_code(self, must_stop: Callable[["Family"], bool]) -> int | None:
        pause = _FIRST_LOOK
        while True:
            with anyio.move_on_after(pause):
                await anyio.wait_readable(self._line)
                if not (reply := self._replies.readline()):
                    raise UserError("The check killed the process that runs it; make it end only its own processes.")
                return int(reply)
            if must_stop(self):
                return None
            pause = min(1.5 * pause, _SLOWEST_LOOK)
