"""Work that outlasts the call that started it."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

import anyio
from mcp.server.mcpserver import Context

from culprit_mcp.operations.workspace import Control
from culprit_mcp.results import Progress

_HEARTBEAT = 2  # Seconds. Some hosts give up on a call that stays silent.


class Job:
    def __init__(self, work: Callable[[Control], str], answer: str | None = None) -> None:
        answers = [answer] if answer else []
        self.control = Control(on_progress=self._note, ask=lambda question: answers.pop() if answers else None)
        self.message = "starting"
        self.outcome: Future[str] = Future()
        self.abandoned = False  # Its call was cancelled, which is also how a host reports its own timeout.
        self._thread = threading.Thread(target=self._run, args=(work,))
        self._thread.start()

    async def wait(self, context: Context, seconds: float) -> str | None:
        """The job's text, or None if it is still at work after `seconds`."""
        started, said, said_at = time.monotonic(), "", 0.0
        while not self.outcome.done():
            if (elapsed := time.monotonic() - started) >= seconds:
                return None
            if self.message != said or elapsed - said_at > _HEARTBEAT:
                said, said_at = self.message, elapsed
                await context.report_progress(elapsed, message=said)
            await anyio.sleep(0.05)
        return self.outcome.result()

    def stop(self) -> None:
        self.control.cancelled.set()
        self._thread.join()

    def _note(self, progress: Progress) -> None:
        self.message = progress.message

    def _run(self, work: Callable[[Control], str]) -> None:
        try:
            self.outcome.set_result(work(self.control))
        except Exception as error:
            self.outcome.set_exception(error)


Jobs = dict[str, Job]
