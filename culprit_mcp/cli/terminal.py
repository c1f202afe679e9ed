"""What the commands share: output, progress, questions and Ctrl-C."""

import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from culprit_mcp.text import printable, without_secrets

if TYPE_CHECKING:
    from pydantic import BaseModel

    from culprit_mcp.operations.workspace import Control, Workspace
    from culprit_mcp.results import Progress, Question

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
SearchId = Annotated[str | None, typer.Argument(help="A search's id. By default, the latest.")]
Workers = Annotated[int | None, typer.Option(help="Runs at once. By default 1 for a command and 4 for evals.")]
ProgressForm = Literal["auto", "json", "none"]
_COLOURS = {"  │ +": "green", "  │ -": "red", "  │ @@": "cyan", "Note: ": "yellow"}


@contextmanager
def workspace_here() -> Iterator["Workspace"]:
    from culprit_mcp.operations.project_secrets import learn_project_secrets
    from culprit_mcp.operations.workspace import open_workspace

    with open_workspace(os.getcwd()) as workspace:
        learn_project_secrets(workspace.store, workspace.folder)
        yield workspace


def show(text: str) -> None:
    """Typer drops the colours when standard output is no terminal."""
    in_diff = False
    for number, line in enumerate(printable(text).split("\n")):
        in_diff = line.startswith(("  │ diff --git", "  │ --- ")) or (in_diff and line.startswith("  │"))
        colour = next(
            (colour for start, colour in _COLOURS.items() if line.startswith(start) and (in_diff or start[0] != " ")),
            None,
        )
        typer.secho(line, fg=colour, bold=not number or None, color=False if os.environ.get("NO_COLOR") else None)


def emit(result: "BaseModel", text: str, as_json: bool, **extra: Any) -> None:
    if as_json:
        print(json.dumps(without_secrets(result.model_dump(mode="json") | extra)))
    else:
        show(text)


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
def controlled(form: ProgressForm = "auto", answer: str | None = None) -> Iterator["Control"]:
    """Progress goes to standard error. A signal asks the operation to stop, so that it can clean up and be resumed."""
    from culprit_mcp.operations.workspace import Control

    answers, status = [answer] if answer else [], None
    with ExitStack() as stack:
        if form == "auto" and sys.stderr.isatty():
            from rich.console import Console

            status = stack.enter_context(Console(stderr=True).status("starting"))

        def on_progress(progress: "Progress") -> None:
            if form == "json":
                print(progress.model_dump_json(), file=sys.stderr, flush=True)
            elif form == "auto" and progress.step:
                print(printable(progress.step), file=sys.stderr, flush=True)
            if status:
                status.update(_Ticking(progress))

        def ask(question: "Question") -> str | None:
            if answers:
                return answers.pop()
            if status:
                status.stop()
            choices = ("yes", "no") if question.kind == "cost" else ("good", "bad", "skip")
            prompt = "Go ahead?" if question.kind == "cost" else f"{printable(question.text)}\n"
            while (typed := read_answer(f"{prompt} [{'/'.join(choices)}] ")) is not None:
                if chosen := next((choice for choice in choices if typed and choice.startswith(typed)), None):
                    if status:
                        status.start()
                    return chosen
            return None

        control = Control(on_progress=on_progress, ask=ask)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: control.cancelled.set()))
        yield control


class _Ticking:
    """A progress line whose clock moves between updates."""

    def __init__(self, progress: "Progress") -> None:
        self.text = progress.message.rpartition(" · ")[0] if progress.range or not progress.step else "starting"
        self.started = os.times().elapsed - progress.elapsed

    def __rich__(self) -> str:
        return f"{self.text} · {os.times().elapsed - self.started:.0f} s"
