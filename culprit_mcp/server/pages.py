"""The answers that may be too long for one result. Each gives what fits, and the call for the rest."""

from collections.abc import Callable
from typing import Any

from culprit_mcp.reports.calls import tool_call
from culprit_mcp.reports.card import change_card
from culprit_mcp.reports.timeline import blame_lines, log_lines
from culprit_mcp.results import MAX_DIFF, Blame, Log, Shown
from culprit_mcp.server.answers import answer, revert_call
from culprit_mcp.text import counted, fenced, inline_code, printable
from shadow.errors import UserError

_ROOM = 13_000  # Bytes, for the part of an answer that can be shortened.
_DIFF_PAGE = 9_000  # Bytes. The facts of the change stand above it.
_MOST_LINES = 300


def log_answer(log: Log, limit: int, before: int | None, asked: dict[str, Any]) -> str:
    """`asked` are the arguments that the call for the rest must repeat."""
    edits = [edit for edit in log.edits if before is None or (edit.edit or 0) < before]
    if not edits:
        text = f"No edit before edit {before} is recorded." if log.edits else "No edit is recorded yet."
        return answer(" ".join([text, *log.notes]), "bisect(command=…) searches the uncommitted work and commits.")

    def latest(count: int) -> str:
        since = edits[-count - 1].edit or 0 if count < len(edits) else -1
        checks = [
            check for check in log.checks if since < check.after_edit and (before is None or check.after_edit < before)
        ]
        return "\n".join(log_lines(edits[-count:], checks[-_MOST_LINES // 4 :]))

    count = _most_that_fit(min(limit, len(edits)), latest)
    next_call = "show_edit(edit=N), blame(path=…) or bisect(command=…)."
    if count < len(edits):
        earlier = tool_call("list_edits", _given(asked | {"before": edits[-count].edit}))
        next_call = f"{earlier} for the {len(edits) - count} earlier; or {next_call}"
    return answer(
        "\n".join([f"The latest {count} of {len(edits)} edits:", fenced(latest(count)), *log.notes]), next_call
    )


def show_answer(change: Shown, edit: int | str, file: str | None, page: int) -> str:
    pages = _pages(change.diff)
    if page > len(pages):
        raise UserError(f"That diff has {counted(len(pages), 'page')}; ask for an earlier one.")
    card = change_card(change.model_copy(update={"diff": pages[page - 1]}), fenced)
    asked = _given({"edit": edit, "file": file})
    undo = revert_call(change) if not (file or change.range) else tool_call("revert_edit", asked)
    if page < len(pages):
        rest = tool_call("show_edit", asked | {"page": page + 1})
        return answer(f"{card}\n\nThis is page {page} of {len(pages)}.", f"{rest} goes on, and `file` picks one file.")
    if len(change.diff.encode()) >= MAX_DIFF:
        card += "\n\nThe diff is cut here. Ask for one `file` at a time to see the rest."
    return answer(card, f"{undo} undoes it.")


def blame_answer(blame: Blame) -> str:
    lines = blame.lines
    if not lines:
        return answer(f"{inline_code(blame.path)} is empty.", "list_edits(file=…) lists its edits.")

    def first(count: int) -> str:
        return "\n".join(blame_lines(blame, lines[:count]))

    count = _most_that_fit(min(len(lines), _MOST_LINES), first)
    next_call = "show_edit(edit=N) shows an edit or a commit, and revert_edit(edit=N) undoes it."
    if count < len(lines):
        rest = tool_call("blame", {"path": f"{blame.path}:{lines[count].line}-{lines[-1].line}"})
        next_call = f"{rest} for the other lines; or {next_call}"
    return answer("\n".join([f"{inline_code(blame.path)}:", fenced(first(count)), *blame.notes]), next_call)


def _most_that_fit(count: int, text_of: Callable[[int], str]) -> int:
    while count > 1 and len(text_of(count).encode()) > _ROOM:
        count = count * 3 // 4
    return count


def _pages(diff: str) -> list[str]:
    """Each ends with a whole line, unless one line fills it."""
    rest = printable(diff).encode()
    pages = []
    while len(rest) > _DIFF_PAGE:
        end = rest.rfind(b"\n", 0, _DIFF_PAGE) + 1 or _DIFF_PAGE
        pages.append(rest[:end])
        rest = rest[end:]
    return [page.decode(errors="replace") for page in [*pages, rest]]


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}
