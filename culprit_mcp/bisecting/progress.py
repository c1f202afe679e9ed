"""Tells whoever started a search how far it has come."""

import math
import time
from typing import Any

from culprit_mcp.ledger.records import STEP, Records
from culprit_mcp.results import Progress
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.text import counted
from culprit_mcp.workspace.control import Control
from shadow.known_secrets import hidden

_SHARE_SHOWN = 0.9  # The range in a progress line holds the culprit with this chance.


class Narrator:
    """Reports each run, and keeps what each step showed for the result's trace."""

    def __init__(self, records: Records, control: Control, started: float) -> None:
        self._records = records
        self._control = control
        self._started = started
        self._said: set[str] = set()

    def follow(self, attempt: Attempt[Any]) -> None:
        attempt.judge.say = lambda tree, text: self.say(attempt, f"{attempt.name(tree)}: {text}")
        attempt.driver.on_change = lambda: self._report(attempt)

    def say(self, attempt: Attempt[Any], text: str) -> None:
        """Only once, though a later attempt replays the same steps."""
        line = hidden(text)
        self._records.add(STEP, line)
        if line not in self._said:
            self._said.add(line)
            self._report(attempt, line)

    def _report(self, attempt: Attempt[Any], step: str | None = None) -> None:
        history, posterior, today = attempt.states.history, attempt.logbook.posterior, attempt.states.today_node
        whole_range = [min(1, today), today]
        if posterior:
            suspects = posterior.likeliest(_SHARE_SHOWN) or whole_range
            steps = math.ceil(math.log2(len(suspects)))
        else:
            suspects = whole_range
            steps = math.ceil(math.log2(max(today, 1)))
        span = history.label(suspects[0])
        if suspects[-1] != suspects[0]:
            span += f" to {history.label(suspects[-1])}"
        state = f"about {counted(steps, 'step')} left" if steps else "confirming"
        elapsed = time.monotonic() - self._started
        runs = attempt.driver.runs
        message = f"{state} · {span} · {counted(runs, 'run')} · {elapsed:.0f} s"
        self._control.on_progress(
            Progress(message=message, steps_left=steps, range=span, elapsed=elapsed, runs=runs, step=step)
        )
