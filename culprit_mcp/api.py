"""The functions that `import culprit_mcp` offers. Each does what the command of the same name does.

`folder` is any folder of the project, and stands for the current one: a command runs there, and paths start there.
Bad input raises `UserError`, whose text is one sentence with the cause and the remedy.
"""

import difflib
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from culprit_mcp.operations import bisect as searching
from culprit_mcp.operations import blame as blaming
from culprit_mcp.operations import revert as reverting
from culprit_mcp.operations import timeline, verify
from culprit_mcp.operations.workspace import Control, Workspace, open_workspace
from culprit_mcp.request import OPTIONS, RESUME_OPTIONS, VERIFY_OPTIONS, Request, typed_name
from culprit_mcp.results import Blame, Log, Progress, Question, RevertResult, SearchResult, Shown, Verification
from culprit_mcp.text import hidden_in
from shadow.errors import UserError

Folder = str | os.PathLike[str]
OnProgress = Callable[[Progress], object]
Result = TypeVar("Result", SearchResult, RevertResult, Verification, Log, Shown, Blame)


def bisect(
    command: str | None = None, folder: Folder = ".", *, on_progress: OnProgress | None = None, **options: Any
) -> SearchResult:
    """Find the edit or commit that broke `command`, which is by default the agent's last failed one.

    `options` are the settings of culprit-mcp.toml, such as `good="v1.2"`, `timeout="90s"` or `pin=["tests"]`.
    Write `start` for `from`. Any answer is returned, not raised: see the result's `status` and `message`.
    """
    given = _checked("bisect", {"command": command, **options}, tuple(OPTIONS))
    return _run(folder, lambda workspace, control: searching.bisect(workspace, given, control), on_progress)


def resume(
    search: str | None = None,
    folder: Folder = ".",
    *,
    answer: str | None = None,
    on_progress: OnProgress | None = None,
    **options: Any,
) -> SearchResult:
    """Continue a stopped search, by default the latest, and repeat no run.

    `options` may give new budgets (`max_runs`, `time_budget`, `budget_usd`), `workers`, and `yes=True` to allow the
    provider calls. `answer` is "good", "bad" or "skip", for a result whose `question` asks about a state.
    """
    given = _checked("resume", options, RESUME_OPTIONS)
    return _run(
        folder, lambda workspace, control: searching.resume(workspace, search, given, control), on_progress, answer
    )


def revert(
    edit: int | str,
    folder: Folder = ".",
    *,
    dry_run: bool = False,
    hunks: bool = False,
    file: Folder | None = None,
    with_others: bool = False,
) -> RevertResult:
    """Undo one edit, a range ("3-7", "turn:2", "since-pass") or one commit, and keep all that came after it.

    On a conflict nothing is written. With `hunks`, only the hunks that a search found responsible are undone, and with
    `file` only the changes to that path. A range spares outside edits and other sessions', unless `with_others` is set.
    """
    options = {"dry_run": dry_run, "hunks_only": hunks, "file": _with_paths_as_text(file), "with_others": with_others}
    return _run(folder, lambda workspace, control: reverting.revert(workspace, edit, control, **options))


def verify_fix(
    search: str | None = None, folder: Folder = ".", *, on_progress: OnProgress | None = None, **options: Any
) -> Verification:
    """Judge today's files as a repair of a search's culprit, by default the latest's.

    `options` may give `attempts`, `tolerance`, `metric`, `k` and `workers`.
    """
    given = _checked("verify_fix", options, VERIFY_OPTIONS)
    return _run(folder, lambda workspace, control: verify.verify_fix(workspace, search, given, control), on_progress)


def log(folder: Folder = ".", *, session: str | None = None, file: Folder | None = None) -> Log:
    """The recorded edits, oldest first: all of them, or those of one session, or those to one file."""
    return _run(folder, lambda workspace, control: timeline.log(workspace, session, _with_paths_as_text(file)))


def show(edit: int | str, folder: Folder = ".", *, file: Folder | None = None) -> Shown:
    """One edit, a range or one commit, with its diff."""
    return _run(folder, lambda workspace, control: timeline.show(workspace, edit, _with_paths_as_text(file)))


def blame(path: Folder, folder: Folder = ".") -> Blame:
    """Which edit last wrote each line of a file, or of the lines "PATH:12" or "PATH:12-20"."""
    return _run(folder, lambda workspace, control: blaming.blame(workspace, os.fspath(path)))


def _checked(function: str, options: dict[str, Any], allowed: tuple[str, ...]) -> dict[str, Any]:
    names = {spelling: name for name in allowed for spelling in (name, typed_name(name))}
    for spelling in options.keys() - names.keys():
        close = difflib.get_close_matches(spelling, allowed, 1)
        remedy = f"write {close[0]}" if close else "remove it"
        raise UserError(f"{function} has no option {spelling!r}; {remedy}.")
    given = {names[spelling]: _with_paths_as_text(value) for spelling, value in options.items() if value is not None}
    # The operations trust the types, since the command line and the server have checked theirs.
    return Request().updated(given).model_dump(include=set(given))


def _with_paths_as_text(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_with_paths_as_text(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _run(
    folder: Folder,
    operation: Callable[[Workspace, Control], Result],
    on_progress: OnProgress | None = None,
    answer: str | None = None,
) -> Result:
    """In a thread of its own, since a search starts an event loop, and the caller's thread may be running one."""
    place = os.path.abspath(os.path.expanduser(folder))
    if not os.path.isdir(place):
        raise UserError(f"{os.fspath(folder)} is not a folder; name the project's, or one within it.")
    answers = [answer] if answer else []

    def report(progress: Progress) -> None:
        if on_progress:
            on_progress(progress)

    def ask(question: Question) -> str | None:
        return answers.pop() if answers else None

    control = Control(on_progress=report, ask=ask)

    def work() -> Result:
        with open_workspace(place) as workspace:
            return hidden_in(operation(workspace, control))

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(work).result()
        finally:
            # After Ctrl-C this ends the runs, and leaving the block waits until the copies are removed.
            control.cancelled.set()
