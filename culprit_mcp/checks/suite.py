"""A folder of tasks as a check. Each task is a file, run by the user's own command."""

import os
import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from culprit_mcp.checks.check import Bench, Check
from culprit_mcp.checks.task_result import read_task
from culprit_mcp.histories.space import Shape
from culprit_mcp.histories.testfiles import named_paths
from culprit_mcp.request import Request
from culprit_mcp.running.worker import Order
from culprit_mcp.search.evidence import Job, Run
from culprit_mcp.trees.objects import Entry
from shadow.errors import UserError

MAX_TASKS = 5000
OUTSIDE_SUITE = ".culprit-suite"  # Where in each state a suite from outside the project is put.
_NOT_A_TASK = re.compile(r"(?i)(?:^|/)(?:[._]|readme(?:\.|$)|thumbs\.db$|desktop\.ini$)|(?:~|\.pyc|\.bak)$")


class SuiteCheck(Check):
    def __init__(self, request: Request, root: str, folder: str, place: str, files: Mapping[str, Entry]) -> None:
        """`files` is the suite, pinned at `place` in every state."""
        super().__init__(request)
        self.command, self.folder = request.task_command or "", folder
        self.paths = _tasks(request.suite or "", place, files)
        self.heldout = [task for task, path in self.paths.items() if "heldout" in path.removeprefix(place).split("/")]
        self.tasks = [task for task in self.paths if task not in self.heldout]
        if not self.tasks:
            raise UserError(f"{request.suite} has no task files outside heldout/; put one file in it for each task.")
        if "{task}" not in self.command and "{id}" not in self.command and "CULPRIT_TASK" not in self.command:
            raise UserError("--task-command does not say which task to run; put {task} in it.")
        named = tuple(named_paths(self.command, folder, root))
        self.shape = Shape(named=named, pinned_roots=frozenset([place]), pinned=dict(files), file=request.file)
        self._uncovered = {
            _beside_the_others(place, self.paths[task]): files[self.paths[task]] for task in self.heldout
        }

    @property
    def description(self) -> str:
        return f"{self.command} (tasks in {self.request.suite})"

    @property
    def identity(self) -> list[object]:
        return [
            "suite",
            self.command,
            self.request.setup,
            self.request.timeout,
            self.request.model,
            self.request.base_url,
        ]

    @property
    def commands(self) -> list[str]:
        return [self.command, self.request.setup or ""]

    async def run(self, bench: Bench, job: Job, repeat: int) -> Run:
        request = self.request
        variables = {
            "CULPRIT_TASK": os.path.relpath(self.paths[job.task], self.folder),
            "CULPRIT_TASK_ID": job.task,
            "CULPRIT_SEED": str(repeat),
        }
        variables |= {"CULPRIT_MODEL": request.model} if request.model else {}
        commit, watched = bench.commit_of(job.tree), bench.watched(job.tree)
        order = Order(
            self._tree_for(bench, job),
            commit,
            filled(self.command),
            bench.folder,
            request.timeout,
            request.setup,
            variables,
            watched,
            apart=True,
        )
        return read_task(await bench.workers.execute(order), request.timeout)

    def _tree_for(self, bench: Bench, job: Job) -> str:
        """A command that is given only the id looks for a held-out task where the others are, so it is put there."""
        if job.task not in self.heldout or re.search(r"CULPRIT_TASK\b", filled(self.command)):
            return job.tree
        return bench.objects.overlay(job.tree, dict(self._uncovered))


def _beside_the_others(place: str, path: str) -> str:
    return place + "/".join(part for part in path.removeprefix(place).split("/") if part != "heldout")


def filled(command: str) -> str:
    """Placeholders become variables, quoted to suit their place, so that no file name is read as shell code."""
    quote = ""

    def fill(match: re.Match[str]) -> str:
        nonlocal quote
        if match[0] in ("'", '"'):
            quote = "" if quote == match[0] else quote or match[0]
        if not match["name"]:
            return match[0]
        # In `tasks/{task}.json` the rest of the path is there already.
        in_a_path = command[: match.start()].endswith("/") or re.match(r"\.\w", command[match.end() :])
        name = {"task": "TASK_ID" if in_a_path else "TASK", "id": "TASK_ID", "seed": "SEED"}[match["name"]]
        return {"": '"${%s}"', '"': "${%s}", "'": "'\"${%s}\"'"}[quote] % f"CULPRIT_{name}"

    return re.sub(r"""\\.|["']|(?<!\$)\{(?P<name>task|id|seed)\}""", fill, command)


def _tasks(suite: str, place: str, files: Mapping[str, Entry]) -> dict[str, str]:
    if len(files) > MAX_TASKS:
        raise UserError(f"{suite} has more than {MAX_TASKS:,} files; point --suite at the folder of the tasks alone.")
    paths: dict[str, str] = {}
    for path in sorted(files):
        if not _NOT_A_TASK.search(path.removeprefix(place)):
            task = PurePosixPath(path).stem.lstrip("?")
            if paths.setdefault(task, path) != path:
                raise UserError(f"{paths[task]} and {path} would both be task {task!r}; rename one of them.")
    return paths
