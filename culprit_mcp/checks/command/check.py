"""A shell command as a check: it passes when it exits with 0."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

from culprit_mcp.checks.causes.causes import Causes
from culprit_mcp.checks.check import Check
from culprit_mcp.checks.command.narrowing.choosing import awaits_the_whole
from culprit_mcp.checks.command.narrowing.doubts import Doubts
from culprit_mcp.checks.command.narrowing.rewriting import NarrowedCommand, narrow
from culprit_mcp.checks.command.opening import Opening
from culprit_mcp.checks.command.overdue import time_limit, untestable_if_overdue
from culprit_mcp.checks.command.planning import complete_plan
from culprit_mcp.checks.command.repair_rule import CommandRepairRule, runs_against_luck
from culprit_mcp.checks.command.reuse import CommandReuse
from culprit_mcp.checks.command.seen import AgentsRuns
from culprit_mcp.checks.command.summary import CommandSummary
from culprit_mcp.checks.command.trace_quota import TraceQuota
from culprit_mcp.checks.failures import interpret
from culprit_mcp.checks.metrics import last_line_report, metrics_in
from culprit_mcp.checks.number.reading import with_its_number
from culprit_mcp.checks.runners import read_tests
from culprit_mcp.checks.runners.files import Files
from culprit_mcp.checks.runners.registry import INVOCATION
from culprit_mcp.checks.runners.runner import no_tests
from culprit_mcp.histories.command_paths import named_paths
from culprit_mcp.histories.commits import Repository
from culprit_mcp.histories.ranges import Start, open_history, start_of
from culprit_mcp.histories.shape import Shape
from culprit_mcp.ledger.ledger import Purpose, StoredRun
from culprit_mcp.ledger.plans import SearchPlan, Selection
from culprit_mcp.results import SearchResult
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.running.driver import Driver
from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Batch, Evidence, Job, Run
from culprit_mcp.search.judges.command import CommandJudge
from culprit_mcp.search.judges.judge import Policy
from culprit_mcp.text import kept_output
from culprit_mcp.workspace.control import Control
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError
from shadow.shell.unwrapping import unwrap
from shadow.shell.verdict import passed_by_output

_KEPT_OF_A_PASS = 1000  # Characters, so that an answer of "it passes" can show why.
# Seconds. A quick check is repeated in case it flakes, but a gate that passes must not cost many runs of a slow one.
_PATIENCE_OF_A_GATE = 20
NewAttempt = Callable[[], Attempt[CommandJudge]]


class CommandCheck(Check[CommandJudge]):
    """A command that an agent or a person typed, run without the filters that would hide its exit code."""

    default_workers = 1  # Tests often share ports and databases.
    command_options: ClassVar = {"command": "as the check"}

    def __init__(self, workspace: Workspace, repository: Repository, plan: SearchPlan) -> None:
        super().__init__(workspace, repository, plan)
        assert plan.request.command
        self.typed = plan.request.command
        self.tasks = [""]
        self._traces = TraceQuota()
        self._narrowed: dict[tuple[str, str, str], NarrowedCommand | None] = {}
        self._is_judged_by_output = bool(plan.readings) and unwrap(self.typed).still_hides
        self.follow_plan()

    @classmethod
    def complete_plan(cls, plan: SearchPlan, workspace: Workspace, repository: Repository, *, has_folder: bool) -> None:
        complete_plan(plan, workspace, has_folder=has_folder)

    def follow_plan(self) -> None:
        """Take the reading of the command, and the range, that the plan has now."""
        plan, store = self.plan, self.workspace.store
        self._command = plan.readings[0] if plan.readings else self.typed
        history = open_history(store, self.repository, plan)
        self.agents_runs = AgentsRuns(store.timeline, plan, self.typed)
        named = tuple(named_paths(self._command, plan.folder, self.workspace.root))
        shape = Shape(named, file=self.request.file)
        if self.request.aim == "failure":
            shape = replace(
                shape,
                seen_passing=self.agents_runs.passing_node(history),
                seen_failing=self.agents_runs.failing_nodes(history),
                has_flaked=self.agents_runs.has_flaked,
            )
        elif self.request.aim == "fix":  # That search sees every failure as a pass.
            shape = replace(shape, seen_passing=self.agents_runs.last_failing_node(history))
        self._follow(history, shape, self._with_set_up(self._command))

    def move_to(self, start: Start) -> bool:
        plan = self.plan
        assert plan.edits
        before = start_of(plan)
        if start == before:
            return True
        plan.edits = (start.snapshot, plan.edits[1])
        plan.base = start.commit
        try:
            self.follow_plan()
        except UserError:  # A shallow clone ends, or merges brought too many commits.
            self.move_to(before)
            return False
        return True

    @property
    def whole(self) -> str:
        """The reading of the typed command that the search goes by."""
        return self._command

    @property
    def narrowed(self) -> NarrowedCommand | None:
        """What is run on today's state in place of the whole command."""
        return self._narrow(self.plan.selection, self.states.today)

    def scope_for(self, selection: Selection | None) -> str:
        return self._scope_of(self._identity_with(selection))

    @property
    def failures_seen_elsewhere(self) -> int:
        """How often today's failure was seen on today's state, besides the runs that the engine gets."""
        narrowing = self.plan.narrowing
        by_the_whole = narrowing.whole_failures if narrowing and narrowing.selections else 0
        return by_the_whole + bool(self.agents_runs.failure_on(self.states))

    @property
    def has_flaked_today(self) -> bool:
        """Whether one command, whole or narrowed, was seen both to pass and to fail on today's state in the opening."""
        return self.plan.narrowing is not None and self.plan.narrowing.has_flaked

    @property
    def description(self) -> str:
        return self.typed

    async def run(self, job: Job, repeat: int) -> Run:
        return await self.run_selection(self.plan.selection, job.tree)

    async def run_for(self, attempt: Attempt[CommandJudge], control: Control, job: Job, repeat: int) -> Run:
        if job.tree == self.states.today:  # A hang there may be the failure.
            return await self.run(job, repeat)
        limit = time_limit(self.request, [stored.run for stored in attempt.driver.used])
        run = await self.run_selection(self.plan.selection, job.tree, limit)
        return untestable_if_overdue(run, limit, self.request)

    async def run_selection(self, selection: Selection | None, tree: str, timeout: float | None = None) -> Run:
        """With None, and on a state whose command cannot be narrowed, the whole command."""
        narrowed = self._narrow(selection, tree)
        if narrowed is None:
            return await self._run(tree, self._command, timeout)
        run = await self._run(tree, narrowed.text, timeout)
        if run.outcome == "pass" and narrowed.lacks_the_tests:
            return replace(run, mistake=no_tests().clause)
        return replace(run, failed_tests={narrowed.id_prefix + test: kind for test, kind in run.failed_tests.items()})

    async def _run(self, tree: str, command: str, timeout: float | None) -> Run:
        order = replace(
            self.copies.order(tree, command), shell=self.plan.shell, timeout=timeout or self.request.timeout
        )
        if not self._is_about_to_be_narrowed():
            order = self._traces.applied_to(order, self.states)
        execution = await self.copies.execute(order)
        ended = execution.exit
        if self._is_judged_by_output and ended.code == 0 and passed_by_output(ended.output) is False:
            execution = replace(execution, exit=replace(ended, code=1))
        run = interpret(execution, order.timeout)
        self._traces.note(order, run)
        if run.outcome == "pass":
            run = replace(run, output=kept_output(ended.output)[-_KEPT_OF_A_PASS:], read=execution.read)
        run = replace(run, metrics=metrics_in(last_line_report(ended.output)))
        return with_its_number(run, execution, self.request.measure)

    def stored_runs(self, scope: str, purpose: Purpose, *, others: bool = False) -> list[StoredRun]:
        return list(filter(_is_read_as_today, super().stored_runs(scope, purpose, others=others)))

    def policy(self) -> Policy:
        policy = replace(super().policy(), trusts_the_old_end=bool(self.plan.commits))
        if self.plan.is_a_gate:
            policy = replace(policy, patience=_PATIENCE_OF_A_GATE)
        if self.has_flaked_today or self.agents_runs.has_flaked:  # Failures without the passes beside them mislead.
            return replace(policy, steady=tuning.STEADY_AFTER_A_FLAKE)
        steady = tuning.STEADY_IN_COMMITS if self.plan.commits else tuning.STEADY_BY_DEFAULT
        return replace(policy, steady=steady, failures_seen=self.failures_seen_elsewhere)

    def judge(self, evidence: Evidence, policy: Policy) -> CommandJudge:
        return CommandJudge(evidence, policy, self.states.old, self.states.today)

    def reuse_rule(self) -> CommandReuse:
        return CommandReuse(self.plan, self.records)

    async def prepare(self, new_attempt: NewAttempt) -> None:
        self._traces.is_open = True
        if not self.plan.is_opened:
            await Opening(self, new_attempt).settle()

    async def revise(self, attempt: Attempt[CommandJudge], new_attempt: NewAttempt) -> bool:
        is_of_format_1 = not self.plan.readings
        return not is_of_format_1 and await Opening(self, new_attempt).revise(attempt)

    def may_revise(self, attempt: Attempt[CommandJudge]) -> bool:
        found = attempt.findings
        edit = attempt.states.history.snapshot(found.culprit) if found.culprit is not None else None
        if found.test_never_passed or (edit and edit.by_git):
            return True
        return self.plan.selection is not None and Doubts(self, attempt).may_overturn_the_culprit()

    def summary(self, attempt: Attempt[CommandJudge]) -> CommandSummary:
        ran = None if self._command == self.typed else self._command
        narrowed = self.narrowed.text if self.narrowed else None
        return CommandSummary(attempt, Causes(self), self.agents_runs, ran, narrowed)

    def repair_rule(self, result: SearchResult, searched: list[StoredRun]) -> CommandRepairRule:
        return CommandRepairRule(self.states, self.request, result, searched, self.typed)

    async def passes_on(self, tree: str, result: SearchResult, driver: Driver) -> bool | None:
        await driver.run(Batch([Job(tree)] * runs_against_luck(result, self.request.confidence)))
        passes, runs = driver.evidence.tally(tree, self.tasks)
        if not runs or any(run.mistake for run in driver.evidence.of(tree)):
            return None
        return passes == runs

    def _narrow(self, selection: Selection | None, tree: str) -> NarrowedCommand | None:
        """Each state has its own, since its tests may lie in other files, and its scripts may differ."""
        if selection is None:
            return None
        key = (tree, self._command, selection.model_dump_json())
        if key not in self._narrowed:
            files = Files(self.states.objects, tree, self.workspace.root, self.plan.folder)
            self._narrowed[key] = narrow(self._command, selection, files)
        return self._narrowed[key]

    def _is_about_to_be_narrowed(self) -> bool:
        """Tracing would then slow down the one run of the whole, and the narrowed command gets a trace of its own."""
        return awaits_the_whole(self.plan) and bool(re.search(rf"\b{INVOCATION}\b", self._command))

    def _identity(self) -> list[object]:
        return self._identity_with(self.plan.selection)

    def _identity_with(self, selection: Selection | None) -> list[object]:
        identity: list[object] = ["command", self._command, self.request.setup, self.request.timeout]
        if self.plan.shell or self._is_judged_by_output:  # Otherwise it must equal that of format 1.
            identity += [self.plan.shell, self._is_judged_by_output]
        if selection:
            identity += [selection.tests, selection.by_name]
        return identity


def _is_read_as_today(stored: StoredRun) -> bool:
    """Format 1 gave some runners' tests shorter ids. Beside new runs, such a failure would look like another."""
    tests = stored.run.failed_tests
    if stored.is_format_1 and tests:
        return read_tests(stored.run.output, []).failed == tests
    return True
