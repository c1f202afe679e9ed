"""Work that outlasts the call that started it."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

import anyio
from mcp.server.mcpserver import Context

from culprit_mcp.operations.workspace import Control
from culprit_mcp.results import Progress, Question

_HEARTBEAT = 2  # Seconds. Some hosts give up on a call that stays silent.
_POLL = 0.05


class BackgroundWork:
    """An operation in a thread of its own, which ends with the text of a tool's result."""

    def __init__(self, work: Callable[[Control], str], answer: str | None = None) -> None:
        """`answer` is for the first question that the operation asks."""
        self.message = "starting"
        self.culprit: str | None = None  # What `show` takes, for a search that knows it and goes on.
        self.is_abandoned = False  # Its call was cancelled, which is also how a host reports its own timeout.
        self._answer = answer
        self._control = Control(on_progress=self._note, ask=self._answer_once)
        self._text: Future[str] = Future()
        self._thread = threading.Thread(target=self._run, args=(work,))
        self._thread.start()

    @property
    def is_done(self) -> bool:
        return self._text.done()

    async def wait(self, context: Context, seconds: float) -> str | None:
        """Its text, or None if it is still at work after `seconds`."""
        started = time.monotonic()
        said = None
        said_at = 0.0
        while not self.is_done:
            elapsed = time.monotonic() - started
            if elapsed >= seconds:
                return None
            if self.message != said or elapsed - said_at > _HEARTBEAT:
                said = self.message
                said_at = elapsed
                await context.report_progress(elapsed, message=said)
            await anyio.sleep(_POLL)
        return self._text.result()

    def abandon(self) -> None:
        self.is_abandoned = True
        self._control.cancelled.set()

    def stop(self) -> None:
        self._control.cancelled.set()
        self._thread.join()

    def _note(self, progress: Progress) -> None:
        self.message = progress.message
        self.culprit = progress.culprit

    def _answer_once(self, question: Question) -> str | None:
        answer = self._answer
        self._answer = None
        return answer

    def _run(self, work: Callable[[Control], str]) -> None:
        try:
            self._text.set_result(work(self._control))
        except Exception as error:
            self._text.set_exception(error)
