"""The tools. Their docstrings and fields are what a model reads."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, TypeVar

import anyio
from anyio import to_thread
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from culprit_mcp.operations import searches, timeline
from culprit_mcp.operations.disclosure import settings_notes
from culprit_mcp.operations.planning import plan_search
from culprit_mcp.operations.project_secrets import learn_project_secrets
from culprit_mcp.operations.revert import revert
from culprit_mcp.operations.workspace import Control, Workspace, open_workspace
from culprit_mcp.reports.card import change_card, log_lines
from culprit_mcp.running.ledger import SearchPlan
from culprit_mcp.server.answers import answer, revert_answer, revert_call, search_answer, verification_answer
from culprit_mcp.server.following import agents_folder, caller_of
from culprit_mcp.server.jobs import Job, Jobs
from culprit_mcp.server.wording import for_tools
from culprit_mcp.text import fenced, inline_code, one_line
from shadow.errors import UserError

T = TypeVar("T")
WAIT = 45.0  # With the snapshot before it, under the 50 s that a call may take.
Wait = Annotated[float, Field(ge=0, description="Seconds to wait before returning; the work carries on")]
Search = Annotated[str | None, Field(description="A search's id; by default the latest")]
Edit = Annotated[int | str, Field(description="An edit's number, or a commit")]


def _optional(description: str, **options: Any) -> Any:
    return Field(description=description, **options)


class Tools:
    def __init__(self, folder: str) -> None:
        self.folder, self.jobs = folder, Jobs()
        self._places: dict[str, str] = {}  # Of the searches that this server started.
        self._disclosed: dict[str, list[str]] = {}  # What the project's settings make each of them do.

    @contextmanager
    def workspace(self, place: str) -> Iterator[Workspace]:
        with open_workspace(place, for_agent=True) as workspace:
            learn_project_secrets(workspace.store, workspace.folder)
            yield workspace

    async def place(self, context: Context, search: str | None = None) -> str:
        """The folder to act on: where that search was made, or else where the agent is now."""
        if search and (own := [place for name, place in self._places.items() if name.startswith(search)]):
            return own[-1]
        return await to_thread.run_sync(agents_folder, self.folder, caller_of(context))

    async def bisect(
        self,
        context: Context,
        command: Annotated[
            str | None, _optional("The failing command, as you typed it; by default your last failed one")
        ] = None,
        folder: Annotated[str | None, _optional("Where to run it, from the project's root")] = None,
        session: Annotated[str | None, _optional("Search from this earlier session's start")] = None,
        start: Annotated[str | None, _optional("Search from turn:N or edit:N", validation_alias="from")] = None,
        good: Annotated[str | None, _optional("Search git commits instead, from this one at which it passed")] = None,
        bad: Annotated[str | None, _optional("The failing commit; by default HEAD")] = None,
        file: Annotated[str | None, _optional("Suspect only changes to this path; the prompt of eval_set")] = None,
        suite: Annotated[str | None, _optional("A folder of eval tasks, in place of command")] = None,
        task_command: Annotated[str | None, _optional("Runs one task; {task} and {seed} are filled in")] = None,
        suite_ref: str | None = None,
        k: Annotated[int | None, _optional("Repetitions of a task")] = None,
        staged: bool | None = None,
        eval_set: Annotated[str | None, _optional("A prompt's YAML cases, in place of command")] = None,
        provider: Literal["openai", "anthropic"] | None = None,
        base_url: str | None = None,
        model: str | None = None,
        judge_model: str | None = None,
        yes: Annotated[bool | None, _optional("The user has agreed to the provider calls")] = None,
        confidence: float | None = None,
        runs: Annotated[int | None, _optional("At least this many runs at each step")] = None,
        deterministic: Annotated[bool | None, _optional("Trust every single run")] = None,
        timeout: Annotated[str | float | None, _optional("The limit on one run; by default 5m")] = None,
        max_runs: int | None = None,
        time_budget: str | float | None = None,
        budget_usd: float | None = None,
        pin: Annotated[list[str] | None, _optional("Paths that every state gets today's version of")] = None,
        setup: Annotated[str | None, _optional("A command that prepares each state, such as a build")] = None,
        link: Annotated[list[str] | None, _optional("Ignored paths to share rather than copy")] = None,
        workers: int | None = None,
        scheduler: str | None = None,
        reuse: bool | None = None,
        wait: Wait = WAIT,
    ) -> str:
        """Find the recorded edit (or commit) that broke a command, by running it on earlier states in a temporary copy.

        It copes with pipes, flaky commands and half-finished states, and does not change the project's files.
        """
        options = {name: value for name, value in locals().items() if name not in ("self", "context", "folder", "wait")}
        started, place = time.monotonic(), await self.place(context)
        plan = await self._call(place, lambda workspace: plan_search(workspace, options, folder))
        self._disclosed[plan.id] = await self._call(place, lambda workspace: settings_notes(plan, workspace.root))
        job = self.jobs[plan.id] = Job(lambda control: self._search(place, plan, control))
        self._places[plan.id] = place
        try:
            return await self._await_search(context, plan.id, wait - (time.monotonic() - started))
        except anyio.get_cancelled_exc_class():
            job.abandoned = True
            job.control.cancelled.set()
            raise

    async def bisect_status(
        self,
        context: Context,
        search: Search = None,
        cancel: Annotated[bool, Field(description="Stop the search; it can be resumed")] = False,
        resume: Annotated[bool, Field(description="Continue a search that stopped")] = False,
        answer: Annotated[Literal["yes", "good", "bad", "skip"] | None, _optional("Answers its question")] = None,
        max_runs: int | None = None,
        budget_usd: float | None = None,
        wait: Wait = WAIT,
    ) -> str:
        """Wait for a search that is still running and get its result; or cancel, resume or answer it."""
        own = [
            name
            for name, job in self.jobs.items()
            if " " not in name and name.startswith(search or "") and (search or not job.outcome.done())
        ]
        place = await self.place(context, own[-1] if own else search)
        name = own[-1] if own else await self._call(place, lambda workspace: workspace.ledger.plan(search).id)
        job = self.jobs.get(name)
        if job and (cancel or job.abandoned):
            await to_thread.run_sync(job.stop)
        if job and not job.outcome.done():
            return await self._await_search(context, name, wait)
        result = await self._call(place, lambda workspace: workspace.ledger.result(name))
        if job and not result:
            return await self._await_search(context, name, wait)  # It failed, and this says why.
        if job and cancel:
            job.abandoned = False
        if result and (cancel or not (resume or answer or (job and job.abandoned))):
            return search_answer(result, await self._call(place, lambda workspace: workspace.root))
        if cancel:
            raise ToolError(f"Search {name} is not running in this server; stop the process that started it.")
        options = {"max_runs": max_runs, "budget_usd": budget_usd}
        self._disclosed[name] = await self._call(
            place, lambda workspace: settings_notes(workspace.ledger.plan(name), workspace.root)
        )
        self.jobs[name] = Job(lambda control: self._resume(place, name, options, control), answer)
        return await self._await_search(context, name, wait)

    async def revert_edit(
        self,
        context: Context,
        edit: Edit,
        dry_run: Annotated[bool, Field(description="Show what would change, and write nothing")] = False,
        hunks: Annotated[bool, Field(description="Undo only the hunks that bisect found responsible")] = False,
    ) -> str:
        """Undo one edit in the project's files, keeping all later work. On a conflict nothing is written."""
        place = await self.place(context)
        await self._refuse_a_number_from_elsewhere(place, edit)
        result = await self._call(
            place,
            lambda workspace: revert(
                workspace, edit, Control(), dry_run=dry_run, hunks_only=hunks, check_within=WAIT - 15
            ),
        )
        return self._located(place, revert_answer(result))

    async def fix_it(self, context: Context, search: Search = None) -> str:
        """Get the evidence to repair a search's culprit: its hunks, its purpose, the failing output and later edits."""
        place = await self.place(context, search)
        result, brief = await self._call(place, lambda workspace: searches.fix_it(workspace, search))
        return answer(brief, f'edit the files, then verify_fix(search="{result.search}").')

    async def verify_fix(
        self,
        context: Context,
        search: Search = None,
        attempts: int | None = None,
        tolerance: float | None = None,
        metric: Literal["latency_ms", "tokens", "cost"] | None = None,
        wait: Wait = WAIT,
    ) -> str:
        """Check your repair of a search's culprit, with the tests as they were. Call it before you say "fixed"."""
        place = await self.place(context, search)
        name = await self._call(place, lambda workspace: workspace.ledger.plan(search).id)
        options = {"attempts": attempts, "tolerance": tolerance, "metric": metric}
        if (key := f"verify {name}") not in self.jobs:
            self.jobs[key] = Job(lambda control: self._verify(place, name, options, control))
        job = self.jobs[key]
        try:
            with _as_tool_errors():
                text = await job.wait(context, wait)
        finally:
            if job.outcome.done():
                self.jobs.pop(key, None)
        return text or answer(f"Still at work: {job.message}.", f'verify_fix(search="{name}") waits for the verdict.')

    async def list_edits(
        self,
        context: Context,
        session: str | None = None,
        limit: Annotated[int, Field(ge=1, description="How many of the latest")] = 40,
    ) -> str:
        """List the recorded edits, oldest first, with their turn, tool, files and prompt."""
        place = await self.place(context)
        log = await self._call(place, lambda workspace: timeline.log(workspace, session))
        if not log.edits:
            return answer(
                " ".join(["No edit is recorded yet.", *log.notes]),
                "bisect(command=…) searches the uncommitted work and commits.",
            )
        text = f"The latest {min(limit, len(log.edits))} of {len(log.edits)} edits:\n" + fenced(
            "\n".join(log_lines(log.edits[-limit:]))
        )
        return self._located(place, answer("\n".join([text, *log.notes]), "show_edit(edit=N), or bisect(command=…)."))

    async def show_edit(self, context: Context, edit: Edit) -> str:
        """Show one edit's diff, and who made it and why."""
        place = await self.place(context)
        change = await self._call(place, lambda workspace: timeline.show(workspace, edit))
        return self._located(place, answer(change_card(change, fenced), f"{revert_call(change)} undoes it."))

    async def _refuse_a_number_from_elsewhere(self, place: str, edit: int | str) -> None:
        """Each work tree numbers its own edits, and the agent may have moved since its search."""
        search, there = next(reversed(self._places.items()), ("", place))
        if there == place or not os.path.isdir(there):
            return
        result = await self._call(there, lambda workspace: workspace.ledger.result(search))
        if result and result.culprit and result.culprit.reference == str(edit):
            raise ToolError(
                f"The search that blamed {result.culprit.name} was made in {inline_code(there)}, and you are now in "
                f"{inline_code(place)}; go back to revert it, or bisect here."
            )

    def _located(self, place: str, text: str) -> str:
        """An answer says where it applies, when that is not where the server was started."""
        return text if place == self.folder else f"In the work tree {inline_code(place)}:\n{text}"

    async def _call(self, place: str, operation: Callable[[Workspace], T]) -> T:
        def run() -> T:
            with self.workspace(place) as workspace:
                return operation(workspace)

        with _as_tool_errors():
            return await to_thread.run_sync(run)

    async def _await_search(self, context: Context, name: str, seconds: float) -> str:
        job = self.jobs[name]
        with _as_tool_errors():
            text = await job.wait(context, seconds)
        running = [f"Search {name} is still running: {one_line(job.message)}. You may keep editing meanwhile."]
        running += [f"Note: {note}" for note in self._disclosed.get(name, [])]
        return text or answer("\n".join(running), f'bisect_status(search="{name}") waits for it.')

    # The engine is imported by the first search, so that the server answers a host's greeting in time.
    def _search(self, place: str, plan: SearchPlan, control: Control) -> str:
        from culprit_mcp.operations.bisect import run_search

        with self.workspace(place) as workspace:
            return self._located(place, search_answer(run_search(workspace, plan, control), workspace.root))

    def _resume(self, place: str, name: str, options: dict[str, Any], control: Control) -> str:
        from culprit_mcp.operations.bisect import resume

        with self.workspace(place) as workspace:
            return search_answer(resume(workspace, name, options, control), workspace.root)

    def _verify(self, place: str, name: str, options: dict[str, Any], control: Control) -> str:
        from culprit_mcp.operations.verify import verify_fix

        with self.workspace(place) as workspace:
            return verification_answer(verify_fix(workspace, name, options, control))


@contextmanager
def _as_tool_errors() -> Iterator[None]:
    """Only a ToolError's text reaches the model."""
    try:
        yield
    except UserError as error:
        raise ToolError(for_tools(one_line(str(error), 2000))) from None
