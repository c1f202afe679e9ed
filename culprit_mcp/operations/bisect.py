"""Starts, runs and resumes a search."""

import importlib
import math
import threading
import time
from typing import Any

import anyio

from culprit_mcp.checks.check import Check
from culprit_mcp.operations.attempts import Attempt
from culprit_mcp.operations.disclosure import announce, settings_notes
from culprit_mcp.operations.opening import Opening
from culprit_mcp.operations.planning import note_given_addresses, plan_search
from culprit_mcp.operations.project_secrets import learn_project_secrets
from culprit_mcp.operations.reuse import Reuse
from culprit_mcp.operations.summary import summarise
from culprit_mcp.operations.workbench import Workbench, open_workbench
from culprit_mcp.operations.workspace import Control, Workspace
from culprit_mcp.request import ADDRESS_OPTIONS
from culprit_mcp.results import Progress, Question, SearchResult
from culprit_mcp.running.clearance import NotAgreed, require_clearance
from culprit_mcp.running.crowding import Crowded, CrowdingWatch
from culprit_mcp.running.driver import Account, Driver, Runner
from culprit_mcp.running.ledger import SearchPlan
from culprit_mcp.running.stops import Budget, Mismatch, NeedsAnswer, Stop
from culprit_mcp.search.command_judge import CommandJudge
from culprit_mcp.search.engine import Search
from culprit_mcp.search.evidence import Evidence, Job, Outcome, Run
from culprit_mcp.search.judge import Judge, Policy
from culprit_mcp.search.task_judge import TaskJudge
from culprit_mcp.search.view import Logbook
from culprit_mcp.text import counted, hidden_in, one_line
from shadow.errors import UserError
from shadow.known_secrets import hidden

# For each task, before a search that nobody limited stops and says what is left.
DEFAULT_MAX_RUNS = 400
_ANSWERS: dict[str, Outcome] = {"good": "pass", "bad": "fail", "skip": "skip"}


def bisect(workspace: Workspace, options: dict[str, Any], control: Control) -> SearchResult:
    return run_search(workspace, plan_search(workspace, options), control)


def resume(workspace: Workspace, search: str | None, options: dict[str, Any], control: Control) -> SearchResult:
    """Budgets of runs and time lapse unless they are given again. One in dollars is granted once more."""
    plan = workspace.ledger.plan(search)
    for option in ADDRESS_OPTIONS:
        if options.get(option) not in (None, getattr(plan.request, option)):
            flag = f"--{option.replace('_', '-')}"
            raise UserError(f"Search {plan.id} was not made with that {flag}; give its own, or bisect again.")
    note_given_addresses(workspace, plan, options)
    if (result := workspace.ledger.result(plan.id)) and not result.resumable:
        return result
    plan.request = plan.request.model_copy(update={"max_runs": None, "time_budget": None}).updated(options)
    return run_search(workspace, plan, control)


def run_search(workspace: Workspace, plan: SearchPlan, control: Control) -> SearchResult:
    ledger = workspace.ledger
    learn_project_secrets(workspace.store, plan.folder)
    try:
        require_clearance(plan, ledger.folder)
    except NotAgreed:
        ledger.save_plan(plan)  # The user agrees by resuming it.
        raise
    announce(disclosed := settings_notes(plan, workspace.root), control)
    with ledger.running(plan.id), open_workbench(workspace, plan) as workbench:
        notes = []
        if plan.scope not in (None, workbench.scope):
            notes.append("The environment has changed since this search stopped, so its earlier runs were not used.")
        if not plan.widens:
            workbench.require_changed_file()
        plan.scope = workbench.scope
        ledger.save_plan(plan)
        ledger.save_result(plan.id, None)
        if plan.commits:
            ledger.note(plan.id, "untracked", workbench.untracked)
        # The posterior's library loads while git makes the first checkout.
        threading.Thread(target=importlib.import_module, args=("scipy.special",)).start()
        result = anyio.run(_Searcher(workbench, control).search)
        result.notes = [*disclosed, *result.notes, *notes]
        result = hidden_in(result)
        ledger.save_result(plan.id, result)
        ledger.keep_latest()
        return result


class _Searcher:
    attempt: Attempt  # The latest.

    def __init__(self, workbench: Workbench, control: Control) -> None:
        self.workbench, self.control, self.plan = workbench, control, workbench.plan
        self.ledger = workbench.workspace.ledger
        request, (runs, cost) = self.plan.request, self.ledger.spent(self.plan.id, "search")
        default = runs + DEFAULT_MAX_RUNS * len(workbench.check.tasks) * request.runs
        self.budget = Budget(
            int(_allowance(request.max_runs, runs) or default),
            request.time_budget,
            _allowance(request.budget_usd, cost),
            control.cancelled,
        )
        self.reuse = Reuse(workbench)
        self._said: set[str] = set()

    async def search(self) -> SearchResult:
        async with self.workbench.runner() as runner:
            opening = Opening(self.workbench, lambda: self._new_attempt(runner))
            while True:
                try:
                    if await self._answer_holds(opening, runner):
                        break
                except Crowded:
                    self.ledger.note(self.plan.id, "crowded", True)
                except Stop as stop:
                    self.attempt.stop = stop
                    # Whoever resumes after a mismatch has read why it stopped.
                    self.plan.is_held &= not isinstance(stop, Mismatch)
                    break
        self.ledger.save_plan(self.plan)
        return summarise(self.workbench, self.attempt, time.monotonic() - self.budget.started)

    async def _answer_holds(self, opening: Opening, runner: Runner) -> bool:
        """One attempt, to its end. If its answer does not hold, the plan or the reuse has changed for the next."""
        if not self.plan.is_opened:
            await opening.settle()
        self.workbench.require_changed_file()
        attempt = self._new_attempt(runner)
        self._confirm_cost(attempt)
        await attempt.driver.follow(attempt.search.run())
        if not await self.reuse.holds(attempt):
            return False
        return not (self.plan.readings and await opening.revise(attempt))

    def _new_attempt(self, runner: Runner) -> Attempt:
        """A fresh engine. Replaying it against the ledger brings it to where the last one stopped."""
        workbench, request = self.workbench, self.plan.request
        workers = 1 if self.ledger.notes(self.plan.id, "crowded") else workbench.workers

        async def run_or_ask(job: Job, repeat: int) -> Run:
            return self._ask(attempt, job.tree) if job.is_a_question else await runner(job, repeat)

        self.plan.scope = workbench.scope
        self.ledger.save_plan(self.plan)
        stored = self.reuse.stored_runs()
        driver = Driver(
            run_or_ask, Account(self.ledger, self.plan.id, "search", workbench.scope), self.budget, stored, workers
        )
        policy = Policy(request.confidence, request.runs, request.deterministic, workers)
        judge = _judge(workbench.check, driver.evidence, policy, workbench.old, workbench.today)
        logbook = Logbook(stored={run.job.tree for run in stored if not run.own})
        logbook.names |= {workbench.old: (0, ()), workbench.today: (workbench.space.graph.today, ())}
        attempt = self.attempt = Attempt(Search(workbench.space, judge, logbook), driver)
        judge.say = lambda tree, text: self._say(attempt, tree, text)
        driver.on_change = lambda: self._report(attempt)
        driver.after_batch = CrowdingWatch(driver) if workers > 1 else None
        return attempt

    def _confirm_cost(self, attempt: Attempt) -> None:
        workbench, request = self.workbench, self.plan.request
        changes = len({workbench.space.identity(node) for node in range(workbench.space.graph.size)}) - 1
        if (calls := workbench.check.estimated_calls(changes)) is None:
            return
        text = f"This search will make up to about {calls} provider calls, counting both ends and repeats."
        self._say(attempt, None, text)
        if request.yes or calls <= request.max_calls_without_confirmation:
            return
        question = Question(kind="cost", text=text, estimated_calls=calls)
        if (self.control.ask(question) or "").lower() not in ("y", "yes"):
            raise NeedsAnswer(question)
        request.yes = True
        self.ledger.save_plan(self.plan)

    def _ask(self, attempt: Attempt, tree: str) -> Run:
        judge, evidence = attempt.search.judge, attempt.driver.evidence
        assert isinstance(judge, TaskJudge)
        lines = [f"Only the judge model tells the ends apart. Is {attempt.name(self.workbench, tree)} good or bad?"]
        for task in judge.telling:
            here, good, bad = (evidence.of(place, task)[:1] for place in (tree, judge.old, judge.today))
            scores = [f"{runs[0].metrics.get('score', 0):.2f}" if runs else "none" for runs in (here, good, bad)]
            answer = one_line(here[0].output, 400) if here else ""
            lines.append(f"  {task}: score {scores[0]} (good end {scores[1]}, bad end {scores[2]}), answer: {answer}")
        question = Question(kind="verdict", text="\n".join(lines))
        if (answer := (self.control.ask(question) or "").lower()) not in _ANSWERS:
            raise NeedsAnswer(question)
        return Run(_ANSWERS[answer])

    def _say(self, attempt: Attempt, tree: str | None, text: str) -> None:
        line = hidden(f"{attempt.name(self.workbench, tree)}: {text}" if tree else text)
        self.ledger.note(self.plan.id, "decision", line)
        if line not in self._said:
            self._said.add(line)
            self._report(attempt, line)

    def _report(self, attempt: Attempt, step: str | None = None) -> None:
        history, posterior = self.workbench.history, attempt.search.logbook.posterior
        last = len(history.nodes) - 1
        left = (posterior and posterior.likeliest(0.9)) or [min(1, last), last]
        steps = math.ceil(math.log2(len(left) if posterior else max(last, 1)))
        span = history.label(left[0]) + (f" to {history.label(left[-1])}" if left[-1] != left[0] else "")
        elapsed, runs = time.monotonic() - self.budget.started, attempt.driver.runs
        state = f"about {counted(steps, 'step')} left" if steps else "confirming"
        message = f"{state} · {span} · {counted(runs, 'run')} · {elapsed:.0f} s"
        self.control.on_progress(
            Progress(message=message, steps_left=steps, range=span, elapsed=elapsed, runs=runs, step=step)
        )


def _judge(check: Check, evidence: Evidence, policy: Policy, old: str, today: str) -> Judge:
    if check.request.kind == "command":
        return CommandJudge(evidence, policy, old, today)
    return TaskJudge(evidence, policy, old, today, check.tasks, check.request.k, check.request.staged)


def _allowance(limit: float | None, spent: float) -> float | None:
    """A limit counts the whole search. One that is used up already can only mean that much more."""
    return limit if limit is None or limit > spent else spent + limit
