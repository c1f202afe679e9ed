"""Says what a repository's settings make a search run, read and send, since the user may never have seen them."""

import json
import os
import sys

from culprit_mcp.operations.workspace import Control
from culprit_mcp.results import Progress
from culprit_mcp.running.clearance import deliveries, source_of
from culprit_mcp.running.ledger import SearchPlan
from culprit_mcp.text import inline_code
from shadow.known_secrets import hidden

_COMMANDS = {"setup": "as the set-up", "command": "as the check", "task_command": "for each task"}


def settings_notes(plan: SearchPlan, root: str) -> list[str]:
    request = plan.request
    used = {"command": ("setup", "command"), "suite": ("setup", "task_command"), "prompt": ()}[request.kind]
    clauses = [
        f"runs this {_COMMANDS[option]}: {_whole(command)}"
        for option in used
        if (command := getattr(request, option)) and plan.may_be_from_settings(option)
    ]
    if others := [*_sent(plan), *_reached(plan, root)]:
        clauses.append("; ".join(others))
    return [f"{source_of(plan)} {clause}." for clause in clauses]


def announce(notes: list[str], control: Control) -> None:
    for note in notes:
        control.on_progress(Progress(message=note, steps_left=0, range="", elapsed=0, runs=0, step=note))


def _sent(plan: SearchPlan) -> list[str]:
    request, clauses = plan.request, []
    for delivery in deliveries(request):
        what = f"the prompts and {delivery.what or 'no key'}" if request.kind == "prompt" else delivery.what
        if plan.may_be_from_settings(delivery.option):
            clauses.append(f"sends {what} to {_whole(delivery.address)}")
    if request.kind == "prompt":
        choices = [
            f"{option} {_whole(value)}"
            for option in ("provider", "model", "judge_model")
            if (value := getattr(request, option)) and plan.may_be_from_settings(option)
        ]
        if choices:
            clauses.append(f"chooses {', '.join(choices)}")
        if request.yes and plan.may_be_from_settings("yes"):
            clauses.append("allows any number of provider calls without asking")
        elif "max_calls_without_confirmation" in (plan.from_settings or []):
            clauses.append(f"allows {request.max_calls_without_confirmation} provider calls without asking")
    return clauses


def _reached(plan: SearchPlan, root: str) -> list[str]:
    """Paths that lead out of the project, and those that runs can write to."""
    clauses = []
    for option in ("suite", "eval_set", "pin", "link"):
        value = getattr(plan.request, option) if plan.may_be_from_settings(option) else None
        for path in [value] if isinstance(value, str) else value or []:
            real = os.path.realpath(os.path.join(root, path))
            is_outside = os.path.commonpath([root, real]) != root
            if option == "link":
                clauses.append(f"lets runs write to {_whole(real if is_outside else path)}")
            elif is_outside:
                clauses.append(f"reads {_whole(real)}, outside the project, as {option}")
    return clauses


def _whole(text: str) -> str:
    """Uncut. Line breaks and control characters are written out, so that they cannot hide a part of it."""
    text = hidden(text)
    return inline_code(text if text.isprintable() else json.dumps(text), limit=sys.maxsize)
