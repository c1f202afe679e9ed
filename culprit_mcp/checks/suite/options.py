"""The options of a suite's search."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from culprit_mcp.checks.command.options import pasting_mistakes
from culprit_mcp.options import CheckKind, Option, Options

if TYPE_CHECKING:
    from culprit_mcp.request import Request


class SuiteOptions(Options):
    """Where the tasks are, how one is run, and how often. A prompt's cases are repeated by `k` and `staged` too."""

    suite: Annotated[
        str | None,
        Option(
            "A folder or a .jsonl file of tasks, in place of COMMAND.",
            "PATH",
            hint="Eval tasks, in place of command",
            is_a_path=True,
            may_lie_outside=True,
            is_repeated=True,
        ),
    ] = None
    task_command: Annotated[
        str | None,
        Option(
            "Runs one task. {task}, {id} and {seed} are filled in.",
            "CMD",
            hint="Runs one task; {task} and {seed} are filled in",
            may_hold_secrets=True,
            is_repeated=True,
        ),
    ] = None
    suite_ref: Annotated[str | None, Option("Take the suite from this commit or edit:N, not the bad end.", "REV")] = (
        None
    )
    k: Annotated[int, Option("Repetitions of a task. By default 3.", hint="Runs per task")] = Field(3, ge=1, le=1000)
    staged: Annotated[bool, Option("Repeat every task at both ends.")] = True


def _mistakes(request: "Request") -> Iterator[str]:
    if bool(request.suite) != bool(request.task_command):
        yield "--suite and --task-command go together; give both."
    yield from pasting_mistakes(request.task_command)


SUITE = CheckKind(
    "suite",
    "culprit_mcp.checks.suite.check:SuiteCheck",
    chosen_by="suite",
    mistakes=_mistakes,
    companions=("task_command",),
)
