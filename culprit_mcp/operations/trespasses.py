"""Stops a search once a run has reached the live project, and says where."""

import os
from collections.abc import Callable

from culprit_mcp.checks.failures import kept
from culprit_mcp.running.stops import Mismatch
from culprit_mcp.running.trespass import ENTERED, INSTALLED, READ, WROTE, Trespass
from culprit_mcp.running.worker import Execution, Order, Workers
from culprit_mcp.search.evidence import Run
from culprit_mcp.text import inline_code, one_line
from culprit_mcp.trees.objects import is_within
from shadow.redact import redact

_DEEDS = {READ: "read your own {}", WROTE: "went to change your own {}", ENTERED: "worked in your own {}"}


class Trespassed(Mismatch):
    """Its sentence has the cause and the remedy. Resuming would only do it again."""


class GuardedWorkers:
    """`varying` gives the paths that differ between states. Reading any other live file changes no outcome."""

    def __init__(self, workers: Workers, root: str, varying: Callable[[], set[str]]) -> None:
        self._workers, self._root, self._varying = workers, root, varying

    async def execute(self, order: Order) -> Execution:
        outcome = await self._workers.execute(order)
        varying = self._varying() if outcome.trespasses else set()
        for trespass in outcome.trespasses:
            if trespass.act != READ or is_within(trespass.path, varying):
                run = Run("skip", output=kept(outcome.exit.output), mistake="it left the copy")
                raise Trespassed(self._sentence(trespass, order), run)
        return outcome

    def _sentence(self, trespass: Trespass, order: Order) -> str:
        program, command = (inline_code(one_line(redact(text), 150)) for text in (trespass.program, order.command))
        if trespass.act == INSTALLED:
            return (
                f"The check went to change your environment {one_line(trespass.path)} ({program}), and was stopped; "
                "activate that environment before the search, so that runs get a stand-in for it."
            )
        deed = _DEEDS[trespass.act].format(one_line(os.path.normpath(f"{self._root}/{trespass.path}")))
        return (
            f"{command} left the copy: {program} {deed}, so the search stopped. "
            "Make the script or setting that leads there use a relative path, and give that file as --pin."
        )
