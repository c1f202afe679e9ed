"""Runs a planned search, in as many attempts as its answer needs."""

import importlib
import threading
import time
from typing import Generic

import anyio

from culprit_mcp.bisecting.answer import AnswerWatch
from culprit_mcp.bisecting.cost import allow_calls, may_ask_for_more
from culprit_mcp.bisecting.disclosure import announce, settings_notes
from culprit_mcp.bisecting.progress import Narrator
from culprit_mcp.bisecting.summary import summarise
from culprit_mcp.checks.check import Check
from culprit_mcp.checks.registry import open_check
from culprit_mcp.checks.reuse import Stale
from culprit_mcp.ledger.ledger import Account, Ledger
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.ledger.records import CROWDED, UNTRACKED_FILES
from culprit_mcp.results import SearchResult
from culprit_mcp.running.attempt import Attempt, J
from culprit_mcp.running.calls import CallsUsedUp
from culprit_mcp.running.clearance import NotAgreed, require_clearance
from culprit_mcp.running.crowding import Crowded, CrowdingWatch
from culprit_mcp.running.driver import Driver
from culprit_mcp.running.stops import Budget, Mismatch, Stop
from culprit_mcp.search.evidence import Job, Run
from culprit_mcp.text import hidden_in
from culprit_mcp.workspace.control import Control
from culprit_mcp.workspace.project_secrets import learn_project_secrets
from culprit_mcp.workspace.workspace import Workspace

# For each task, before a search that nobody limited stops and says what is left.
DEFAULT_MAX_RUNS = 400
_ENVIRONMENT_CHANGED = "The environment has changed since this search stopped, so its earlier runs were not used."


def run_search(workspace: Workspace, plan: SearchPlan, control: Control) -> SearchResult:
    """Start the search, or go on with it, and store its result."""
    ledger = workspace.ledger
    learn_project_secrets(workspace.store, plan.folder)
    try:
        require_clearance(plan, ledger.folder)
    except NotAgreed:
        ledger.save_plan(plan)  # The user agrees by resuming it.
        raise
    disclosed = settings_notes(plan, workspace.root)
    announce(disclosed, control)
    with ledger.running(plan.id), open_check(workspace, plan) as check:
        has_lost_its_runs = plan.scope not in (None, check.scope)
        if not plan.widens:
            check.states.require_a_change_to(plan.request.file)
        plan.scope = check.scope
        ledger.save_plan(plan)
        ledger.save_result(plan.id, None)
        if plan.commits:
            check.records.add(UNTRACKED_FILES, check.copies.provisioner.unrecorded.untracked)
        # The posterior's library loads while git makes the first checkout.
        threading.Thread(target=importlib.import_module, args=("scipy.special",)).start()
        result = anyio.run(_Searcher(check, ledger, control).search)
        result.notes = [*disclosed, *result.notes]
        if has_lost_its_runs:
            result.notes.append(_ENVIRONMENT_CHANGED)
        result = hidden_in(result)
        ledger.save_result(plan.id, result)
        ledger.drop_old_searches()
        return result


class _Searcher(Generic[J]):
    """Makes attempts until one's answer is confirmed, or something stops the search."""

    _attempt: Attempt[J]  # The latest.

    def __init__(self, check: Check[J], ledger: Ledger, control: Control) -> None:
        self._check = check
        self._plan = check.plan
        self._request = check.request
        self._ledger = ledger
        self._control = control
        self._budget = self._new_budget()
        self._reuse = check.reuse_rule()
        watch = AnswerWatch(check, self._reuse, self._budget)
        self._narrator = Narrator(check.records, control, self._budget.started, watch, check.request.aim)

    async def search(self) -> SearchResult:
        async with self._check.running():
            try:
                await self._attempt_until_confirmed()
            except Stop as stop:
                self._end_with(stop)
        self._ledger.save_plan(self._plan)
        return summarise(self._check, self._attempt, time.monotonic() - self._budget.started)

    async def _attempt_until_confirmed(self) -> None:
        while True:
            try:
                if await self._answer_holds():
                    return
            except Crowded:
                self._check.records.add(CROWDED, True)
            except Stale:
                continue
            except CallsUsedUp:
                if not may_ask_for_more(self._check):
                    raise

    async def _answer_holds(self) -> bool:
        """One attempt, to its end. If its answer does not hold, the plan or the reuse has changed for the next."""
        await self._check.prepare(self._new_attempt)
        self._check.states.require_a_change_to(self._request.file)
        attempt = self._new_attempt()
        allow_calls(self._check, self._control, lambda text: self._narrator.say(attempt, text))
        await attempt.driver.follow(attempt.search.run())
        attempt.is_confirmed = await self._reuse.confirms(attempt)
        return attempt.is_confirmed and not await self._check.revise(attempt, self._new_attempt)

    def _end_with(self, stop: Stop) -> None:
        attempt = self._attempt
        attempt.stop = stop
        if not attempt.is_confirmed and not self._reuse.stands_unconfirmed(attempt):
            attempt.withdraw_answer()
        if isinstance(stop, Mismatch):  # Whoever resumes has read why it stopped.
            self._plan.is_held = False

    def _new_attempt(self) -> Attempt[J]:
        """A fresh engine. Replaying it against the ledger brings it to where the last one stopped."""
        check = self._check
        scope, workers = check.scope, check.workers
        self._plan.scope = scope
        self._ledger.save_plan(self._plan)
        stored = check.stored_runs(scope, "search", others=self._reuse.allows_other_searches)
        stored = [run for run in stored if self._reuse.may_use(run, check.states)]

        async def run_job(job: Job, repeat: int) -> Run:
            return await check.run_for(attempt, self._control, job, repeat)

        driver = Driver(run_job, self._ledger, Account(self._plan.id, "search", scope), self._budget, stored, workers)
        if workers > 1:
            driver.after_batch.append(CrowdingWatch(driver))
        self._reuse.watch(driver)
        judge = check.judge(driver.evidence, check.policy())
        reusable_trees = {run.job.tree for run in stored if not run.own}
        attempt = Attempt(check.states, judge, check.engine, driver, reusable_trees)
        self._narrator.follow(attempt)
        self._attempt = attempt
        return attempt

    def _new_budget(self) -> Budget:
        request = self._request
        runs, cost = self._ledger.spent(self._plan.id, "search")
        budget = Budget(seconds=request.time_budget, cancelled=self._control.cancelled)
        if request.max_runs:
            budget.runs = int(_allowance(request.max_runs, runs))
        else:
            budget.runs = runs + DEFAULT_MAX_RUNS * len(self._check.tasks) * request.runs
        if request.budget_usd:
            budget.usd = _allowance(request.budget_usd, cost)
        return budget


def _allowance(limit: float, spent: float) -> float:
    """A limit counts the whole search. If 30 runs are spent, a limit of 50 allows 20 more, and one of 10 allows 10."""
    return limit if limit > spent else spent + limit
