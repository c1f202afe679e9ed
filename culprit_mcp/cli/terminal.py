"""What the commands share: output, progress, questions and Ctrl-C."""

import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from pydantic import BaseModel

from culprit_mcp.results import Progress, Question
from culprit_mcp.text import printable, without_secrets
from culprit_mcp.workspace.control import Control

if TYPE_CHECKING:
    from rich.status import Status

    from culprit_mcp.operations.workspace import Workspace

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
SearchId = Annotated[str | None, typer.Argument(help="A search's id. By default, the latest.")]
ProgressForm = Literal["auto", "json", "none"]
_DIFF_COLOURS = {"  │ +": "green", "  │ -": "red", "  │ @@": "cyan"}


@contextmanager
def workspace_here() -> Iterator["Workspace"]:
    from culprit_mcp.operations.workspace import open_workspace

    with open_workspace(os.getcwd()) as workspace:
        yield workspace


def show(text: str) -> None:
    """The first line is bold. Typer drops that and the colours when standard output is no terminal."""
    use_colour = False if os.environ.get("NO_COLOR") else None
    in_diff = False
    for number, line in enumerate(printable(text).split("\n")):
        in_diff = line.startswith(("  │ diff --git", "  │ --- ")) or (in_diff and line.startswith("  │"))
        typer.secho(line, fg=_colour_of(line, in_diff), bold=True if number == 0 else None, color=use_colour)


def _colour_of(line: str, in_diff: bool) -> str | None:
    if line.startswith("Note: "):
        return "yellow"
    for start, colour in _DIFF_COLOURS.items():
        if in_diff and line.startswith(start):
            return colour
    return None


def emit(result: BaseModel, text: str, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        show(text)


def print_json(result: BaseModel, **extra: Any) -> None:
    print(json.dumps(without_secrets(result.model_dump(mode="json") | extra)))


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def read_answer(prompt: str) -> str | None:
    """None at the end of input, and on Ctrl-C."""
    print(prompt, end="", file=sys.stderr, flush=True)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        line = sys.stdin.readline()
    except KeyboardInterrupt:
        line = ""
    finally:
        signal.signal(signal.SIGINT, previous)
    if not (line and sys.stdin.isatty()):
        print(file=sys.stderr)
    return line.strip().lower() if line else None


@contextmanager
def controlled(form: ProgressForm = "auto", answer: str | None = None) -> Iterator[Control]:
    """Progress goes to standard error. A signal asks the operation to stop, so that it can clean up and be resumed."""
    with ExitStack() as stack:
        spinner = None
        if form == "auto" and sys.stderr.isatty():
            from rich.console import Console

            spinner = stack.enter_context(Console(stderr=True).status("starting"))
        dialogue = _Dialogue(form, spinner, answer)
        control = Control(on_progress=dialogue.report, ask=dialogue.ask)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            previous = signal.signal(number, lambda *_: control.cancelled.set())
            stack.callback(signal.signal, number, previous)
        yield control


class _Dialogue:
    """What a running operation says to the user, and asks of them."""

    def __init__(self, form: ProgressForm, spinner: "Status | None", answer: str | None) -> None:
        """`answer` is for the first question."""
        self._form = form
        self._spinner = spinner
        self._answers = [answer] if answer else []

    def report(self, progress: Progress) -> None:
        if self._form == "json":
            print(progress.model_dump_json(), file=sys.stderr, flush=True)
        elif self._form == "auto" and progress.step:
            print(printable(progress.step), file=sys.stderr, flush=True)
        if self._spinner:
            self._spinner.update(_Ticking(progress))

    def ask(self, question: Question) -> str | None:
        if self._answers:
            return self._answers.pop()
        if self._spinner:
            self._spinner.stop()
        if question.kind == "cost":  # Its text was shown as a step.
            chosen = _choose("Go ahead?", ("yes", "no"))
        else:
            chosen = _choose(f"{printable(question.text)}\n", ("good", "bad", "skip"))
        if chosen and self._spinner:
            self._spinner.start()
        return chosen


def _choose(prompt: str, choices: tuple[str, ...]) -> str | None:
    """Asks until the user types the start of a choice, or the input ends."""
    while (typed := read_answer(f"{prompt} [{'/'.join(choices)}] ")) is not None:
        for choice in choices:
            if typed and choice.startswith(typed):
                return choice
    return None


class _Ticking:
    """A progress line whose clock moves between updates."""

    def __init__(self, progress: Progress) -> None:
        is_an_announcement = progress.step and not progress.range
        without_the_clock = progress.message.rpartition(" · ")[0]
        self._text = "starting" if is_an_announcement else without_the_clock
        self._started = os.times().elapsed - progress.elapsed

    def __rich__(self) -> str:
        return f"{self._text} · {os.times().elapsed - self._started:.0f} s"
