"""A prompt file's eval set as a check. Each case is a task."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from culprit_mcp.checks.prompt.eval_set import load_cases
from culprit_mcp.checks.prompt.grading import answer_and_grade
from culprit_mcp.checks.prompt.kept_calls import KeptCalls
from culprit_mcp.checks.prompt.providers import Provider
from culprit_mcp.checks.tasks.check import TaskCheck
from culprit_mcp.histories.commits import Repository
from culprit_mcp.histories.ranges import open_history
from culprit_mcp.histories.shape import Shape
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.ledger.records import HAS_DEFAULT_TOKEN_LIMIT
from culprit_mcp.search.evidence import Job, Run
from culprit_mcp.search.judges.tasks import planned_repetitions
from culprit_mcp.search.tuning import RETEST_RUNS, TELLING_TASKS
from culprit_mcp.text import verbatim
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError

_PROOF_RUNS = 2
_LAST_RERUNS = 4  # Usually, of the culprit and the good end together.
_FROZEN_AS = "eval-set"


class PromptCheck(TaskCheck):
    """Sends each version of one file to a model, as the system prompt of every case. It runs no command."""

    def __init__(self, workspace: Workspace, repository: Repository, plan: SearchPlan) -> None:
        super().__init__(workspace, repository, plan)
        request = self.request
        assert request.eval_set and request.file and request.model
        self._file = request.file
        self._model = request.model
        self._prompts: dict[str, str | None] = {}  # By tree.
        history = open_history(workspace.store, repository, plan)
        entry = self._disk.frozen(request.eval_set, _FROZEN_AS).get(_FROZEN_AS)
        if not entry:
            raise UserError(f"{request.eval_set} is not a file; check the path given as --eval-set.")
        self._cases = {case.id: case for case in load_cases(repository.objects.read(entry.oid), request.eval_set)}
        self.tasks = [case.id for case in self._cases.values() if not case.heldout]
        self.heldout = [case.id for case in self._cases.values() if case.heldout]
        if not self.tasks:
            raise UserError(f"Every case of {request.eval_set} is held out; leave some to search with.")
        # A stored request no longer tells a default from a setting, so the first record holds.
        self.records.add(HAS_DEFAULT_TOKEN_LIMIT, "max_tokens" not in request.model_fields_set)
        may_raise_limit = self.records.read(HAS_DEFAULT_TOKEN_LIMIT)[0]
        self._provider = Provider(request, workspace.environment, may_raise_limit=may_raise_limit)
        self._follow(history, Shape(file=self._file, file_alone=True), commands=[])

    @classmethod
    def disclosures(cls, plan: SearchPlan) -> list[str]:
        request = plan.request
        clauses = []
        choices = [
            f"{option} {verbatim(getattr(request, option))}"
            for option in ("provider", "model", "judge_model")
            if getattr(request, option) and plan.may_be_from_settings(option)
        ]
        if choices:
            clauses.append(f"chooses {', '.join(choices)}")
        if request.yes and plan.may_be_from_settings("yes"):
            clauses.append("allows any number of provider calls without asking")
        elif plan.from_settings and "max_calls_without_confirmation" in plan.from_settings:
            clauses.append(f"allows {request.max_calls_without_confirmation} provider calls without asking")
        return clauses

    @property
    def description(self) -> str:
        return f"{self.request.eval_set} on {self._file} with {self._model}"

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await self._provider.close()

    async def run(self, job: Job, repeat: int) -> Run:
        prompt = self._prompt_in(job.tree)
        if prompt is None:
            return Run("skip", unrunnable=True, output=f"{self._file} does not exist in this state.")
        case = self._cases[job.task]
        calls = KeptCalls(self._provider, self.records, job, repeat, keeps=case.calls > 1)
        run = await answer_and_grade(calls, case, prompt, self._model, self.request.judge_model or self._model)
        calls.finish()
        return run

    def estimated_calls(self) -> int:
        """Both ends, the steps between them, the proof and the last reruns, with their repeats."""
        request, space = self.request, self.states.space
        calls = sorted((self._cases[task].calls for task in self.tasks), reverse=True)
        k = 1 if request.deterministic else planned_repetitions(len(calls), max(request.k, request.runs))
        changes = len({space.identity(node) for node in range(space.graph.size)}) - 1
        runs_after_the_ends = math.ceil(math.log2(max(changes, 1))) * k + _PROOF_RUNS + _LAST_RERUNS
        if_all_flip = 2 * k * sum(calls) + runs_after_the_ends * sum(calls[:TELLING_TASKS])
        if len(calls) == 1:
            return if_all_flip
        # One flipped case is lost in the totals, so it is retested at both ends.
        runs_of_that_case = 2 * (k + max(k, RETEST_RUNS)) + runs_after_the_ends + k
        if_one_flips = 2 * sum(calls) + runs_of_that_case * calls[0]
        return max(if_all_flip, if_one_flips)

    def _identity(self) -> list[object]:
        request = self.request
        cases = [case.model_dump() for case in self._cases.values()]
        provider = [self._provider.name, self._provider.base_url, request.model, request.judge_model]
        return ["prompt", cases, provider, request.temperature, request.max_tokens]

    def _machine(self) -> None:
        return None

    def _prompt_in(self, tree: str) -> str | None:
        if tree not in self._prompts:
            self._prompts[tree] = self._read_prompt(tree)
        return self._prompts[tree]

    def _read_prompt(self, tree: str) -> str | None:
        objects = self.states.objects
        entry = objects.entries(tree).get(self._file)
        if not entry:
            return None
        try:
            return objects.read(entry.oid).decode("utf-8-sig").replace("\r\n", "\n")
        except UnicodeDecodeError:
            raise UserError(f"A version of {self._file} is not UTF-8 text; search a range in which it is.") from None
