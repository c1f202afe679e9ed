"""Runs a repair until each task is seen to do as well as before the culprit, or one is seen not to."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from culprit_mcp.checks.verifying import chances
from culprit_mcp.search.evidence import Batch, Evidence, Job, Procedure, Tally
from culprit_mcp.search.judges.judge import Policy
from culprit_mcp.search.statistics import fisher
from culprit_mcp.search.tuning import ALPHA, STRICTEST_ATTEMPT

# In place of trees, jobs name a side: the states before the culprit, those after it, and the repair.
GOOD, BAD, NOW = "good", "bad", "now"
Verdict = Literal["fine", "broken", "unclear", "untested"]
_MAX_RUNS = 150  # Of one task.
_SURELY_BROKEN = 0.997  # High, since any one of many tasks can refuse a true repair.
_DOUBT_OF_OTHER_TASKS = 0.05  # Higher than for a task that fell, since there are many and each costs runs.
_BASELINE_LAG = 6  # So many runs behind the repair's, so that a clear case is decided without it.
_RUNS_FOR_A_PASS = 30  # A task that fell, and passes in none of these, is broken whatever the good end does.
_RECOUNTS = 2  # Of the totals, each with twice the runs.


@dataclass(frozen=True)
class Standing:
    """How one task has done."""

    task: str
    had_fallen: bool
    good: Tally
    bad: Tally
    now: Tally
    verdict: Verdict

    @property
    def progress(self) -> str:
        now, good, bad = (f"{passes}/{runs}" for passes, runs in (self.now, self.good, self.bad))
        return f"passes {now} ({good} before the culprit, {bad} with it)"

    @property
    def refuses(self) -> bool:
        """Too little evidence is no pass for a task that had fallen, and nor is skipping one that used to pass."""
        if self.verdict == "untested":
            return self.had_fallen or self.good.passes > 0
        return self.verdict == "broken" or (self.had_fallen and self.verdict == "unclear")


class Recovery:
    """Chooses the runs of one attempt at a repair, and says how each task stands."""

    fallen_prior = chances.FALLEN_TASK

    def __init__(
        self, evidence: Evidence, tasks: list[str], fallen: Collection[str], k: int, policy: Policy, attempt: int
    ) -> None:
        self.evidence = evidence
        self.tasks = tasks
        self.fallen = set(fallen)
        self.k = k  # Each task's least number of runs.
        self.policy = policy
        # Each try is another chance for luck, so each must leave less doubt. The chances then add up to little.
        self.doubt = (1 - policy.confidence) / min(attempt, STRICTEST_ATTEMPT) ** 2

    def run(self) -> Procedure[None]:
        yield Batch(self.evidence.missing([GOOD, NOW], self.tasks, self.k))
        yield from self._settle()
        if self.policy.deterministic:
            return
        # The totals catch many small falls. One suite in twenty falls short there by chance, so that is counted again.
        for _ in range(_RECOUNTS):
            if fisher(self.total(GOOD), self.total(NOW)) >= ALPHA or self.is_refused:
                break
            self.k *= 2
            yield Batch(self.evidence.missing([GOOD, NOW], self.tasks, self.k))
            yield from self._settle()

    @property
    def standings(self) -> list[Standing]:
        return list(map(self._standing, self.tasks))

    @property
    def is_refused(self) -> bool:
        return any(standing.refuses for standing in self.standings)

    def total(self, side: str) -> Tally:
        """Of each task's first runs, so that every task weighs the same on both sides."""
        return Tally.of(run for task in self.tasks for run in self.evidence.of(side, task)[: self.k])

    def _settle(self) -> Procedure[None]:
        while True:
            standings = self.standings
            unclear = [standing.task for standing in standings if standing.verdict == "unclear"]
            jobs = [job for task in unclear for job in self._next_jobs(task)]
            if not jobs or any(standing.refuses for standing in standings if standing.verdict != "unclear"):
                return
            before = len(self.evidence)
            yield Batch(jobs)
            if len(self.evidence) == before:  # A set-up has failed.
                return

    def _next_jobs(self, task: str) -> list[Job]:
        """A quarter more runs than it has had, and two at least."""
        runs = len(self.evidence.of(NOW, task))
        wanted = min(runs + max(2, runs // 4), _MAX_RUNS)
        baseline = self.evidence.missing([GOOD], [task], wanted - _BASELINE_LAG)
        return baseline + self.evidence.missing([NOW], [task], wanted)

    def _standing(self, task: str) -> Standing:
        good, bad, now = (self.evidence.tally(side, [task]) for side in (GOOD, BAD, NOW))
        had_fallen = task in self.fallen
        return Standing(task, had_fallen, good, bad, now, self._verdict(had_fallen, good, bad, now))

    def _verdict(self, had_fallen: bool, good: Tally, bad: Tally, now: Tally) -> Verdict:
        if not now.runs:
            return "untested"
        if self.policy.deterministic:
            return "broken" if now.passes < now.runs and (had_fallen or good.passes) else "fine"
        if had_fallen:
            chance = chances.chance_broken(self.fallen_prior, good, bad, now)
            doubt = self.doubt
        elif good.passes:
            chance = chances.chance_broken(chances.OTHER_TASK, good, Tally(0, 0), now)
            doubt = _DOUBT_OF_OTHER_TASKS
        else:
            return "fine"
        if had_fallen and not now.passes:  # That the good end fails too, as in an outage, is no recovery.
            return "broken" if chance >= _SURELY_BROKEN or now.runs >= _RUNS_FOR_A_PASS else "unclear"
        if chance <= doubt:
            return "fine"
        return "broken" if chance >= _SURELY_BROKEN else "unclear"
