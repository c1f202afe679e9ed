"""How a kind of check judges a repair."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from culprit_mcp.checks.verifying.recovery import GOOD, NOW, Recovery
from culprit_mcp.histories.states import States
from culprit_mcp.ledger.ledger import StoredRun
from culprit_mcp.request import Request
from culprit_mcp.results import Gate, SearchResult, State
from culprit_mcp.running.driver import Driver
from culprit_mcp.search.evidence import Batch, Evidence, Job, Run
from culprit_mcp.search.judges.judge import Policy


@dataclass
class Assessment:
    """What a repair's runs show of the two gates that depend on the kind of check."""

    quality: Gate
    no_new_failures: Gate
    ran: list[str] = field(default_factory=list)
    not_run: list[str] = field(default_factory=list)


class RepairRule(ABC):
    """Compares a repair with the states before the culprit, and those with it."""

    # The agent's commands that test more than this one are run on a repair too. With None they are only named.
    searched_command: str | None = None

    def __init__(self, states: States, request: Request, result: SearchResult) -> None:
        self._states = states
        self._request = request
        self._result = result
        self.stored: list[StoredRun] = []  # The search's runs that it wants.
        self.as_run = Evidence()  # The baselines' runs by their real trees, with their metrics.

    @abstractmethod
    async def try_out(self, driver: Driver, tree: str, attempt: int) -> tuple[Assessment, Evidence]:
        """Run that attempt at a repair until it has seen enough. The evidence is of the repair's own runs."""


class PassRateRule(RepairRule):
    """For a check that passes or fails. The search's own runs serve as the baselines."""

    good_tree: str  # Where further runs of the good baseline are made.

    def __init__(self, states: States, request: Request, result: SearchResult) -> None:
        super().__init__(states, request, result)
        self._policy = Policy(request.confidence, deterministic=request.deterministic)
        self._baseline: list[tuple[Job, Run]] = []  # Each job names a side, GOOD or BAD, in place of a tree.
        self._is_loaded = False

    async def try_out(self, driver: Driver, tree: str, attempt: int) -> tuple[Assessment, Evidence]:
        if not self._is_loaded:
            await self.load(driver)
            self._is_loaded = True
        recovery = self.recovery(attempt)
        own = Evidence()
        for batch in recovery.run():
            for stored in await self._run(driver, self.good_tree, [job.task for job in batch.jobs if job.tree == GOOD]):
                recovery.evidence.add(Job(GOOD, stored.job.task), self.read(GOOD, stored.run))
                self.add_good_run(stored)
            for stored in await self._run(driver, tree, [job.task for job in batch.jobs if job.tree == NOW]):
                recovery.evidence.add(Job(NOW, stored.job.task), self.read(NOW, stored.run))
                own.add(stored.job, stored.run)
        return self.assess(recovery, own.on(tree)), own

    @abstractmethod
    async def load(self, driver: Driver) -> None:
        """Take `stored` through the driver, so that new runs get new seeds, and run what the ends lack."""

    async def prepare_to_read(self, driver: Driver, runs: list[StoredRun]) -> None:
        """Run any baseline that was put off until these runs needed it."""

    @abstractmethod
    def read(self, side: str, run: Run) -> Run:
        """A run as a pass, a failure or a skip. One that tested nothing is no pass."""

    @abstractmethod
    def recovery(self, attempt: int) -> Recovery:
        """What chooses the runs of that attempt at a repair."""

    @abstractmethod
    def assess(self, recovery: Recovery, runs: list[Run]) -> Assessment:
        """When the recovery has run to its end. `runs` are the repair's own."""

    def add_good_run(self, stored: StoredRun) -> None:
        """A further run of `good_tree`, which later attempts need not repeat."""
        self._baseline.append((Job(GOOD, stored.job.task), self.read(GOOD, stored.run)))

    async def _run(self, driver: Driver, tree: str, tasks: list[str]) -> list[StoredRun]:
        """The new runs, in the order in which they began, as a replay has them."""
        before = len(driver.used)

        def can_be_set_up(job: Job) -> bool:
            latest = driver.used[before:][-driver.workers :]
            return not any(stored.run.set_up_failed for stored in latest)

        runs = await driver.run(Batch([Job(tree, task) for task in tasks], can_be_set_up))
        await self.prepare_to_read(driver, runs)
        return sorted(runs, key=lambda stored: stored.id)

    def _baseline_evidence(self) -> Evidence:
        evidence = Evidence()
        for job, run in self._baseline:
            evidence.add(job, run)
        return evidence

    def _searched_states(self) -> tuple[dict[int, State], dict[int, State]]:
        """By node: those before the culprit that passed, and those that hold the culprit and all the others."""
        result, graph = self._result, self._states.space.graph
        assert result.culprit
        nodes = self._states.nodes_by_commit()
        culprit = nodes[result.culprit.commit]
        blamed = [culprit, *(nodes[other.commit] for other in result.others)]
        states = {nodes[state.commit]: state for state in result.timeline if state.verdict}
        good = {node: state for node, state in states.items() if state.passed and not graph.contains(node, culprit)}
        bad = {node: state for node, state in states.items() if all(graph.contains(node, own) for own in blamed)}
        return good, bad
