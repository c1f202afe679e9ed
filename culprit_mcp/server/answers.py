"""The tools' texts. Each ends with the call to make next."""

import shlex

from culprit_mcp.reports.card import revert_card, search_card, verification_card
from culprit_mcp.results import Change, RevertResult, SearchResult, Verification
from culprit_mcp.text import clipped, fenced

MAX_BYTES = 15_000


def answer(text: str, next_call: str) -> str:
    if len(text.encode()) > MAX_BYTES:  # Cutting may have split a fence, so all of it is fenced again.
        text = fenced(clipped(text, MAX_BYTES - 500))
    return f"{text}\n\nNext: {next_call}"


def revert_call(change: Change, *, hunks: bool = False) -> str:
    edit = change.edit if change.edit is not None else f'"{change.reference}"'
    return f"revert_edit(edit={edit}{', hunks=true' * hunks})"


def search_answer(result: SearchResult) -> str:
    search = f'search="{result.search}"'
    if result.culprit:
        step = (
            f"fix_it({search}) to repair it and keep its purpose, "
            f"or {revert_call(result.culprit, hunks=result.only_hunks_undo)} to undo it."
        )
    elif result.question and result.question.kind == "cost":
        step = f'if the user agrees to that many calls, bisect_status({search}, answer="yes").'
    elif result.question:
        step = f'bisect_status({search}, answer="good"), or "bad", or "skip".'
    elif result.resumable:
        step = f"bisect_status({search}, resume=true) goes on, and repeats no run."
    elif result.suspects:
        step = f'show_edit(edit="{result.suspects[0].reference}"), and the other suspects in turn.'
    else:
        step = (
            "bisect(command=…) again, with the range or command that the message suggests, if it still fails for you."
        )
    return answer(search_card(result, fenced), step)


def revert_answer(result: RevertResult) -> str:
    if result.status == "conflict":
        step = f'fix_it() or show_edit(edit="{result.reverted.reference}"), then edit those lines yourself.'
    elif result.status == "nothing_to_revert":
        step = "bisect(command=…) if the command still fails."
    elif result.dry_run:
        step = f"{revert_call(result.reverted)} without dry_run writes it."
    elif result.remaining:
        step = f"{revert_call(result.remaining[0])}, unless that is undone already."
    else:
        step = f"read these files again before you edit them. revert_edit(edit={result.edit}) takes the revert back."
    return answer(revert_card(result, fenced), step)


def verification_answer(verdict: Verification) -> str:
    steps = {
        "verified_fix": "none; the repair stands.",
        "verified_revert": (
            f"to take the revert, run in the project's root: git apply {shlex.quote(verdict.patch_file or '')}"
        ),
        "unverified": f'correct the repair, then verify_fix(search="{verdict.search}").',
    }
    is_applied = verdict.status == "verified_revert" and not verdict.patch_file
    return answer(
        verification_card(verdict, fenced), "none; the revert is in place." if is_applied else steps[verdict.status]
    )
