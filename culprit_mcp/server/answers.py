"""The tools' texts. Each ends with the call to make next."""

import os
import shlex
import shutil
import sys

from culprit_mcp.reports.calls import command_line, tool_call
from culprit_mcp.reports.card import revert_card, search_card, verification_card
from culprit_mcp.results import Change, RevertResult, SearchResult, Verification
from culprit_mcp.server.wording import for_tools
from culprit_mcp.text import clipped, fenced, inline_code
from shadow.known_secrets import hidden

MAX_BYTES = 15_000  # Some hosts cut a result at 16 KB.


def answer(text: str, next_call: str) -> str:
    text = hidden(text)
    if len(text.encode()) > MAX_BYTES:  # Cutting may have split a fence, so all of it is fenced again.
        text = fenced(clipped(text, MAX_BYTES - 500))
    return f"{text}\n\nNext: {hidden(next_call)}"


def revert_call(change: Change, *, hunks: bool = False) -> str:
    edit = change.edit if change.edit is not None else f'"{change.reference}"'
    return f"revert_edit(edit={edit}, hunks=true)" if hunks else f"revert_edit(edit={edit})"


def search_answer(result: SearchResult, root: str) -> str:
    worded = {"message": for_tools(result.message), "notes": list(map(for_tools, result.notes))}
    return answer(search_card(result.model_copy(update=worded), fenced), _after_a_search(result, root))


def _after_a_search(result: SearchResult, root: str) -> str:
    search = f'search="{result.search}"'
    if result.culprit and result.aim == "fix":
        return f'show_edit(edit="{result.culprit.reference}") shows all of it.'
    if result.revert_conflicts:
        return f"fix_it({search}) to repair it. A revert would conflict with later changes to its lines."
    if result.culprit:
        # Later changes may lie on the lines of earlier ones, so those come out first.
        later = [revert_call(other) for other in reversed(result.others)]
        reverts = ", then ".join([*later, revert_call(result.culprit, hunks=result.only_hunks_undo)])
        return f"fix_it({search}) to repair it and keep its purpose, or {reverts} to undo it."
    if result.retry and result.withheld_variables:
        program = shutil.which("culprit-mcp", path=os.path.dirname(sys.argv[0])) or "culprit-mcp"
        return f"run this in your shell: {command_line(result.retry, program, root)}"
    if result.retry:
        return tool_call("bisect", result.retry)
    if result.question and result.question.kind == "cost":
        return f'if the user agrees to that many calls, bisect_status({search}, answer="yes").'
    if result.question:
        return f'bisect_status({search}, answer="good"), or "bad", or "skip".'
    if result.resumable:
        return f"bisect_status({search}, resume=true) goes on, and repeats no run."
    if result.suspects:
        return f'show_edit(edit="{result.suspects[0].reference}"), and the other suspects in turn.'
    return "bisect(command=…) again, with the range or command that the message suggests, if it still fails for you."


def revert_answer(result: RevertResult) -> str:
    if result.hunks_would_revert:
        step = f"{revert_call(result.reverted, hunks=True)} undoes the responsible hunks."
    elif result.status == "conflict":
        step = f'fix_it() or show_edit(edit="{result.reverted.reference}"), then edit those lines yourself.'
    elif result.status == "nothing_to_revert":
        step = "bisect(command=…) if the command still fails."
    elif result.dry_run:
        step = "the same call without dry_run writes it."
    elif result.remaining:
        step = f"{revert_call(result.remaining[0])}, unless that is undone already."
    else:
        step = f"read these files again before you edit them. revert_edit(edit={result.edit}) takes the revert back."
    return answer(revert_card(result.model_copy(update={"message": for_tools(result.message)}), fenced), step)


def verification_answer(verdict: Verification) -> str:
    if verdict.status == "unverified":
        step = f'correct the repair, then verify_fix(search="{verdict.search}").'
    elif verdict.status == "verified_revert" and verdict.patch_file:
        step = f"to take the revert, run in the project's root: git apply {shlex.quote(verdict.patch_file)}"
    elif verdict.status == "verified_revert":
        step = "none; the revert is in place."
    elif verdict.next_check:
        step = f"run {inline_code(verdict.next_check)} yourself."
    else:
        step = "none; the repair stands."
    return answer(verification_card(verdict, fenced), step)
