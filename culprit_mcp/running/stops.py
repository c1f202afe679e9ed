"""Ways in which a search stops short. All of them can be resumed."""

import threading
import time
from dataclasses import dataclass, field

from culprit_mcp.results import Question
from culprit_mcp.search.evidence import Run


class Stop(Exception):
    """The search cannot go on for now. The text says why, as a clause."""


class Outage(Stop):
    """The check could not be asked, which is no fault of the state. It is worth another try."""

    def __init__(self, reason: str, run: Run | None = None, *, retry: bool = True, wait: float = 0) -> None:
        super().__init__(reason)
        self.run = run
        self.retry = retry
        self.wait = wait  # The seconds that the service asked for, if it did.


class NeedsAnswer(Stop):
    """Nobody was there to answer a question."""

    def __init__(self, question: Question) -> None:
        super().__init__("it needs an answer")
        self.question = question


class Mismatch(Stop):
    """The copy does not behave as the project does, so a search in it would mislead. The text is a sentence."""

    def __init__(self, sentence: str, run: Run) -> None:
        super().__init__(sentence)
        self.run = run


class Trespassed(Mismatch):
    """A run reached the live project. The sentence has the cause and the remedy; resuming would only do it again."""


@dataclass
class Budget:
    """The limits of an operation. Runs and dollars count from the search's start, and seconds from `started`."""

    runs: int | None = None
    seconds: float | None = None
    usd: float | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)
    started: float = field(default_factory=time.monotonic)

    def interruption(self) -> Stop | None:
        """A reason to stop even the runs that are under way."""
        if self.cancelled.is_set():
            return Stop("it was cancelled")
        if self.seconds is not None and time.monotonic() - self.started > self.seconds:
            return Stop("its time budget ran out")
        return None

    def exhaustion(self, runs: int, usd: float) -> Stop | None:
        """A reason to start no further run."""
        if self.runs is not None and runs >= self.runs:
            return Stop("its budget of runs was spent")
        if self.usd is not None and usd >= self.usd:
            return Stop("its budget in dollars was spent")
        return self.interruption()
