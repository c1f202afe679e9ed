"""Says what a repository's settings make a search run, read and send, since the user may never have seen them."""

import os
from collections import defaultdict
from collections.abc import Iterator

from culprit_mcp.checks.registry import check_class
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.request import PATH_OPTIONS
from culprit_mcp.results import Progress
from culprit_mcp.running.clearance import deliveries, source_of
from culprit_mcp.text import verbatim
from culprit_mcp.workspace.control import Control


def settings_notes(plan: SearchPlan, root: str) -> list[str]:
    check = check_class(plan.request)
    commands = {"setup": "as the set-up", **check.command_options} if check.command_options else {}
    notes = []
    for option, purpose in commands.items():
        command = getattr(plan.request, option)
        if command and plan.may_be_from_settings(option):
            notes.append(f"{source_of(plan, option)} runs this {purpose}: {verbatim(command)}.")
    by_source = defaultdict(list)
    for option, clause in [*_sent(plan), *check.disclosures(plan), *_reached(plan, root)]:
        by_source[source_of(plan, option)].append(clause)
    return notes + [f"{source} {'; '.join(clauses)}." for source, clauses in by_source.items()]


def announce(notes: list[str], control: Control) -> None:
    for note in notes:
        control.on_progress(Progress(message=note, steps_left=0, range="", elapsed=0, runs=0, step=note))


def _sent(plan: SearchPlan) -> Iterator[tuple[str, str]]:
    for delivery in deliveries(plan):
        if plan.may_be_from_settings(delivery.option):
            yield delivery.option, f"sends {delivery.described} to {verbatim(delivery.address)}"


def _reached(plan: SearchPlan, root: str) -> Iterator[tuple[str, str]]:
    """Paths that lead out of the project, and those that runs can write to."""
    for option in PATH_OPTIONS:
        value = getattr(plan.request, option)
        # Of `file`, only what the history holds is read.
        if not value or option == "file" or not plan.may_be_from_settings(option):
            continue
        for path in [value] if isinstance(value, str) else value:
            real = os.path.realpath(os.path.join(root, path))
            is_outside = os.path.commonpath([root, real]) != root
            if option == "link":
                yield option, f"lets runs write to {verbatim(real if is_outside else path)}"
            elif is_outside:
                yield option, f"reads {verbatim(real)}, outside the project, as {option}"
