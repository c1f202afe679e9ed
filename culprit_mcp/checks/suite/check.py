"""A folder of tasks as a check. Each task is a file, run by the user's own command."""

import os
import re
from dataclasses import replace
from pathlib import PurePosixPath
from typing import ClassVar

from culprit_mcp.checks.causes.causes import Causes
from culprit_mcp.checks.causes.explaining import explain
from culprit_mcp.checks.check import last_state
from culprit_mcp.checks.number.reading import with_its_number
from culprit_mcp.checks.suite.placeholders import filled
from culprit_mcp.checks.suite.task_result import read_task
from culprit_mcp.checks.tasks.check import TaskCheck
from culprit_mcp.checks.tasks.summary import TaskSummary
from culprit_mcp.histories.command_paths import named_paths
from culprit_mcp.histories.commits import Repository
from culprit_mcp.histories.edits import find_edit
from culprit_mcp.histories.history import History
from culprit_mcp.histories.ranges import open_history
from culprit_mcp.histories.shape import Shape
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.results import SearchResult
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.search.evidence import RESERVED_PREFIX, Job, Run
from culprit_mcp.search.judges.tasks import TaskJudge
from culprit_mcp.trees.objects import Entry
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError

MAX_TASKS = 5000
_OUTSIDE_SUITE = ".culprit-suite"  # Where in each state a suite from outside the project is put.
_HELDOUT_FOLDER = "heldout"
_EDIT_PREFIX = "edit:"
_NOT_A_TASK = re.compile(r"(?i)(?:^|/)(?:[._]|readme(?:\.|$)|thumbs\.db$|desktop\.ini$)|(?:~|\.pyc|\.bak)$")


class SuiteCheck(TaskCheck):
    """The files of one folder, which every state gets as they are at the bad end or at --suite-ref."""

    command_options: ClassVar = {"task_command": "for each task"}

    def __init__(self, workspace: Workspace, repository: Repository, plan: SearchPlan) -> None:
        super().__init__(workspace, repository, plan)
        assert plan.request.suite and plan.request.task_command
        self._suite = plan.request.suite
        self._command = plan.request.task_command
        self._place = _OUTSIDE_SUITE if os.path.isabs(self._suite) else self._suite
        history = open_history(workspace.store, repository, plan)
        self._files = self._read_files(history)
        self._paths = self._paths_by_task()
        self.heldout = [task for task, path in self._paths.items() if _HELDOUT_FOLDER in self._parts(path)]
        self.tasks = [task for task in self._paths if task not in self.heldout]
        if not self.tasks:
            raise UserError(f"{self._suite} has no task files outside heldout/; put one file in it for each task.")
        if not any(sign in self._command for sign in ("{task}", "{id}", "CULPRIT_TASK")):
            raise UserError("--task-command does not say which task to run; put {task} in it.")
        named = tuple(named_paths(self._command, plan.folder, workspace.root))
        shape = Shape(named, pinned_roots=frozenset([self._place]), pinned=self._files, file=self.request.file)
        self._follow(history, shape, self._with_set_up(self._command))

    @classmethod
    def complete_plan(cls, plan: SearchPlan, workspace: Workspace, repository: Repository, *, has_folder: bool) -> None:
        reference = plan.request.suite_ref
        if not reference:
            return
        number = reference.removeprefix(_EDIT_PREFIX)
        if reference.startswith(_EDIT_PREFIX) and number.isdecimal():
            plan.suite_tree = find_edit(workspace.store.timeline, int(number)).tree
        else:
            plan.suite_tree = repository.resolve(reference)

    @property
    def description(self) -> str:
        return f"{self._command} (tasks in {self._suite})"

    @property
    def heldout_files(self) -> list[str]:
        return [self._paths[task] for task in self.heldout]

    async def run(self, job: Job, repeat: int) -> Run:
        variables = {
            "CULPRIT_TASK": os.path.relpath(self._paths[job.task], self.plan.folder),
            "CULPRIT_TASK_ID": job.task,
            "CULPRIT_SEED": str(repeat),
        }
        if self.request.model:
            variables["CULPRIT_MODEL"] = self.request.model
        order = self.copies.order(job.tree, filled(self._command))
        order = replace(order, tree=self._tree_for(job), variables=variables, apart=True)
        execution = await self.copies.execute(order)
        return with_its_number(read_task(execution, order.timeout), execution, self.request.measure)

    def summary(self, attempt: Attempt[TaskJudge]) -> TaskSummary:
        return _SuiteSummary(attempt, Causes(self))

    def _identity(self) -> list[object]:
        request = self.request
        return ["suite", self._command, request.setup, request.timeout, request.model, request.base_url]

    def _read_files(self, history: History) -> dict[str, Entry]:
        objects, reference, tree = self.repository.objects, self.request.suite_ref, self.plan.suite_tree
        if not (reference and tree):
            files = objects.entries(last_state(history), [self._place]) or self._disk.frozen(self._suite, self._place)
        elif reference.startswith(_EDIT_PREFIX):
            files = objects.entries(tree, [self._place])
        else:
            files = objects.entries(self.repository.checkout.tree_of(tree), [self._place])
        if not files or self._place in files:
            at = f" at {reference}" if reference else ""
            raise UserError(f"{self._suite} is not a folder of tasks{at}; check the path given as --suite.")
        if len(files) > MAX_TASKS:
            raise UserError(
                f"{self._suite} has more than {MAX_TASKS:,} files; point --suite at the folder of the tasks alone."
            )
        return dict(files)

    def _paths_by_task(self) -> dict[str, str]:
        paths: dict[str, str] = {}
        for path in sorted(self._files):
            if _NOT_A_TASK.search(path.removeprefix(self._place)):
                continue
            task = PurePosixPath(path).stem.lstrip(RESERVED_PREFIX)
            if task in paths:
                raise UserError(f"{paths[task]} and {path} would both be task {task!r}; rename one of them.")
            paths[task] = path
        return paths

    def _tree_for(self, job: Job) -> str:
        """A command that is given only the id looks for a held-out task where the others are, so it is put there."""
        is_given_the_path = re.search(r"CULPRIT_TASK\b", filled(self._command))
        if job.task not in self.heldout or is_given_the_path:
            return job.tree
        moved = {self._beside_the_others(path): self._files[path] for path in self.heldout_files}
        return self.states.objects.overlay(job.tree, moved)

    def _beside_the_others(self, path: str) -> str:
        return "/".join([self._place, *(part for part in self._parts(path) if part != _HELDOUT_FOLDER)])

    def _parts(self, path: str) -> list[str]:
        """Of a path within the suite."""
        return path.removeprefix(f"{self._place}/").split("/")


class _SuiteSummary(TaskSummary):
    """A suite runs in a copy, which may be why it fails."""

    def __init__(self, attempt: Attempt[TaskJudge], causes: Causes) -> None:
        super().__init__(attempt)
        self._causes = causes

    def explain(self, result: SearchResult) -> None:
        explain(result, self._attempt, self._causes)
