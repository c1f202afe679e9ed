"""Carries out one order: check a state out, set it up, run a command in it and report."""

import os
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from anyio import to_thread

from culprit_mcp.running.environment import Surroundings
from culprit_mcp.running.process import Command, Exit, Family
from culprit_mcp.running.trespass import Lookout, Trespass
from culprit_mcp.running.worktree import Worktree
from culprit_mcp.trees.objects import Objects
from culprit_mcp.workspace.scratch import remove

_MAX_REPORTS, _MAX_REPORT_BYTES = 200, 8 << 20
_SETUP_TIMEOUT = 30 * 60


@dataclass(frozen=True)
class Order:
    tree: str
    commit: str  # What HEAD is in the worktree.
    command: str
    folder: str
    timeout: float
    setup: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    watched: tuple[str, ...] = ()  # Files of which to tell whether they were read.
    apart: bool = False  # Keep standard output apart from standard error.
    shell: str | None = None


@dataclass(frozen=True)
class Execution:
    exit: Exit
    set_up: bool = True  # False when `exit` is that of a failed set-up.
    read: list[str] | None = None
    junit: list[bytes] = field(default_factory=list)
    trespasses: list[Trespass] = field(default_factory=list)


class Workers(Protocol):
    async def execute(self, order: Order) -> Execution: ...


class Worker:
    """A worktree, with the processes that run in it."""

    def __init__(self, objects: Objects, surroundings: Surroundings) -> None:
        private = Path(tempfile.mkdtemp(prefix="w", dir=objects.folder))
        self.worktree, self._lookout = Worktree(objects, surroundings, private), Lookout(surroundings.supplies, private)
        self._check = Family()
        self._set_up: Family | None = None  # It lives for as long as its state is in use.
        self._has_daemons = False

    async def carry_out(self, order: Order) -> Execution:
        try:
            outcome = await self._carry_out(order)
        finally:
            trespasses = self._lookout.collect()
        return replace(outcome, trespasses=trespasses)

    def end_daemons(self) -> None:
        """Those that the set-up started, which must then be run again."""
        if self._set_up and self._has_daemons:
            self._set_up.end()
            self._has_daemons = False
            self.worktree.forget_set_up()

    def close(self) -> None:
        for family in filter(None, (self._check, self._set_up)):
            family.close()

    async def _carry_out(self, order: Order) -> Execution:
        worktree = self.worktree
        if self._set_up and self._has_daemons and not self._set_up.members():  # The last run stopped them.
            self.end_daemons()
        watched: tuple[str, ...] = ()
        if not await to_thread.run_sync(worktree.return_to_set_up, order.tree):
            if self._set_up:
                self._set_up.end()
            self._has_daemons = False
            await to_thread.run_sync(worktree.check_out, order.tree, order.commit)
            await to_thread.run_sync(worktree.watch, watched := order.watched)  # What a build reads counts too.
            if failure := await self._prepare(order):
                return failure
        await to_thread.run_sync(worktree.begin_run)
        done = await self._run(self._check, self._command(order, order.command))
        junit = await to_thread.run_sync(_junit_reports, worktree) if done.code else []
        return Execution(done, read=worktree.read_files(watched), junit=junit)

    async def _prepare(self, order: Order) -> Execution | None:
        """Build and set up a state that was just checked out. Returns how that failed, if it did."""
        worktree, preparation = self.worktree, _preparation(self.worktree.surroundings)
        # The user's own build would have failed here too, so this is a failure of the check.
        if preparation and (done := await self._set_up_with(preparation, replace(order, folder="."))).code != 0:
            return Execution(done, read=worktree.read_files(order.watched))
        if not (worktree.root / order.folder).is_dir():
            return Execution(Exit(1, f"The folder {order.folder} does not exist in this state.", "", 0), set_up=False)
        if order.setup and (done := await self._set_up_with(order.setup, order)).code != 0:
            return Execution(done, set_up=False)
        if preparation or order.setup:
            await to_thread.run_sync(worktree.keep_set_up)
        return None

    async def _set_up_with(self, text: str, order: Order) -> Exit:
        self._set_up = self._set_up or Family()
        self.worktree.begin_run()
        patience = max(order.timeout, _SETUP_TIMEOUT)
        command = replace(self._command(order, text), timeout=patience, apart=False, leaves_daemons=True)
        done = await self._run(self._set_up, command)
        self._has_daemons = bool(self._set_up.members())
        return done

    def _command(self, order: Order, text: str) -> Command:
        worktree = self.worktree
        variables = worktree.variables_in(order.folder) | self._lookout.variables | order.variables
        text = worktree.relocation.command(text, variables.get("HOME", ""))
        text = os.fsdecode(worktree.compose.renamed(os.fsencode(text)))
        # A command that sets its own PYTHONPATH would lose the redirection of editable installs.
        text = re.sub(r"(?<![\w$])PYTHONPATH=(?=\S)", rf"\g<0>{worktree.private}/python:", text)
        return Command(text, worktree.root / order.folder, variables, order.timeout, order.apart, order.shell)

    async def _run(self, family: Family, command: Command) -> Exit:
        done = await family.run(command, self._lookout.sees_harm)
        output = self.worktree.layout.with_live_paths(done.output)
        return replace(done, output=output.replace(str(self.worktree.temporary), "<scratch>/tmp"))


def _preparation(surroundings: Surroundings) -> str:
    """The command that configures the state's build folders, and builds in them if the check will not."""
    steps = [folder.configure_command() for folder in surroundings.supplies.configured]
    if not surroundings.builds:
        steps += [folder.build_command() for folder in surroundings.supplies.configured]
    return " && ".join(steps)


def _junit_reports(worktree: Worktree) -> list[bytes]:
    written = (Path(path) for path in worktree.touched() if path.endswith(".xml"))
    files = [file for file in written if os.path.isfile(file) and file.stat().st_size < _MAX_REPORT_BYTES]
    return [content for file in files[:_MAX_REPORTS] if b"<testsuite" in (content := file.read_bytes())]


class LocalWorkers:
    """Workers on this machine, made as they are needed."""

    def __init__(self, objects: Objects, surroundings: Callable[[], Surroundings]) -> None:
        self._objects, self._surroundings = objects, surroundings
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()

    async def execute(self, order: Order) -> Execution:
        worker = self.take(order.tree)
        try:
            return await worker.carry_out(order)
        finally:
            self.give_back(worker)

    def take(self, tree: str) -> Worker:
        for outdated in [
            idle for idle in self._idle if idle.worktree.surroundings != self._surroundings()
        ]:  # Supplies have changed.
            self._idle.remove(outdated)
            outdated.close()
            remove(outdated.worktree.private)
        ready = [idle for idle in self._idle if idle.worktree.tree == tree] or self._idle
        worker = ready[-1] if ready else Worker(self._objects, self._surroundings())
        with suppress(ValueError):
            self._idle.remove(worker)
        for idle in self._idle:
            if idle.worktree.tree != tree:  # Its server would answer for another state, or hold the port.
                idle.end_daemons()
        self._busy.add(worker)
        return worker

    def give_back(self, worker: Worker) -> None:
        self._busy.remove(worker)
        self._idle.append(worker)

    def close(self) -> None:
        for worker in [*self._idle, *self._busy]:
            worker.close()
