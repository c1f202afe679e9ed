"""Carries out one order: check a state out, set it up, run a command in it and report."""

import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from anyio import to_thread

from culprit_mcp.histories.objects import Objects
from culprit_mcp.running.environment import Site
from culprit_mcp.running.process import Exit, run_shell
from culprit_mcp.running.scratch import remove
from culprit_mcp.running.worktree import Worktree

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
class Outcome:
    exit: Exit
    set_up: bool = True  # False when `exit` is that of a failed set-up.
    read: list[str] | None = None
    junit: list[bytes] = field(default_factory=list)


class Workers(Protocol):
    async def execute(self, order: Order) -> Outcome: ...


async def carry_out(worktree: Worktree, order: Order) -> Outcome:
    folder = worktree.root / order.folder
    variables = worktree.variables | order.variables

    async def run(command: str, timeout: float, *, apart: bool = False, place: Path = folder) -> Exit:
        command = worktree.relocation.command(command, variables.get("HOME", ""))
        # A command that sets its own PYTHONPATH would lose the redirection of editable installs.
        command = re.sub(r"(?<![\w$])PYTHONPATH=(?=\S)", rf"\g<0>{worktree.private}/python:", command)
        done = await run_shell(command, place, variables, timeout, apart=apart, shell=order.shell)
        output = worktree.layout.with_live_paths(done.output).replace(str(worktree.temporary), "<scratch>/tmp")
        return Exit(done.code, output, done.stdout, done.seconds)

    watched: tuple[str, ...] = ()
    if not await to_thread.run_sync(worktree.return_to_set_up, order.tree):
        await to_thread.run_sync(worktree.check_out, order.tree, order.commit)
        await to_thread.run_sync(worktree.watch, watched := order.watched)  # What a build reads counts too.
        preparation, patience = _preparation(worktree.site), max(order.timeout, _SETUP_TIMEOUT)
        if preparation:
            worktree.begin_run()
            # The user's own build would have failed here too, so this is a failure of the check.
            if (done := await run(preparation, patience, place=worktree.root)).code != 0:
                return Outcome(done, read=worktree.read_files(watched))
        if not folder.is_dir():
            return Outcome(Exit(1, f"The folder {order.folder} does not exist in this state.", "", 0), set_up=False)
        if order.setup:
            worktree.begin_run()
            if (done := await run(order.setup, patience)).code != 0:
                return Outcome(done, set_up=False)
        if preparation or order.setup:
            await to_thread.run_sync(worktree.keep_set_up)
    await to_thread.run_sync(worktree.begin_run)
    done = await run(order.command, order.timeout, apart=order.apart)
    read = worktree.read_files(watched)
    return Outcome(done, read=read, junit=await to_thread.run_sync(_junit_reports, worktree) if done.code else [])


def _preparation(site: Site) -> str:
    """The command that configures the state's build folders, and builds in them if the check will not."""
    steps = [folder.configure_command() for folder in site.supplies.configured]
    if not site.builds:
        steps += [folder.build_command() for folder in site.supplies.configured]
    return " && ".join(steps)


def _junit_reports(worktree: Worktree) -> list[bytes]:
    written = (Path(path) for path in worktree.touched() if path.endswith(".xml"))
    files = [file for file in written if file.is_file() and file.stat().st_size < _MAX_REPORT_BYTES]
    return [content for file in files[:_MAX_REPORTS] if b"<testsuite" in (content := file.read_bytes())]


class LocalWorkers:
    """Worktrees on this machine, made as they are needed."""

    def __init__(self, objects: Objects, site: Callable[[], Site]) -> None:
        self._objects, self._site = objects, site
        self._idle: list[Worktree] = []

    async def execute(self, order: Order) -> Outcome:
        worktree = self.take(order.tree)
        try:
            return await carry_out(worktree, order)
        finally:
            self.give_back(worktree)

    def take(self, tree: str) -> Worktree:
        for outdated in [idle for idle in self._idle if idle.site != self._site()]:  # The supplies have changed.
            self._idle.remove(outdated)
            remove(outdated.private)
        if worktree := next((idle for idle in self._idle if idle.tree == tree), self._idle[-1] if self._idle else None):
            self._idle.remove(worktree)
            return worktree
        return Worktree(self._objects, self._site(), Path(tempfile.mkdtemp(prefix="w", dir=self._objects.folder)))

    def give_back(self, worktree: Worktree) -> None:
        self._idle.append(worktree)
