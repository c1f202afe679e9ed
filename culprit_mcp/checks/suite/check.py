"""A suite of tasks as a check. Each is run by the user's own command."""

import os
import re
import tempfile
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from culprit_mcp.checks.causes.causes import Causes
from culprit_mcp.checks.causes.explaining import explain
from culprit_mcp.checks.check import last_state
from culprit_mcp.checks.number.reading import with_its_number
from culprit_mcp.checks.suite.layouts import HELDOUT_FOLDER, Task, may_be_a_task, tasks_in_a_folder, tasks_in_lines
from culprit_mcp.checks.suite.placeholders import filled
from culprit_mcp.checks.suite.task_result import read_task
from culprit_mcp.checks.tasks.check import TaskCheck
from culprit_mcp.checks.tasks.summary import TaskSummary
from culprit_mcp.documents.files import JSON_LINES
from culprit_mcp.histories.command_paths import named_paths
from culprit_mcp.histories.commits import Repository
from culprit_mcp.histories.edits import find_edit
from culprit_mcp.histories.history import History
from culprit_mcp.histories.ranges import open_history
from culprit_mcp.histories.shape import Shape
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.other_tools import culprit_cli, env_file
from culprit_mcp.results import SearchResult
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.search.evidence import Job, Run
from culprit_mcp.search.judges.tasks import TaskJudge
from culprit_mcp.text import listed
from culprit_mcp.trees.objects import Entry, is_within
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError

MAX_TASKS = 5000
_OUTSIDE_SUITE = ".culprit-suite"  # Where in each state a suite from outside the project is put.
_LINES = ".culprit-tasks"  # And where the lines of a suite that is one file are put, each as a file.
_MAX_BYTES_OF_LINES = 50 << 20
_EDIT_PREFIX = "edit:"
_OF_THE_COPY = re.compile(r"(?:PYTHON|NODE_)?PATH|HOME|TMPDIR|VIRTUAL_ENV|CULPRIT_\w+")


class SuiteCheck(TaskCheck):
    """The files of one folder, which every state gets as they are at the bad end or at --suite-ref."""

    command_options: ClassVar = {"task_command": "for each task"}

    def __init__(self, workspace: Workspace, repository: Repository, plan: SearchPlan) -> None:
        super().__init__(workspace, repository, plan)
        assert plan.request.suite and plan.request.task_command
        self._suite = plan.request.suite
        self._command = plan.request.task_command
        self._is_one_file = self._suite.lower().endswith(JSON_LINES)
        self._place = _OUTSIDE_SUITE if os.path.isabs(self._suite) else self._suite
        history = open_history(workspace.store, repository, plan)
        self._files = self._read_files(history)
        self._folder = _LINES if self._is_one_file else self._place
        self._tasks = self._by_id(self._split_into_files() if self._is_one_file else self._tasks_in_the_folder())
        self.heldout = [task.id for task in self._tasks.values() if task.is_heldout]
        self.tasks = [task.id for task in self._tasks.values() if not task.is_heldout]
        if not self.tasks:
            each = "line" if self._is_one_file else "file or folder"
            raise UserError(f"{self._suite} has no tasks, or only held-out ones; put one {each} in it for each task.")
        if not any(sign in self._command for sign in ("{task}", "{id}", "CULPRIT_TASK")):
            raise UserError("--task-command does not say which task to run; put {task} in it.")
        named = tuple(named_paths(self._command, plan.folder, workspace.root))
        shape = Shape(
            named, pinned_roots=frozenset([self._place, self._folder]), pinned=self._files, file=self.request.file
        )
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
        places = {self._path_of(task) for task in self.heldout}
        if self._is_one_file and places:
            places.add(self._place)
        return [path for path in self._files if is_within(path, places)]

    async def run(self, job: Job, repeat: int) -> Run:
        variables = {
            "CULPRIT_TASK": os.path.relpath(self._path_of(job.task), self.plan.folder),
            "CULPRIT_TASK_ID": job.task,
            "CULPRIT_SEED": str(repeat),
        }
        if self.request.model:
            variables["CULPRIT_MODEL"] = self.request.model
        if self.request.conventions == culprit_cli.CONVENTIONS:
            variables |= {"TASK_ID": job.task, "REPETITION": str(repeat), "CULPRIT_RUN_ID": self.plan.id}
            variables = self._env_file | variables | {"COMMIT_SHA": self.states.commit_of(job.tree)}
        order = self.copies.order(job.tree, filled(self._command))
        order = replace(order, tree=self._tree_for(job), variables=variables, apart=True)
        execution = await self.copies.execute(order)
        return with_its_number(read_task(execution, order.timeout), execution, self.request.measure)

    def summary(self, attempt: Attempt[TaskJudge]) -> TaskSummary:
        places = {self._path_of(task) for task in self._tasks}
        others = [path for path in self._files if path != self._place and not is_within(path, places)]
        return _SuiteSummary(
            attempt, Causes(self), [path for path in others if may_be_a_task(path.removeprefix(self._place))]
        )

    @cached_property
    def _env_file(self) -> dict[str, str]:
        """A cluster gets none of it. The variables that say where programs and files are stay the copy's own."""
        if self.request.scheduler:
            return {}
        variables = env_file.variables(self.workspace.root)
        return {name: value for name, value in variables.items() if not _OF_THE_COPY.fullmatch(name)}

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
        if not files or (self._place in files) != self._is_one_file:
            at = f" at {reference}" if reference else ""
            raise UserError(f"{self._suite} is no folder of tasks or .jsonl file{at}; check the path given as --suite.")
        if len(files) > MAX_TASKS:
            raise UserError(
                f"{self._suite} has more than {MAX_TASKS:,} files; point --suite at the folder of the tasks alone."
            )
        return dict(files)

    def _tasks_in_the_folder(self) -> list[Task]:
        names = [path.removeprefix(f"{self._place}/") for path in self._files]
        top_level_only = self.request.conventions == culprit_cli.CONVENTIONS
        return tasks_in_a_folder(names, self._command, top_level_only=top_level_only)

    def _split_into_files(self) -> list[Task]:
        objects = self.repository.objects
        content = objects.read(self._files[self._place].oid)
        if len(content) > _MAX_BYTES_OF_LINES:
            raise UserError(f"{self._suite} is larger than {_MAX_BYTES_OF_LINES >> 20} MB; search with a part of it.")
        lines = tasks_in_lines(content, self._suite, MAX_TASKS)
        with tempfile.TemporaryDirectory(dir=objects.folder) as folder:
            Path(folder, _LINES).mkdir()
            for task, line in lines.items():
                Path(folder, _LINES, task.path).write_text(f"{line}\n", encoding="utf-8")
            self._files |= objects.from_disk(folder, [f"{_LINES}/{task.path}" for task in lines])
        return list(lines)

    def _by_id(self, tasks: list[Task]) -> dict[str, Task]:
        by_id: dict[str, Task] = {}
        for task in tasks:
            if (other := by_id.setdefault(task.id, task)) != task:
                both = f"{self._place}/{other.path} and {self._place}/{task.path}"
                raise UserError(f"{both} would both be task {task.id!r}; rename one of them.")
        return by_id

    def _path_of(self, task: str) -> str:
        return f"{self._folder}/{self._tasks[task].path}"

    def _tree_for(self, job: Job) -> str:
        """A command that is given only the id looks for a held-out task where the others are, so it is put there."""
        is_given_the_path = re.search(r"CULPRIT_TASK\b", filled(self._command))
        if job.task not in self.heldout or is_given_the_path or self._is_one_file:
            return job.tree
        moved = {self._beside_the_others(path): self._files[path] for path in self.heldout_files}
        return self.states.objects.overlay(job.tree, moved)

    def _beside_the_others(self, path: str) -> str:
        parts = path.removeprefix(f"{self._place}/").split("/")
        return "/".join([self._place, *(part for part in parts if part != HELDOUT_FOLDER)])


class _SuiteSummary(TaskSummary):
    """A suite runs in a copy, which may be why it fails."""

    def __init__(self, attempt: Attempt[TaskJudge], causes: Causes, fixtures: list[str]) -> None:
        super().__init__(attempt)
        self._causes = causes
        self._fixtures = fixtures

    def notes(self, result: SearchResult) -> list[str]:
        notes = super().notes(result)
        if self._fixtures:
            notes.append(f"These were taken for fixtures, and not run as tasks: {listed(self._fixtures, 4)}.")
        return notes

    def explain(self, result: SearchResult) -> None:
        explain(result, self._attempt, self._causes)
