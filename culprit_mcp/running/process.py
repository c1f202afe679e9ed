"""Runs one shell command so that nothing of it survives, and only so much of its output is kept."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.abc import ByteReceiveStream

_HEAD, _TAIL = 256 << 10, 768 << 10
# The wrapper leaves a watcher on the pipe from us. If we are killed the pipe closes, and it ends the group.
_WRAPPER = 'exec 3<&0 </dev/null; ( (read _ <&3; kill -KILL 0) >/dev/null 2>&1 & ); exec "$0" -c "$1" 3<&-'


@dataclass(frozen=True)
class Exit:
    code: int | None  # None after a timeout.
    output: str
    stdout: str  # Only when the streams were kept apart.
    seconds: float


class _Capture:
    def __init__(self) -> None:
        self.head, self.tail, self.total = bytearray(), bytearray(), 0

    async def drain(self, stream: ByteReceiveStream, done: anyio.Event) -> None:
        async for chunk in stream:
            self.total += len(chunk)
            (self.head if len(self.head) < _HEAD else self.tail).extend(chunk)
            if len(self.tail) > 2 * _TAIL:
                del self.tail[:-_TAIL]
        done.set()

    def __str__(self) -> str:
        cut = self.total - len(self.head) - len(self.tail)
        return (self.head + (f"\n[… {cut} bytes cut …]\n" if cut else "").encode() + self.tail).decode(errors="replace")


async def run_shell(
    command: str,
    folder: Path,
    environment: Mapping[str, str],
    timeout: float,
    *,
    apart: bool = False,
    shell: str | None = None,
) -> Exit:
    # Agents write for bash, unless theirs is known to be another: `source .venv/bin/activate && pytest`.
    shell = shutil.which(shell or "bash") or shutil.which("bash") or "/bin/sh"
    started, code = time.monotonic(), None
    process = await anyio.open_process(
        ["/bin/sh", "-c", _WRAPPER, shell, command],
        cwd=folder,
        env=environment,
        stderr=subprocess.PIPE if apart else subprocess.STDOUT,
        start_new_session=True,
    )
    streams = [(stream, _Capture(), anyio.Event()) for stream in (process.stdout, process.stderr) if stream]
    try:
        async with anyio.create_task_group() as group:
            for stream, capture, done in streams:
                group.start_soon(capture.drain, stream, done)
            with anyio.move_on_after(timeout):
                # Not `wait()`: that also waits for the pipes, which a background child may hold open.
                while process.returncode is None:
                    await anyio.sleep(min(0.002 + (time.monotonic() - started) / 50, 0.05))
                code = process.returncode
            seconds = time.monotonic() - started
            _kill(process.pid)
            with anyio.move_on_after(0.5):  # A child that left the group can hold a pipe for ever.
                for _, _, done in streams:
                    await done.wait()
            group.cancel_scope.cancel()
    finally:
        _kill(process.pid)
        with anyio.move_on_after(2, shield=True):
            await process.aclose()
    texts = [str(capture) for _, capture, _ in streams]
    return Exit(code, "".join(reversed(texts)), texts[0] if apart else "", seconds)


def _kill(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS refuses to signal a group of zombies.
        os.killpg(group, signal.SIGKILL)
