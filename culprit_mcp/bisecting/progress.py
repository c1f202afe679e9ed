"""Tells whoever started a search how far it has come."""

import math
import time
from typing import Any

from culprit_mcp.aims import WORDS
from culprit_mcp.bisecting.answer import AnswerWatch
from culprit_mcp.ledger.records import STEP, Records
from culprit_mcp.results import Aim, Progress
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.search.model.posterior import Posterior
from culprit_mcp.text import counted, percent
from culprit_mcp.workspace.control import Control
from shadow.known_secrets import hidden

_SHARE_SHOWN = 0.9  # The range in a progress line holds the culprit with this chance.
_CLEAR_LEAD = 1.05  # A change is named as the likeliest only if it is this many times likelier than the next.


class Narrator:
    """Reports each run, and keeps what each step showed for the result's trace."""

    def __init__(self, records: Records, control: Control, started: float, watch: AnswerWatch[Any], aim: Aim) -> None:
        self._answer = WORDS[aim].answer
        self._watch = watch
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
        culprit = self._watch.known_culprit(attempt)
        if culprit is None:
            progress = self._of_the_search(attempt)
        else:
            progress = self._of_the_culprit(attempt, culprit)
        progress.message += f" · {counted(progress.runs, 'run')} · {progress.elapsed:.0f} s"
        if progress.culprit and (news := f"The {self._answer} is {progress.leader}.") not in self._said:
            self._said.add(news)
            self._control.on_progress(progress.model_copy(update={"step": news}))
        progress.step = step
        self._control.on_progress(progress)

    def _of_the_search(self, attempt: Attempt[Any]) -> Progress:
        history, posterior, today = attempt.states.history, attempt.logbook.posterior, attempt.states.today_node
        whole_range = [min(1, today), today]
        if posterior:
            suspects = posterior.likeliest(_SHARE_SHOWN) or whole_range
            steps = math.ceil(math.log2(len(suspects)))
        else:
            suspects = attempt.logbook.suspects or whole_range
            steps = math.ceil(math.log2(len(attempt.logbook.suspects) or max(today, 1)))
        span = history.label(suspects[0])
        if suspects[-1] != suspects[0]:
            span += f" to {history.label(suspects[-1])}"
        state = f"about {counted(steps, 'step')} left" if steps else "confirming"
        progress = self._progress(attempt, f"{state} · {span}", steps, span)
        if posterior and _has_a_leader(posterior):
            progress.leader = history.label(posterior.leader)
            progress.message += f" · {progress.leader} leads at {percent(posterior.leader_chance)}"
        return progress

    def _of_the_culprit(self, attempt: Attempt[Any], culprit: int) -> Progress:
        name = attempt.states.history.label(culprit)
        rest = "its hunks" if attempt.findings.cure else "what else must be undone"
        progress = self._progress(attempt, f"the {self._answer} is {name} · looking for {rest}", 0, name)
        progress.leader = name
        progress.culprit = attempt.states.history.describe(culprit).reference
        return progress

    def _progress(self, attempt: Attempt[Any], message: str, steps: int, span: str) -> Progress:
        elapsed = time.monotonic() - self._started
        return Progress(message=message, steps_left=steps, range=span, elapsed=elapsed, runs=attempt.driver.runs)


def _has_a_leader(posterior: Posterior) -> bool:
    return posterior.leader_chance > _CLEAR_LEAD * posterior.runner_up_chance
