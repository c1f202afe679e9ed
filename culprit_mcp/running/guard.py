"""Stops a search once a run has reached the live project, and says where."""

import os

from culprit_mcp.running.stops import Trespassed
from culprit_mcp.running.trespass import ENTERED, INSTALLED, READ, WROTE, Trespass
from culprit_mcp.running.worker import Execution, Order
from culprit_mcp.search.evidence import Run
from culprit_mcp.text import inline_code, kept_output, one_line
from culprit_mcp.trees.objects import is_within
from shadow.redact import redact

_DEEDS = {READ: "read your own {}", WROTE: "went to change your own {}", ENTERED: "worked in your own {}"}


def stop_if_it_left_the_copy(order: Order, execution: Execution, root: str, varying: set[str]) -> None:
    """`varying` are the paths that differ between states. Reading any other live file changes no outcome."""
    for trespass in execution.trespasses:
        if trespass.act != READ or is_within(trespass.path, varying):
            run = Run("skip", output=kept_output(execution.exit.output), mistake="it left the copy")
            raise Trespassed(_sentence(trespass, order, root), run)


def _sentence(trespass: Trespass, order: Order, root: str) -> str:
    program = _quoted(trespass.program)
    if trespass.act == INSTALLED:
        return (
            f"The check went to change your environment {one_line(trespass.path)} ({program}), and was stopped; "
            "activate that environment before the search, so that runs get a stand-in for it."
        )
    deed = _DEEDS[trespass.act].format(one_line(os.path.normpath(f"{root}/{trespass.path}")))
    return (
        f"{_quoted(order.command)} left the copy: {program} {deed}, so the search stopped. "
        "Make the script or setting that leads there use a relative path, and give that file as --pin."
    )


def _quoted(command: str) -> str:
    return inline_code(one_line(redact(command), 150))
