"""Carries out one order: check a state out, set it up, run a command in it and report."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from anyio import to_thread

from culprit_mcp.running.environment.surroundings import Surroundings
from culprit_mcp.running.process import Command, Exit, ProcessFamily
from culprit_mcp.running.tracing.trace import Trace
from culprit_mcp.running.tracing.tracing import Tracing
from culprit_mcp.running.trespass import Trespass, TrespassDetector
from culprit_mcp.running.warm.install_commands import NOTHING, Install, split_off_install
from culprit_mcp.running.worktree.worktree import Worktree
from culprit_mcp.trees.objects import Objects
from culprit_mcp.workspace.scratch import remove

# JUnit reports are read into memory whole.
_MAX_REPORTS = 200
_MAX_REPORT_BYTES = 8 << 20
_SETUP_TIMEOUT = 30 * 60  # Seconds. An install or a build may take far longer than the check.


@dataclass(frozen=True)
class Order:
    """A command to run once on one state."""

    tree: str
    commit: str  # What HEAD is in the worktree.
    command: str
    folder: str  # Where it starts, from the root.
    timeout: float
    setup: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    watched: tuple[str, ...] = ()  # Files of which to tell whether they were read.
    apart: bool = False  # Keep standard output apart from standard error.
    shell: str | None = None
    traced: tuple[str, ...] = ()  # Files of which to tell the lines that ran.


@dataclass(frozen=True)
class Execution:
    """What came of an order. A check decides what it means."""

    exit: Exit
    set_up: bool = True  # False when `exit` is that of a failed set-up.
    read: list[str] | None = None  # Of the watched files. None if that is not known.
    junit: list[bytes] = field(default_factory=list)  # The reports that a failing command wrote.
    trespasses: list[Trespass] = field(default_factory=list)
    trace: Trace | None = None  # None if no tracer was at work.
    is_cold: bool = False  # The worker's last order was for another tree, so caches and builds were not ready.


class Workers(Protocol):
    """Whatever carries out orders, on this machine or on a cluster."""

    async def execute(self, order: Order) -> Execution: ...


class Worker:
    """A worktree, with the processes that run in it. It carries out one order at a time."""

    def __init__(self, objects: Objects, surroundings: Surroundings) -> None:
        private = Path(tempfile.mkdtemp(prefix="w", dir=surroundings.workers_folder or objects.folder))
        self.worktree = Worktree(objects, surroundings, private)
        self._detector = TrespassDetector(surroundings.supplies, private)
        self._check_processes = ProcessFamily()
        # A set-up may start daemons, such as a database. They live for as long as their state is in use.
        self._set_up_processes: ProcessFamily | None = None
        self._has_daemons = False

    async def carry_out(self, order: Order) -> Execution:
        is_cold = self.worktree.tree != order.tree
        try:
            execution = await self._carry_out(order)
        finally:
            trespasses = self._detector.collect()
        return replace(execution, trespasses=trespasses, is_cold=is_cold)

    def end_daemons(self) -> None:
        """End those that the set-up started. It must then be run again."""
        if self._has_daemons:
            self._end_set_up_processes()
            self.worktree.forget_set_up()

    def close(self) -> None:
        self._check_processes.close()
        if self._set_up_processes:
            self._set_up_processes.close()
        self.worktree.close()

    async def _carry_out(self, order: Order) -> Execution:
        worktree = self.worktree
        if self._has_daemons and not self._daemons_are_alive():  # The last run stopped them.
            self.end_daemons()
        watched: tuple[str, ...] = ()
        install, without_install = _without_install(order, worktree.surroundings)
        is_ready = await to_thread.run_sync(worktree.return_to_set_up, order.tree)
        if not is_ready:
            self._end_set_up_processes()
            await to_thread.run_sync(worktree.check_out, order.tree, order.commit, install)
            watched = order.watched
            await to_thread.run_sync(worktree.watch_reads, watched)  # Before the build, since its reads count too.
            if install and not worktree.is_installed:
                await self._install(install, order)
        if worktree.is_installed:  # Otherwise the install has failed, and the whole command shows what comes of that.
            order = without_install
        if not is_ready and (failure := await self._prepare(order)):
            return failure
        await to_thread.run_sync(worktree.begin_run)
        done, trace = await self._run_check(order)
        junit = await to_thread.run_sync(_junit_reports, worktree) if done.code else []
        return Execution(done, read=worktree.reads.read_among(watched), junit=junit, trace=trace)

    async def _run_check(self, order: Order) -> tuple[Exit, Trace | None]:
        command = self._command(order, order.command)
        if not order.traced:
            return await self._run(self._check_processes, command), None
        tracing = Tracing(self.worktree.private, self.worktree.root, order.traced)
        done = await self._run(self._check_processes, tracing.begin(command))
        return done, await to_thread.run_sync(tracing.collect, done)

    async def _prepare(self, order: Order) -> Execution | None:
        """Build and set up a state that was just checked out. Returns how that failed, if it did."""
        worktree = self.worktree
        builds = bool(worktree.surroundings.supplies.configured)
        if builds:
            done = await self._build(replace(order, folder="."))
            if done.code != 0:  # The user's own build would have failed here too, so this is a failure of the check.
                return Execution(done, read=worktree.reads.read_among(order.watched))
        if not (worktree.root / order.folder).is_dir():
            return Execution(Exit(1, f"The folder {order.folder} does not exist in this state.", "", 0), set_up=False)
        if order.setup:
            done = await self._run_set_up(order.setup, order)
            if done.code != 0:
                return Execution(done, set_up=False)
        if builds or order.setup:
            await to_thread.run_sync(worktree.keep_set_up)
        return None

    async def _install(self, install: Install, order: Order) -> None:
        command = self._command(order, install.command)
        if order.setup:
            command = replace(command, timeout=max(order.timeout, _SETUP_TIMEOUT))
        await to_thread.run_sync(self.worktree.begin_run)
        done = await self._run(self._check_processes, command)
        if done.code == 0:
            await to_thread.run_sync(self.worktree.keep_install, install)

    async def _build(self, order: Order) -> Exit:
        """Configure the state's build folders, and build in them if the check will not."""
        surroundings = self.worktree.surroundings
        done = await self._run_set_up(self.worktree.configure_command(), order)
        if done.code != 0:
            return done
        await to_thread.run_sync(self.worktree.keep_configuration)
        if surroundings.builds:
            return done
        build = " && ".join(folder.build_command() for folder in surroundings.supplies.configured)
        return await self._run_set_up(build, order)

    async def _run_set_up(self, text: str, order: Order) -> Exit:
        if not self._set_up_processes:
            self._set_up_processes = ProcessFamily()
        self.worktree.begin_run()
        timeout = max(order.timeout, _SETUP_TIMEOUT)
        command = replace(self._command(order, text), timeout=timeout, apart=False, leaves_daemons=True)
        done = await self._run(self._set_up_processes, command)
        self._has_daemons = self._daemons_are_alive()
        return done

    def _daemons_are_alive(self) -> bool:
        return self._set_up_processes is not None and bool(self._set_up_processes.members())

    def _end_set_up_processes(self) -> None:
        if self._set_up_processes:
            self._set_up_processes.end()
        self._has_daemons = False

    def _command(self, order: Order, text: str) -> Command:
        worktree = self.worktree
        variables = worktree.variables_in(order.folder) | self._detector.variables | order.variables
        text = worktree.command_for_the_copy(text, variables.get("HOME", ""))
        return Command(text, worktree.root / order.folder, variables, order.timeout, order.apart, order.shell)

    async def _run(self, processes: ProcessFamily, command: Command) -> Exit:
        done = await processes.run(command, must_stop=self._detector.sees_harm)
        self.worktree.changes.mark_exit(done.code)
        return replace(done, output=self.worktree.output_for_the_user(done.output))


def _without_install(order: Order, surroundings: Surroundings) -> tuple[Install | None, Order]:
    """The install with which the order's first command begins, and the order that is left once that is done."""
    split = split_off_install(order.setup or order.command)
    if not split or surroundings.supplies.configured:  # Their build comes before the install.
        return None, order
    install = Install(split.install, order.folder)
    if order.setup:
        return install, replace(order, setup=None if split.rest == NOTHING else split.rest)
    return install, replace(order, command=split.rest)


def _junit_reports(worktree: Worktree) -> list[bytes]:
    written = [Path(path) for path in worktree.changes.touched_by_last_run() if path.endswith(".xml")]
    files = [file for file in written if os.path.isfile(file) and file.stat().st_size < _MAX_REPORT_BYTES]
    contents = (file.read_bytes() for file in files[:_MAX_REPORTS])
    return [content for content in contents if b"<testsuite" in content]


class LocalWorkers:
    """Workers on this machine, made as they are needed."""

    def __init__(self, objects: Objects, surroundings: Callable[[], Surroundings], trees_kept: int = 1) -> None:
        """`surroundings` is asked anew for each order, since a search may learn that it needs other supplies.

        The latest `trees_kept` trees stay checked out, each in a worker of its own.
        """
        self._trees_kept = trees_kept
        self._objects = objects
        self._surroundings = surroundings
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()

    async def execute(self, order: Order) -> Execution:
        worker = self.take(order.tree)
        try:
            return await worker.carry_out(order)
        finally:
            self.give_back(worker)

    def take(self, tree: str) -> Worker:
        """A worker for the caller's use until `give_back`. If one holds `tree` already, it is that one."""
        self._discard_outdated()
        suitable = [idle for idle in self._idle if idle.worktree.tree == tree]
        suitable = suitable or self._idle[: max(len(self._idle) - self._trees_kept + 1, 0)]
        if suitable:
            worker = suitable[-1]
            self._idle.remove(worker)
        else:
            worker = Worker(self._objects, self._surroundings())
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

    def _discard_outdated(self) -> None:
        outdated = [idle for idle in self._idle if idle.worktree.surroundings != self._surroundings()]
        for worker in outdated:
            self._idle.remove(worker)
            worker.close()
            remove(worker.worktree.private)
