"""How the repair of a command is judged."""

from culprit_mcp.checks.verifying import chances, gates
from culprit_mcp.checks.verifying.recovery import BAD, GOOD, NOW, Recovery, Standing, Verdict
from culprit_mcp.checks.verifying.rule import Assessment, PassRateRule
from culprit_mcp.histories.states import States
from culprit_mcp.ledger.ledger import StoredRun
from culprit_mcp.request import Request
from culprit_mcp.results import Gate, SearchResult
from culprit_mcp.running.driver import Driver
from culprit_mcp.search.evidence import Batch, Job, Procedure, Run, Tally
from culprit_mcp.search.judges.command import passes_to_rule_out
from culprit_mcp.search.judges.target import TargetFailure
from culprit_mcp.text import counted
from shadow.redact import redact
from shadow.shell.unwrapping import unwrap

_RUNS_FOR_A_FLAKE = 40  # Passes in a row, after which a command is taken never to have failed before the culprit.
_BASELINE_RUNS_AT_A_TIME = 3  # Of those. The first failure among them ends the wait.
_RATE_MARGIN = 0.75  # A flake's rate is itself an estimate, so this share of it is ruled out.
_RAREST_FLAKE = 0.05  # Ruling out a rarer one would take too many runs.


def runs_against_luck(result: SearchResult, confidence: float) -> int:
    """How many passes in a row show that the search's failure is gone."""
    if not result.is_flaky:
        return 1
    failure_rate = result.failure_rate or 1.0
    return passes_to_rule_out(max(_RATE_MARGIN * failure_rate, _RAREST_FLAKE), confidence)


class CommandRepairRule(PassRateRule):
    """The command must pass as often as before the culprit, apart from tests that failed all along."""

    def __init__(
        self, states: States, request: Request, result: SearchResult, searched: list[StoredRun], command: str
    ) -> None:
        super().__init__(states, request, result)
        self.searched_command = redact(unwrap(command).command)
        self.stored = [run for run in searched if run.job.tree in (states.old, states.today)]
        self._command = command
        # An unrelated flake that the search met too is not the repair's doing.
        self._met_a_flake = any(state.other and (state.passed or state.failed) for state in result.timeline)
        # The states may have been run with a later test in them, so the timeline's counts serve in place of runs.
        good, bad = self._searched_states()
        for side, members in ((GOOD, good), (BAD, bad)):
            for state in members.values():
                self._baseline += [(Job(side), Run("pass"))] * state.passed + [(Job(side), Run("fail"))] * state.failed
        latest_good = states.space.tree(max(good)) if good else None
        self.good_tree = latest_good or states.old

    async def load(self, driver: Driver) -> None:
        self._keep(await driver.run(Batch([run.job for run in self.stored])))
        if not self._result.narrowed or self._request.metric:
            await self._run_missing_ends(driver)

    async def prepare_to_read(self, driver: Driver, runs: list[StoredRun]) -> None:
        """After a narrowed search the ends lack runs of the whole command. Only a failure is compared with those."""
        if any(stored.run.outcome == "fail" for stored in runs):
            await self._run_missing_ends(driver)

    async def _run_missing_ends(self, driver: Driver) -> None:
        self._keep(await driver.run(Batch(self.as_run.missing([self._states.today, self._states.old], [""], 1))))

    def _keep(self, runs: list[StoredRun]) -> None:
        for stored in sorted(runs, key=lambda stored: stored.id):
            self.as_run.add(stored.job, stored.run)

    def read(self, side: str, run: Run) -> Run:
        if run.mistake or run.outcome == "skip":
            return Run("skip")
        reading = TargetFailure(self.as_run.of(self._states.today), self.as_run.of(self._states.old)).read(run)
        # A good state may fail in another way for lack of a later test. That must not lower the bar.
        if reading == "other" and (self._met_a_flake or side == GOOD):
            return Run("skip")
        has_passed = reading == "pass" and self._always_failing().issuperset(run.failed_tests)
        return Run("pass" if has_passed else "fail")

    def recovery(self, attempt: int) -> Recovery:
        request = self._request
        runs = max(1 if request.deterministic else request.k, runs_against_luck(self._result, request.confidence))
        return CommandRecovery(self._baseline_evidence(), [""], [""], runs, self._policy, attempt)

    def assess(self, recovery: Recovery, runs: list[Run]) -> Assessment:
        (standing,) = recovery.standings
        quality = _has_recovered(standing)
        reasons = [_why_nothing_was_tested(run) for run in runs]
        if all(reasons):
            quality = gates.refused(quality, f"the command verifies nothing, since {reasons[0]}")
            return Assessment(quality, gates.no_new_failures([], []), not_run=[f"Any test: {reasons[0]}"])
        failing_every_time = set.intersection(*(set(run.failed_tests) for run in runs))
        failing = sorted(failing_every_time - self._always_failing())
        passes, _ = standing.now
        if not failing and not passes:
            failing = ["the command"]
        ran = f"{self._command}: {counted(len(runs), 'run')}"
        return Assessment(quality, gates.no_new_failures(failing, []), ran=[ran])

    def _always_failing(self) -> set[str]:
        """The tests that failed at the good end already."""
        at_the_good_end = {test for run in self.as_run.of(self._states.old) for test in run.failed_tests}
        return at_the_good_end - set(self._result.failing_tests)


class CommandRecovery(Recovery):
    """Chooses the runs of a command's repair. A command that never failed before the culprit may not fail once."""

    fallen_prior = chances.COMMAND

    def run(self) -> Procedure[None]:
        yield Batch(self.evidence.missing([NOW], self.tasks, self.k))
        yield from self._settle()

    def _next_jobs(self, task: str) -> list[Job]:
        if _is_a_new_flake(self.evidence.tally(GOOD, [task]), self.evidence.tally(NOW, [task])):
            return self.evidence.missing([GOOD], [task], _RUNS_FOR_A_FLAKE)[:_BASELINE_RUNS_AT_A_TIME]
        return super()._next_jobs(task)

    def _verdict(self, had_fallen: bool, good: Tally, bad: Tally, now: Tally) -> Verdict:
        verdict = super()._verdict(had_fallen, good, bad, now)
        if verdict == "broken" or not _is_a_new_flake(good, now):
            return verdict
        nothing_hints_at_a_flake = not (bad.passes or now.passes)
        return "broken" if good.runs >= _RUNS_FOR_A_FLAKE or nothing_hints_at_a_flake else "unclear"


def _is_a_new_flake(good: Tally, now: Tally) -> bool:
    return good.passes == good.runs and now.passes < now.runs


def _has_recovered(standing: Standing) -> Gate:
    """A command has too few runs for the intervals to say much, so they only inform."""
    numbers = gates.quality(standing.now, standing.good).numbers | {"bad": standing.bad}
    verdict = "is not seen to have recovered" if standing.refuses else "has recovered"
    detail = f"the command {verdict}: it {standing.progress}"
    return Gate(name="quality", passed=not standing.refuses, detail=detail, numbers=numbers)


def _why_nothing_was_tested(run: Run) -> str:
    """Empty if something was."""
    if run.set_up_failed:
        return "its set-up failed"
    if run.outcome == "skip":
        return "it says that this state cannot be tested (exit 125)"
    return run.mistake
