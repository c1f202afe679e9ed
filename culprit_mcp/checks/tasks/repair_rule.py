"""How the repair of a suite or a prompt is judged."""

from culprit_mcp.checks.verifying import gates
from culprit_mcp.checks.verifying.recovery import BAD, GOOD, NOW, Recovery, Standing
from culprit_mcp.checks.verifying.rule import Assessment, PassRateRule
from culprit_mcp.histories.states import States
from culprit_mcp.ledger.ledger import StoredRun
from culprit_mcp.request import Request
from culprit_mcp.results import Gate, SearchResult
from culprit_mcp.running.driver import Driver
from culprit_mcp.search.evidence import Batch, Job, Run
from culprit_mcp.search.judges.tasks import planned_repetitions
from culprit_mcp.text import counted, listed, one_line


class TaskRepairRule(PassRateRule):
    """Each task that fell must be seen to be back, and no other may fall, held-out ones included."""

    def __init__(
        self,
        states: States,
        request: Request,
        result: SearchResult,
        searched: list[StoredRun],
        tasks: list[str],
        heldout: list[str],
    ) -> None:
        super().__init__(states, request, result)
        self._tasks = tasks
        self._heldout = heldout
        self._sides = {states.old: GOOD, states.today: BAD}  # Of each tree whose runs are pooled.
        good, bad = self._searched_states()
        for side, members in ((GOOD, good), (BAD, bad)):
            for node, state in members.items():
                if state.verdict == side and (tree := states.space.tree(node)):
                    self._sides.setdefault(tree, side)
        self.stored = [run for run in searched if run.job.tree in self._sides]
        self.good_tree = states.old

    async def load(self, driver: Driver) -> None:
        await driver.run(Batch([run.job for run in self.stored]))
        await driver.run(Batch(driver.evidence.missing([self._states.today], self._tasks, 1)))
        for stored in sorted(driver.used, key=lambda stored: stored.id):
            side = self._sides[stored.job.tree]
            self._baseline.append((Job(side, stored.job.task), self.read(side, stored.run)))
            self.as_run.add(stored.job, stored.run)

    def add_good_run(self, stored: StoredRun) -> None:
        super().add_good_run(stored)
        self.as_run.add(stored.job, stored.run)

    def read(self, side: str, run: Run) -> Run:
        return Run("skip") if run.mistake and run.outcome == "pass" else run

    def recovery(self, attempt: int) -> Recovery:
        tasks = self._tasks + self._heldout
        k = 1 if self._request.deterministic else planned_repetitions(len(tasks), self._request.k)
        return Recovery(self._baseline_evidence(), tasks, self._result.failing_tests, k, self._policy, attempt)

    def assess(self, recovery: Recovery, runs: list[Run]) -> Assessment:
        standings = recovery.standings
        assessment = Assessment(
            tasks_recovered(recovery), gates.no_new_failures(_newly_failing(standings), self._heldout)
        )
        _add_coverage(assessment, "task", [own for own in standings if own.task not in self._heldout])
        _add_coverage(assessment, "held-out task", [own for own in standings if own.task in self._heldout])
        return assessment


def tasks_recovered(recovery: Recovery) -> Gate:
    """One task that is still down vanishes in the totals, so each that had fallen must be seen to be back."""
    standings = recovery.standings
    fallen = [own for own in standings if own.had_fallen]
    gate = gates.quality(recovery.total(NOW), recovery.total(GOOD))
    gate.numbers["fallen"] = {
        own.task: {"now": own.now, "good": own.good, "bad": own.bad, "recovered": own.verdict == "fine"}
        for own in fallen
    }
    if down := [own for own in _refusing(standings) if own.had_fallen]:
        said = listed([f"{one_line(own.task, 30)} {own.progress}" for own in down], 4)
        return gates.refused(gate, f"not seen to recover: {said}. In all, {gate.detail}")
    gate.detail = f"{counted(len(fallen), 'task')} had fallen, and none is seen to be down now. In all, {gate.detail}"
    return gate


def _refusing(standings: list[Standing]) -> list[Standing]:
    """The runs end at the first clear refusal, so the tasks that were still unclear then are not to blame."""
    refusing = [own for own in standings if own.refuses]
    return [own for own in refusing if own.verdict != "unclear"] or refusing


def _newly_failing(standings: list[Standing]) -> list[str]:
    """The runs end at the first refusal. Then a task that has only failed so far is named too."""
    is_refused = any(own.refuses for own in standings)
    failing = []
    for own in standings:
        has_only_failed = own.good.passes == own.good.runs > 0 and not own.now.passes
        if (own.refuses and not own.had_fallen) or (is_refused and has_only_failed):
            failing.append(own.task)
    return failing


def _add_coverage(assessment: Assessment, noun: str, standings: list[Standing]) -> None:
    """Say which of these tasks the verdict rests on, and which tell nothing."""
    untested = [own for own in standings if own.verdict == "untested"]
    # Such a task fails for a reason of its own, such as that the command cannot find it.
    never_passed = [own for own in standings if own.now.runs and not (own.now.passes or own.good.passes)]
    telling = [own for own in standings if own not in untested and own not in never_passed]
    if telling:
        passes = sum(own.now.passes for own in telling)
        runs = sum(own.now.runs for own in telling)
        assessment.ran.append(f"{counted(len(telling), noun)}: {passes} of {counted(runs, 'run')} passed")
    for group, reason in ((untested, "no run gave a result"), (never_passed, "no run passed, at the good end either")):
        if group:
            assessment.not_run.append(
                f"{counted(len(group), noun)} ({listed([own.task for own in group], 6)}): {reason}"
            )
