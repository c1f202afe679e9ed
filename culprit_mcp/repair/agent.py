"""Runs the user's coding agent, unattended, in a copy of the project."""

from typing import Any

from culprit_mcp.checks.check import Check
from culprit_mcp.checks.failures import CANNOT_BE_STARTED
from culprit_mcp.checks.metrics import last_line_report
from culprit_mcp.running.driver import Driver
from culprit_mcp.running.trespass import READ
from culprit_mcp.running.worker import Execution, Order
from culprit_mcp.running.worktree.worktree import Worktree
from culprit_mcp.text import last_line
from culprit_mcp.trees.objects import Overlay
from shadow.errors import UserError

_TIMEOUT = 30 * 60


class UnattendedAgent:
    """A command that reads a brief on standard input and edits the files around it."""

    def __init__(self, command: str, check: Check[Any], driver: Driver) -> None:
        """What it costs counts against the driver's budget."""
        self._command = command.replace("{brief}", '"$CULPRIT_BRIEF"')
        self._states = check.states
        self._objects = check.states.objects
        self._hidden = check.heldout_files
        self._workers = check.copies.local_workers()
        self._driver = driver

    async def work_on(self, base: str, brief: str) -> tuple[Overlay, str]:
        """The files that it changed in a copy of the tree `base`, and a clause on how it ended."""
        if stop := self._driver.budget.exhaustion(0, self._driver.cost):
            raise stop
        order = self._order(self._objects.overlay(base, dict.fromkeys(self._hidden)), brief)
        worker = self._workers.take(order.tree)
        execution = await self._driver.interruptibly(lambda: worker.carry_out(order))
        self._workers.give_back(worker)
        if execution.exit.code in CANNOT_BE_STARTED:
            raise UserError(f"The agent cannot be run ({last_line(execution.exit.output)}); correct --agent.")
        self._driver.cost += _reported_cost(execution.exit.stdout)
        return self._changes(worker.worktree, order.tree), _ending(execution)

    def close(self) -> None:
        self._workers.close()

    def _order(self, tree: str, brief: str) -> Order:
        file = self._objects.folder / "brief.md"
        file.write_text(brief, encoding="utf-8")
        command = f'exec <"$CULPRIT_BRIEF"\n{self._command}'
        variables = {"CULPRIT_BRIEF": str(file)}
        return Order(tree, self._states.commit_of(tree), command, ".", _TIMEOUT, variables=variables, apart=True)

    def _changes(self, worktree: Worktree, tree: str) -> Overlay:
        touched = worktree.changed_files()
        worktree.rewritten_files.take_back(touched)
        before = self._objects.entries(tree, touched)
        after = self._objects.from_disk(str(worktree.root), touched)
        return {path: after.get(path) for path in touched if after.get(path) != before.get(path)}


def _reported_cost(stdout: str) -> float:
    report = last_line_report(stdout)
    for name in ("total_cost_usd", "cost"):
        if isinstance(cost := report.get(name), int | float):
            return cost
    return 0


def _ending(execution: Execution) -> str:
    if any(trespass.act != READ for trespass in execution.trespasses):
        return "it was stopped when it went from its copy to your own files"
    if execution.exit.code is None:
        return "it timed out"
    if line := last_line(execution.exit.output):
        return f"exit {execution.exit.code}: {line}"
    return f"exit {execution.exit.code}"
