"""Gets the runs that a search asks for: from the ledger when it has them, and otherwise by running them."""

from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import anyio

from culprit_mcp.running.clearance import require_clearance
from culprit_mcp.running.ledger import Ledger, StoredRun
from culprit_mcp.running.stops import Budget, Outage, Stop
from culprit_mcp.search.evidence import Batch, Evidence, Job, Procedure, Run

T = TypeVar("T")
Runner = Callable[[Job, int], Awaitable[Run]]  # The number says which repeat of the job this is.
RETRY_WAITS = (1, 2, 4)


@dataclass(frozen=True)
class Account:
    """Where in the ledger the runs are booked."""

    ledger: Ledger
    search: str
    purpose: str
    scope: str


class Driver:
    def __init__(
        self, runner: Runner, account: Account, budget: Budget, stored: Iterable[StoredRun], workers: int
    ) -> None:
        # Every run passes through a driver, whichever command asked for it.
        require_clearance(account.ledger.plan(account.search), account.ledger.folder)
        self.runner, self.account, self.budget, self.workers = runner, account, budget, workers
        self.evidence = Evidence()
        self.used: list[StoredRun] = []
        self.runs, self.cost = account.ledger.spent(account.search, account.purpose)
        self.on_change: Callable[[], None] = lambda: None
        self.after_batch: Callable[[list[StoredRun]], Awaitable[None]] | None = None
        # Each stored run is handed out once, so repeats stay independent samples.
        self._stored: defaultdict[Job, deque[StoredRun]] = defaultdict(deque)
        for run in stored:
            self._stored[run.job].append(run)
        self._repeats: Counter[Job] = Counter()

    async def follow(self, plan: Procedure[T]) -> T:
        try:
            while True:
                try:
                    batch = next(plan)
                except StopIteration as end:
                    return end.value  # type: ignore[no-any-return]
                before = len(self.used)
                await self.run(batch)
                if self.after_batch:
                    await self.after_batch(self.used[before:])
        finally:
            plan.close()

    async def run(self, batch: Batch, *, fresh: bool = False) -> None:
        waiting: deque[Job] = deque()
        for job in batch.jobs:
            if self._stored[job] and not fresh:
                self._repeats[job] += 1
                self._accept(self._stored[job].popleft())
            else:
                waiting.append(job)
        if waiting:
            self.on_change()
            await self._execute(waiting, batch.matters)

    async def interruptibly(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do `work`, unless a cancellation or the time budget cuts it off."""
        done: list[T] = []

        async def watch() -> None:
            while not self.budget.interruption():
                await anyio.sleep(0.05)
            group.cancel_scope.cancel()

        try:
            async with anyio.create_task_group() as group:
                group.start_soon(watch)
                done.append(await work())
                group.cancel_scope.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        if not done:
            raise self.budget.interruption() or Stop("it was cancelled")
        return done[0]

    async def _execute(self, waiting: deque[Job], matters: Callable[[Job], bool]) -> None:
        active: dict[anyio.CancelScope, Job] = {}
        problems: list[Exception] = []
        crowded = min(self.workers, len(waiting)) > 1

        async def work() -> None:
            while waiting and not problems:
                if not matters(job := waiting.popleft()):
                    continue
                with anyio.CancelScope() as scope:
                    active[scope] = job
                    try:
                        self._accept(await self._with_retries(job, crowded))
                    except Exception as problem:  # The other runs may finish, and be kept for a resume.
                        problems.append(problem)
                    finally:
                        del active[scope]
                self.on_change()
                for other, running in active.items():
                    if not matters(running):
                        other.cancel()

        async def work_together() -> None:
            async with anyio.create_task_group() as group:
                for _ in range(min(self.workers, len(waiting))):
                    group.start_soon(work)

        await self.interruptibly(work_together)
        if problems:
            raise next((problem for problem in problems if not isinstance(problem, Stop)), problems[0])

    async def _with_retries(self, job: Job, crowded: bool) -> StoredRun:
        account, repeat, waits = self.account, self._repeats[job], iter(RETRY_WAITS)
        self._repeats[job] += 1
        while True:
            if stop := self.budget.exhaustion(self.runs, self.cost):
                raise stop
            number = account.ledger.begin_run(account.search, account.purpose, account.scope, job, crowded=crowded)
            self.runs += not job.task.startswith("?")
            try:
                run = await self.runner(job, repeat)
            except Outage as outage:
                if outage.run:
                    self.cost += outage.run.metrics.get("cost", 0)
                    account.ledger.end_run(number, outage.run, valid=False)
                if not outage.retry or (wait := next(waits, None)) is None:
                    raise
                await anyio.sleep(wait)
            else:
                self.cost += run.metrics.get("cost", 0)
                run = account.ledger.end_run(number, run)
                return StoredRun(number, job, run, own=True, crowded=crowded, purpose=account.purpose)

    def _accept(self, stored: StoredRun) -> None:
        self.used.append(stored)
        self.evidence.add(stored.job, stored.run)
