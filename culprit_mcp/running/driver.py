"""Gets the runs that a search asks for: from the ledger when it has them, and otherwise by running them."""

from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing
from typing import TypeVar, cast

import anyio

from culprit_mcp.ledger.ledger import Account, Ledger, StoredRun
from culprit_mcp.running.clearance import require_clearance
from culprit_mcp.running.stops import Budget, Outage, Stop
from culprit_mcp.search.evidence import Batch, Evidence, Job, Procedure, Run

T = TypeVar("T")
RunJob = Callable[[Job, int], Awaitable[Run]]  # The number says which repeat of the job this is.
RETRY_WAITS = (1, 2, 4)  # Seconds, after an outage.
LONGEST_WAIT = 300  # Seconds for one run in all, where the service says how long to wait.
_WATCH_EVERY = 0.05  # Seconds between looks at the budget.


class Driver:
    """Answers batches of jobs within a budget, books each run in the ledger, and gathers the evidence."""

    def __init__(
        self,
        run_job: RunJob,
        ledger: Ledger,
        account: Account,
        budget: Budget,
        stored: Iterable[StoredRun],
        workers: int,
    ) -> None:
        # Every run passes through a driver, whichever command asked for it.
        require_clearance(ledger.plan(account.search), ledger.folder)
        self.budget = budget
        self.workers = workers
        self.evidence = Evidence()
        self.used: list[StoredRun] = []  # All that went into the evidence, in order.
        self.runs, self.cost = ledger.spent(account.search, account.purpose)
        self.on_change: Callable[[], None] = lambda: None
        self.after_batch: list[Callable[[list[StoredRun]], Awaitable[None]]] = []
        self._run_job = run_job
        self._ledger = ledger
        self._account = account
        # Each stored run is handed out once, so repeats stay independent samples.
        self._stored: defaultdict[Job, deque[StoredRun]] = defaultdict(deque)
        for run in stored:
            self._stored[run.job].append(run)
        self._repeats: Counter[Job] = Counter()

    async def follow(self, procedure: Procedure[T], *, fresh: bool = False) -> T:
        """Get every run that `procedure` asks for, and return its result. With `fresh`, no stored run is used."""
        with closing(procedure):
            while True:
                try:
                    batch = next(procedure)
                except StopIteration as end:
                    return cast(T, end.value)
                runs = await self.run(batch, fresh=fresh)
                if not fresh:
                    for watch in self.after_batch:
                        await watch(runs)

    async def run(self, batch: Batch, *, fresh: bool = False) -> list[StoredRun]:
        before = len(self.used)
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
        return self.used[before:]

    def discard(self, runs: Iterable[StoredRun]) -> None:
        """They stay in this driver's evidence, but no later attempt or search uses them."""
        self._ledger.discard([run.id for run in runs])

    async def interruptibly(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do `work`, unless a cancellation or the time budget cuts it off."""
        done: list[T] = []

        async def watch() -> None:
            while not self.budget.interruption():
                await anyio.sleep(_WATCH_EVERY)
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
        at_once = min(self.workers, len(waiting))

        async def work() -> None:
            while waiting and not problems:
                job = waiting.popleft()
                if not matters(job):
                    continue
                with anyio.CancelScope() as scope:
                    active[scope] = job
                    try:
                        self._accept(await self._with_retries(job, crowded=at_once > 1))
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
                for _ in range(at_once):
                    group.start_soon(work)

        await self.interruptibly(work_together)
        if problems:
            errors = [problem for problem in problems if not isinstance(problem, Stop)]
            raise (errors or problems)[0]

    async def _with_retries(self, job: Job, *, crowded: bool) -> StoredRun:
        repeat = self._repeats[job]
        self._repeats[job] += 1
        own_waits = list(RETRY_WAITS)
        waited = 0.0
        while True:
            try:
                return await self._run_once(job, repeat, crowded)
            except Outage as outage:
                if not outage.retry or not (outage.wait or own_waits):
                    raise
                wait = max(outage.wait, RETRY_WAITS[0]) if outage.wait else own_waits.pop(0)
                waited += wait
                if waited > LONGEST_WAIT:
                    raise
            await anyio.sleep(wait)

    async def _run_once(self, job: Job, repeat: int, crowded: bool) -> StoredRun:
        if stop := self.budget.exhaustion(self.runs, self.cost):
            raise stop
        number = self._ledger.begin_run(self._account, job, crowded=crowded)
        if not job.is_a_question:
            self.runs += 1
        try:
            run = await self._run_job(job, repeat)
        except Outage as outage:
            if outage.run:  # It says nothing of the state, but it was paid for.
                self._book(number, outage.run, valid=False)
            raise
        return StoredRun(number, job, self._book(number, run, valid=True), own=True, crowded=crowded)

    def _book(self, number: int, run: Run, *, valid: bool) -> Run:
        self.cost += run.metrics.get("cost", 0)
        return self._ledger.end_run(number, run, valid=valid)

    def _accept(self, stored: StoredRun) -> None:
        self.used.append(stored)
        self.evidence.add(stored.job, stored.run)
