"""A prompt file's eval set as a check. Each case is a task."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import PurePosixPath

from culprit_mcp.checks.prompt.estimate import estimate_calls
from culprit_mcp.checks.prompt.eval_set import EvalSet, load_eval_set
from culprit_mcp.checks.prompt.grading import Grader
from culprit_mcp.checks.prompt.kept_calls import KeptCalls
from culprit_mcp.checks.prompt.named_files import NamedFiles
from culprit_mcp.checks.prompt.options import KEY_VARIABLES, STRUCTURED
from culprit_mcp.checks.prompt.prompt_file import Prompt, UnreadablePrompt, read_prompt
from culprit_mcp.checks.prompt.providers import Providers
from culprit_mcp.checks.prompt.refusals import BadRequest
from culprit_mcp.checks.prompt.summary import PromptSummary
from culprit_mcp.checks.prompt.templates import BrokenTemplate
from culprit_mcp.checks.prompt.wire import Query
from culprit_mcp.checks.tasks.check import TaskCheck
from culprit_mcp.histories.commits import Repository
from culprit_mcp.histories.file_history import earlier_names
from culprit_mcp.histories.ranges import open_history
from culprit_mcp.histories.shape import Shape
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.ledger.records import HAS_DEFAULT_TOKEN_LIMIT, UNPRICED_MODEL
from culprit_mcp.other_tools import env_file
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.running.calls import CallEstimate
from culprit_mcp.search.evidence import Job, Run
from culprit_mcp.search.judges.tasks import TaskJudge
from culprit_mcp.text import listed, verbatim
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError

_FROZEN_AS = "eval-set"
_SOURCE_CODE = ".py .js .mjs .cjs .jsx .ts .tsx .go .rs .java .kt .cs .rb .php .swift .c .cpp .sh .ipynb .toml"


class PromptCheck(TaskCheck):
    """Sends each version of one file to a model, with every case. It runs no command."""

    def __init__(self, workspace: Workspace, repository: Repository, plan: SearchPlan) -> None:
        super().__init__(workspace, repository, plan)
        request = self.request
        assert request.file
        self._file = request.file
        self._prompts: dict[str, Prompt] = {}  # By tree.
        self._eval_set = self._load_eval_set()
        history = open_history(workspace.store, repository, plan)
        renamed_from = earlier_names(repository.objects, history.nodes, self._file)
        self._follow(history, Shape(file=self._file, earlier_names=renamed_from, file_alone=True), commands=[])
        self._ends = self._readable_ends()
        are_chats = any(prompt.is_a_chat for prompt in self._ends)
        cases = self._eval_set.for_prompts([prompt.text for prompt in self._ends], are_chats=are_chats)
        self._cases = {case.id: case for case in cases}
        self.tasks = [case.id for case in cases if not case.heldout]
        self.heldout = [case.id for case in cases if case.heldout]
        if not self.tasks:
            raise UserError(f"Every case of {request.eval_set} is held out; leave some to search with.")
        self._model = request.model or next((prompt.model for prompt in self._ends if prompt.model), "")
        if not self._model:
            raise UserError("--eval-set needs a model to ask; add --model NAME.")
        self._judge_model = request.judge_model or self._model  # The same for every state.
        # A stored request no longer tells a default from a setting, so the first record holds.
        self.records.add(HAS_DEFAULT_TOKEN_LIMIT, "max_tokens" not in request.model_fields_set)
        may_raise_limit = self.records.read(HAS_DEFAULT_TOKEN_LIMIT)[0]
        self._providers = Providers(workspace, plan, self.records, self.meter, may_raise_limit=may_raise_limit)
        self._accesses = [self._providers.access(prompt.model or self._model) for prompt in self._ends]
        if any(case.calls > 1 for case in cases):
            self._accesses.append(self._providers.access(self._judge_model, is_the_judge=True))

    @classmethod
    def complete_plan(cls, plan: SearchPlan, workspace: Workspace, repository: Repository, *, has_folder: bool) -> None:
        plan.keys_in_env_file = sorted(env_file.variables(workspace.root).keys() & KEY_VARIABLES)

    @classmethod
    def disclosures(cls, plan: SearchPlan) -> list[tuple[str, str]]:
        request = plan.request
        clauses = [
            (option, f"chooses {option} {verbatim(getattr(request, option))}")
            for option in ("provider", "model", "judge_provider", "judge_model")
            if getattr(request, option) and plan.may_be_from_settings(option)
        ]
        limit = "max_calls_without_confirmation"
        if request.yes and plan.may_be_from_settings("yes"):
            clauses.append(("yes", "allows any number of provider calls without asking"))
        elif plan.from_settings and limit in plan.from_settings:
            clauses.append((limit, f"allows {request.max_calls_without_confirmation} provider calls without asking"))
        return clauses

    @property
    def description(self) -> str:
        models = dict.fromkeys(prompt.model or self._model for prompt in reversed(self._ends))
        return f"{self.request.eval_set} on {self._file} with {', then '.join(models)}"

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await self._providers.close()

    async def run(self, job: Job, repeat: int) -> Run:
        case = self._cases[job.task]
        try:
            prompt = self._prompt_in(job.tree)
            messages = prompt.messages_for(case, self._eval_set.style)
        except (UnreadablePrompt, BrokenTemplate) as error:
            return Run("skip", unrunnable=True, output=str(error))
        sampling = {} if self.request.temperature is None else {"temperature": self.request.temperature}
        query = Query(prompt.model or self._model, messages, sampling | prompt.settings, prompt.max_tokens)
        calls = KeptCalls(self._providers, self.records, job, repeat, keeps=case.calls > 1)
        try:
            reply = await calls.answer(query)
        except BadRequest as refusal:
            if job.tree in (self.states.old, self.states.today) or not prompt.is_a_chat:
                raise
            return Run("skip", unrunnable=True, output=str(refusal))  # As when its model has been retired.
        judge = Query(self._judge_model, [], sampling, is_for_the_judge=True)
        run = await Grader(calls, case, judge).grade(query, reply)
        calls.finish()
        return run

    def estimated_calls(self) -> CallEstimate:
        space = self.states.space
        changes = len({space.identity(node) for node in range(space.graph.size)}) - 1
        return estimate_calls([self._cases[task].calls for task in self.tasks], changes, self.request)

    def summary(self, attempt: Attempt[TaskJudge]) -> PromptSummary:
        return PromptSummary(attempt, self._notes())

    def _notes(self) -> list[str]:
        notes = []
        ending = PurePosixPath(self._file).suffix.lower()
        if ending in (*_SOURCE_CODE.split(), *STRUCTURED) and not any(prompt.is_a_chat for prompt in self._ends):
            notes.append(
                f"{self._file} looks like source code, and was sent whole as the prompt. To test the prompt that "
                "your program makes of it, search with a command or --suite."
            )
        if self.request.model and any(prompt.model not in (None, self.request.model) for prompt in self._ends):
            notes.append(f"{self._file} names its own model, so {self.request.model} answered only where it does not.")
        if self._eval_set.unchecked:
            notes.append(f"These have no assertions, so they were not run: {listed(self._eval_set.unchecked, 8)}.")
        if self.request.budget_usd and (unpriced := self.records.read(UNPRICED_MODEL)):
            notes.append(f"The price of {listed(unpriced)} is unknown, so --budget-usd did not hold; use --max-runs.")
        return notes

    def _identity(self) -> list[object]:
        request = self.request
        cases = [case.model_dump() for case in self._cases.values()]
        places = dict.fromkeys((access.sdk, access.address) for access in self._accesses)
        provider = [*(part for place in places for part in place), self._model, request.judge_model]
        style = [] if self._eval_set.style == "culprit-mcp" else [self._eval_set.style]
        as_chats = ["chat"] if any(prompt.is_a_chat for prompt in self._ends) else []
        return ["prompt", cases, provider, request.temperature, request.max_tokens, *style, *as_chats]

    def _machine(self) -> None:
        return None

    def _load_eval_set(self) -> EvalSet:
        name = self.request.eval_set
        assert name
        content = self._frozen(name, _FROZEN_AS)
        if content is None:
            raise UserError(f"{name} is not a file; check the path given as --eval-set.")
        files = NamedFiles(self.workspace.root, name, lambda path: self._frozen(path, path))
        return load_eval_set(content, name, files, self.request.conventions)

    def _frozen(self, path: str, place: str) -> bytes | None:
        entry = self._disk.frozen(path, place).get(place)
        return self.repository.objects.read(entry.oid) if entry else None

    def _readable_ends(self) -> list[Prompt]:
        """Today's first. If neither can be read, the error says why."""
        ends = []
        for tree in (self.states.today, self.states.old):
            with suppress(UnreadablePrompt):
                ends.append(self._prompt_in(tree))
        return ends or [self._prompt_in(self.states.today)]

    def _prompt_in(self, tree: str) -> Prompt:
        if tree not in self._prompts:
            objects = self.states.objects
            for name, entry in objects.entries(tree).items():  # It holds the file alone.
                self._prompts[tree] = read_prompt(objects.read(entry.oid), name)
        if tree not in self._prompts:
            raise UnreadablePrompt(f"{self._file} does not exist in this state; check the path given as --file.")
        return self._prompts[tree]
