"""What a repair is compared with: the search's own runs on either side of the culprit."""

from culprit_mcp.operations.workbench import Workbench
from culprit_mcp.repair.recovery import BAD, GOOD
from culprit_mcp.results import SearchResult
from culprit_mcp.running.driver import Driver
from culprit_mcp.running.ledger import StoredRun
from culprit_mcp.search.command_judge import Target
from culprit_mcp.search.evidence import Batch, Evidence, Job, Run


class Baselines:
    """Pools the good states before the culprit, and the bad ones that hold it and any others."""

    def __init__(self, workbench: Workbench, result: SearchResult, searched: list[StoredRun]) -> None:
        assert result.culprit
        self.workbench, self.is_command = workbench, workbench.request.kind == "command"
        space, nodes = workbench.space, {node.commit: index for index, node in enumerate(workbench.history.nodes)}
        blamed = [nodes[change.commit] for change in (result.culprit, *result.others)]
        states = [(nodes[state.commit], state) for state in result.timeline if state.verdict]
        good = [(node, state) for node, state in states if not space.graph.contains(node, blamed[0]) and state.passed]
        bad = [(node, state) for node, state in states if all(space.graph.contains(node, own) for own in blamed)]
        # An unrelated flake that the search met too is not the repair's doing.
        self._met_a_flake = any(state.other and state.passed + state.failed for state in result.timeline)
        self._failing = set(result.failing_tests)
        self._runs: list[tuple[Job, Run]] = []
        self.ends = Evidence()  # As they were run.
        self._sides = {workbench.old: GOOD, workbench.today: BAD}
        self.good_tree = workbench.old
        if self.is_command:  # Its states may have been run with a later test in them, so the timeline counts.
            for side, members in ((GOOD, good), (BAD, bad)):
                outcomes = [[Run("pass")] * state.passed + [Run("fail")] * state.failed for _, state in members]
                self._runs += [(Job(side), run) for runs in outcomes for run in runs]
            self.good_tree = (good and space.tree(good[-1][0])) or workbench.old
        else:
            for side, members in ((GOOD, good), (BAD, bad)):
                trees = (space.tree(node) for node, state in members if state.verdict == side)
                self._sides = dict.fromkeys(filter(None, trees), side) | self._sides
        self.stored = [run for run in searched if run.job.tree in self._sides]

    async def load(self, driver: Driver) -> None:
        """Take the stored runs through the driver, so that new runs get new seeds, and run what the ends lack."""
        if driver.used:
            return
        workbench = self.workbench
        await driver.run(Batch([run.job for run in self.stored]))
        ends = [workbench.today, workbench.old] if self.is_command else [workbench.today]
        await driver.run(Batch(driver.evidence.missing(ends, workbench.check.tasks, 1)))
        for stored in sorted(driver.used, key=lambda stored: stored.id):
            if self.is_command:
                self.ends.add(stored.job, stored.run)
            else:
                self.add(self._sides[stored.job.tree], stored)

    def add(self, side: str, stored: StoredRun) -> None:
        self._runs.append((Job(side, stored.job.task), self.read(side, stored.run)))
        if not self.is_command:
            self.ends.add(stored.job, stored.run)

    def evidence(self) -> Evidence:
        evidence = Evidence()
        for job, run in self._runs:
            evidence.add(job, run)
        return evidence

    @property
    def always_failing(self) -> set[str]:
        """A command's tests that failed at the good end already."""
        return {test for run in self.ends.of(self.workbench.old) for test in run.failed_tests} - self._failing

    def read(self, side: str, run: Run) -> Run:
        """A run as a pass, a failure or a skip. One that tested nothing is no pass."""
        if not self.is_command:
            return Run("skip") if run.mistake and run.outcome == "pass" else run
        reading = Target(self.ends.of(self.workbench.today), self.ends.of(self.workbench.old)).read(run)
        # A good state may fail in another way for lack of a later test. That must not lower the bar.
        is_beside_the_point = reading == "other" and (self._met_a_flake or side == GOOD)
        if run.mistake or run.outcome == "skip" or is_beside_the_point:
            return Run("skip")
        return Run("pass" if reading == "pass" and self.always_failing.issuperset(run.failed_tests) else "fail")
