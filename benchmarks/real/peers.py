"""The tools beside ours. Each is given a failing test and the script of a careful user, for nothing."""

import time
from dataclasses import dataclass

import numpy as np
from git_bayesect import Bisector

from benchmarks.calibration import MAX_RUNS
from benchmarks.real.bugs import BAD, GOOD

CONFIDENCE = 0.99  # The product's default.


@dataclass(frozen=True)
class Answer:
    """How one tool did."""

    verdict: str  # "right", "wrong" or "undecided".
    runs: int
    seconds: float


def git_bisect(regression):
    """It takes the user's word for both ends."""
    p = regression.project
    script = p.base / "test.sh"
    # Python would take stale bytecode for a file of the same size that git checks out within the same second.
    script.write_text(f"export PYTHONDONTWRITEBYTECODE=1\n{regression.bug.script}")
    runs_before = p.runs()
    p.git("bisect", "start", "HEAD", regression.arguments[-1])
    done = p.timed("git", "bisect", "run", "sh", script)
    if done.code:
        verdict = "undecided"
    else:
        verdict = "right" if p.git("rev-parse", "refs/bisect/bad") == regression.culprit["commit"] else "wrong"
    p.git("bisect", "reset")
    return Answer(verdict, p.runs() - runs_before, done.seconds)


def git_bayesect(regression):
    """As in `calibration.bayesect`, with real runs."""
    p = regression.project
    history = regression.history
    today = len(history.order)
    runs_before = p.runs()
    started = time.perf_counter()

    def answer(verdict):
        p.become(history.new)
        return Answer(verdict, p.runs() - runs_before, time.perf_counter() - started)

    skipped = set()
    bisector = Bisector(np.ones(today + 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        while bisector.distribution.max() < CONFIDENCE:
            if p.runs() - runs_before >= MAX_RUNS:
                return answer("undecided")
            number = today - bisector.select()
            while number in skipped:
                number -= 1
            p.become(history.state(number))
            failed = {GOOD: False, BAD: True}.get(p.run("sh", "-c", regression.bug.script).returncode)
            if failed is None:
                skipped.add(number)
            bisector.record(today - number, failed)
    first_bad = today - int(bisector.distribution.argmax())
    if first_bad - 1 in skipped:
        return answer("undecided")
    return answer("right" if first_bad == history.number_of(regression.path) else "wrong")
