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

from culprit_mcp.bisecting.disclosure import settings_notes
from culprit_mcp.bisecting.planning import plan_search
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.operations import joining, searches, timeline
from culprit_mcp.operations.blame import blame
from culprit_mcp.operations.revert import revert
from culprit_mcp.operations.workspace import Control, Workspace, open_workspace
from culprit_mcp.request import BISECT_OPTIONS, REPAIR_OPTIONS
from culprit_mcp.server.answers import (
    answer,
    revert_answer,
    search_answer,
    verification_answer,
)
from culprit_mcp.server.arguments import with_arguments
from culprit_mcp.server.background import BackgroundWork
from culprit_mcp.server.following import agents_folder, caller_of
from culprit_mcp.server.pages import blame_answer, log_answer, show_answer
from culprit_mcp.server.wording import for_tools
from culprit_mcp.text import inline_code, one_line
from shadow.errors import UserError

T = TypeVar("T")
WAIT = 45.0  # With the snapshot before it, under the 50 s that a call may take.
_CHECK_AFTER_A_REVERT = WAIT - 15  # The revert itself needs some of the time.
Wait = Annotated[float, Field(ge=0, description="Seconds to wait before returning; the work carries on")]
SearchId = Annotated[str | None, Field(description="A search's id; by default the latest")]
Edit = Annotated[int | str, Field(description="An edit's number; a range: 3-7, turn:2 or since-pass; or a commit")]
File = Annotated[str | None, Field(description="Only this path")]


class Tools:
    """The tools of one server, with the searches and verifications that it has under way."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        # Each is keyed by a search's id.
        self._searches: dict[str, BackgroundWork] = {}
        self._verifications: dict[str, BackgroundWork] = {}
        self._places: dict[str, str] = {}  # Of the searches that this server started.
        self._disclosed: dict[str, list[str]] = {}  # What the project's settings make each of them do.

    async def whole_result(self, context: Context, search: str) -> str:
        with open_workspace(await self.place(context, search), for_agent=True) as workspace:
            return searches.finished_search(workspace, search).model_dump_json()

    async def place(self, context: Context, search: str | None = None) -> str:
        """The folder to act on: where that search was made, or else where the agent is now."""
        if search and (own := [place for name, place in self._places.items() if name.startswith(search)]):
            return own[-1]
        return await to_thread.run_sync(agents_folder, self._folder, caller_of(context))

    @with_arguments(BISECT_OPTIONS)
    async def bisect(
        self,
        context: Context,
        *,
        folder: Annotated[str | None, Field(description="Where to run it, from the project's root")] = None,
        wait: Wait = WAIT,
        **options: Any,
    ) -> str:
        """Find the recorded edit (or commit) that broke a command, by running it on earlier states in a temporary copy.

        It copes with pipes, flaky commands and half-finished states, and does not change the project's files.
        """
        started = time.monotonic()
        place = await self.place(context)
        plan = await _call(place, lambda workspace: plan_search(workspace, options, folder))
        if automatic := await _call(place, lambda workspace: joining.same_search(workspace, plan)):
            plan.id = automatic
        self._disclosed[plan.id] = await _call(place, lambda workspace: settings_notes(plan, workspace.root))
        self._places[plan.id] = place
        work = self._searches.get(plan.id)
        if not work or work.is_done:  # Otherwise an earlier call has joined it.
            work = self._searches[plan.id] = BackgroundWork(lambda control: self._search(place, plan, control))
        try:
            return await self._await_search(context, plan.id, wait - (time.monotonic() - started))
        except anyio.get_cancelled_exc_class():
            work.abandon()
            raise

    @with_arguments(["max_runs", "budget_usd"])
    async def bisect_status(
        self,
        context: Context,
        search: SearchId = None,
        cancel: Annotated[bool, Field(description="Stop the search; it can be resumed")] = False,
        resume: Annotated[bool, Field(description="Continue a search that stopped")] = False,
        answer: Annotated[
            Literal["yes", "good", "bad", "skip"] | None, Field(description="Answers its question")
        ] = None,
        *,
        wait: Wait = WAIT,
        **options: Any,
    ) -> str:
        """Wait for a search that is still running and get its result; or cancel, resume or answer it."""
        own = self._own_search(search) or await self._join_automatic_search(context, search)
        place = await self.place(context, own or search)
        name = own or await _id_of(place, search)
        work = self._searches.get(name)
        if work and (cancel or work.is_abandoned):
            await to_thread.run_sync(work.stop)
        if work and not work.is_done:
            return await self._await_search(context, name, wait)
        result = await _call(place, lambda workspace: workspace.ledger.result(name))
        if work and not result:
            return await self._await_search(context, name, wait)  # It failed, and this says why.
        if work and cancel:
            work.is_abandoned = False
        goes_on = not cancel and (resume or answer or (work and work.is_abandoned))
        if result and not goes_on:
            await _call(place, lambda workspace: joining.count_as_told(workspace, name))
            return search_answer(result, await _call(place, lambda workspace: workspace.root))
        if cancel:
            raise ToolError(f"Search {name} is not running in this server; stop the process that started it.")
        self._disclosed[name] = await _call(
            place, lambda workspace: settings_notes(workspace.ledger.plan(name), workspace.root)
        )
        self._searches[name] = BackgroundWork(lambda control: _resume(place, name, options, control), answer)
        return await self._await_search(context, name, wait)

    async def revert_edit(
        self,
        context: Context,
        edit: Edit,
        dry_run: Annotated[bool, Field(description="Show what would change, and write nothing")] = False,
        hunks: Annotated[bool, Field(description="Undo only the hunks that bisect found responsible")] = False,
        file: File = None,
        with_others: Annotated[
            bool, Field(description="In a range, undo the user's and other sessions' edits too; only if asked to")
        ] = False,
    ) -> str:
        """Undo an edit or a range in the project's files, keeping all later work. On a conflict nothing is written."""
        place = await self.place(context)
        await self._refuse_a_number_from_elsewhere(place, edit)
        result = await _call(
            place,
            lambda workspace: revert(
                workspace,
                edit,
                Control(),
                dry_run=dry_run,
                hunks_only=hunks,
                check_within=_CHECK_AFTER_A_REVERT,
                file=file,
                with_others=with_others,
            ),
        )
        return self._located(place, revert_answer(result))

    async def fix_it(self, context: Context, search: SearchId = None) -> str:
        """Get the evidence to repair a search's culprit: its hunks, its purpose, the failing output and later edits."""
        place = await self.place(context, search)
        result, brief = await _call(place, lambda workspace: searches.fix_it(workspace, search))
        return answer(brief, f'edit the files, then verify_fix(search="{result.search}").')

    @with_arguments(REPAIR_OPTIONS)
    async def verify_fix(self, context: Context, search: SearchId = None, *, wait: Wait = WAIT, **options: Any) -> str:
        """Check your repair of a search's culprit, with the tests as they were. Call it before you say "fixed"."""
        place = await self.place(context, search)
        name = await _id_of(place, search)
        if name not in self._verifications:
            self._verifications[name] = BackgroundWork(lambda control: _verify(place, name, options, control))
        work = self._verifications[name]
        try:
            with _as_tool_errors():
                text = await work.wait(context, wait)
        finally:
            if work.is_done:
                self._verifications.pop(name, None)
        return text or answer(f"Still at work: {work.message}.", f'verify_fix(search="{name}") waits for the verdict.')

    async def list_edits(
        self,
        context: Context,
        session: str | None = None,
        limit: Annotated[int, Field(ge=1, description="How many of the latest")] = 40,
        before: Annotated[int | None, Field(description="Only edits before this one")] = None,
        file: File = None,
    ) -> str:
        """List the recorded edits by turn, with their prompts and files, and where your checks passed and failed."""
        place = await self.place(context)
        log = await _call(place, lambda workspace: timeline.log(workspace, session, file))
        text = log_answer(log, limit, before, {"session": session, "file": file})
        return self._located(place, text) if log.edits else text

    async def show_edit(
        self,
        context: Context,
        edit: Edit,
        file: File = None,
        page: Annotated[int, Field(ge=1, description="Of a long diff")] = 1,
    ) -> str:
        """Show the diff of an edit or a range, and who made it and why."""
        place = await self.place(context)
        text = await _call(place, lambda workspace: show_answer(timeline.show(workspace, edit, file), edit, file, page))
        return self._located(place, text)

    async def blame(
        self, context: Context, path: Annotated[str, Field(description="PATH, PATH:LINE or PATH:LINE-LINE")]
    ) -> str:
        """Say which edit, turn and prompt last wrote each line. It sees through formatters, moves and renames."""
        place = await self.place(context)
        return self._located(place, blame_answer(await _call(place, lambda workspace: blame(workspace, path))))

    def _own_search(self, search: str | None) -> str | None:
        """The latest of this server's whose id begins so. With no id, the latest that is still running."""
        for name, work in reversed(self._searches.items()):
            is_meant = name.startswith(search) if search else not work.is_done
            if is_meant:
                return name
        return None

    async def _join_automatic_search(self, context: Context, search: str | None) -> str | None:
        """Make it one of this server's own, if it runs and its id begins so. Returns its id."""
        place = await self.place(context)
        name = await _call(place, lambda workspace: joining.running_search(workspace, search))
        if name:
            self._places[name] = place
            self._searches[name] = BackgroundWork(lambda control: self._located(place, _join(place, name, control)))
        return name

    async def _refuse_a_number_from_elsewhere(self, place: str, edit: int | str) -> None:
        """Each work tree numbers its own edits, and the agent may have moved since its search."""
        if not self._places:
            return
        search, there = list(self._places.items())[-1]
        if there == place or not os.path.isdir(there):
            return
        result = await _call(there, lambda workspace: workspace.ledger.result(search))
        if result and result.culprit and result.culprit.reference == str(edit):
            raise ToolError(
                f"The search that blamed {result.culprit.name} was made in {inline_code(there)}, and you are now in "
                f"{inline_code(place)}; go back to revert it, or bisect here."
            )

    def _located(self, place: str, text: str) -> str:
        """An answer says where it applies, when that is not where the server was started."""
        return text if place == self._folder else f"In the work tree {inline_code(place)}:\n{text}"

    async def _await_search(self, context: Context, name: str, seconds: float) -> str:
        work = self._searches[name]
        with _as_tool_errors():
            text = await work.wait(context, seconds)
        if text:
            if name in self._places:
                await _call(self._places[name], lambda workspace: joining.count_as_told(workspace, name))
            return text
        lines = [f"Search {name} is still running: {one_line(work.message)}. You may keep editing meanwhile."]
        lines += [f"Note: {note}" for note in self._disclosed.get(name, [])]
        waits = f'bisect_status(search="{name}") waits for'
        if work.culprit:
            return answer("\n".join(lines), f'show_edit(edit="{work.culprit}") shows it now, and {waits} the rest.')
        return answer("\n".join(lines), f"{waits} it.")

    def _search(self, place: str, plan: SearchPlan, control: Control) -> str:
        # The engine is imported by the first search, so that the server answers a host's greeting in time.
        from culprit_mcp.operations.bisect import run_or_join

        with open_workspace(place, for_agent=True) as workspace:
            return self._located(place, search_answer(run_or_join(workspace, plan, control), workspace.root))


def _join(place: str, name: str, control: Control) -> str:
    with open_workspace(place, for_agent=True) as workspace:
        result = joining.wait_for(workspace, name, control)
        if result:
            return search_answer(result, workspace.root)
    return answer(f"Search {name} ended without a result.", "bisect(command=…) if the command still fails.")


def _resume(place: str, name: str, options: dict[str, Any], control: Control) -> str:
    from culprit_mcp.operations.bisect import resume

    with open_workspace(place, for_agent=True) as workspace:
        return search_answer(resume(workspace, name, options, control), workspace.root)


def _verify(place: str, name: str, options: dict[str, Any], control: Control) -> str:
    from culprit_mcp.operations.verify import verify_fix

    with open_workspace(place, for_agent=True) as workspace:
        return verification_answer(verify_fix(workspace, name, options, control))


async def _id_of(place: str, search: str | None) -> str:
    return await _call(place, lambda workspace: workspace.ledger.plan(search).id)


async def _call(place: str, operation: Callable[[Workspace], T]) -> T:
    """In a thread, so that the server goes on answering."""

    def run() -> T:
        with open_workspace(place, for_agent=True) as workspace:
            return operation(workspace)

    with _as_tool_errors():
        return await to_thread.run_sync(run)


@contextmanager
def _as_tool_errors() -> Iterator[None]:
    """Only a ToolError's text reaches the model."""
    try:
        yield
    except UserError as error:
        raise ToolError(for_tools(one_line(str(error), 2000))) from None
