"""Notices when a command of the agent's own has stopped passing, and words the line that tells it about `bisect`."""

import re
from typing import NamedTuple

from shadow.event import Event
from shadow.redact import excerpt, redact
from shadow.sightings import Sighting, sightings
from shadow.store import Store

# With fewer edits since the pass, the agent can see the cause for itself, unless git brought many changes at once.
_SEVERAL_EDITS = 3
_SHOWN_CHARACTERS = 120  # Of the command.
_SHOWN_SUSPECTS = 3


class Breakage(NamedTuple):
    """A check's first failure, and its pass before that."""

    failure: Sighting
    last_pass: Sighting


def find_breakage(store: Store, event: Event) -> Breakage | None:
    """In an event that was just recorded. None too if the cause must be plain to the agent."""
    if event.passed is not False or not event.check:
        return None
    seen = sightings(store.timeline, session=event.session, check=redact(event.check))
    judged = [sighting for sighting in seen if sighting.passed is not None and sighting.folder == seen[0].folder]
    if len(judged) < 2:
        return None
    latest, previous = judged[:2]
    if latest.passed or not previous.passed:
        return None
    if latest.snapshot - previous.snapshot < _SEVERAL_EDITS and not _git_brought_a_new_failure(store, judged):
        return None
    return Breakage(latest, previous)


def nudge(store: Store, breakage: Breakage) -> str:
    advice = "If the cause is not plain, the `bisect` tool of the culprit MCP server will find the edit that broke it."
    return " ".join([last_passed(breakage), *suspects_named(store, breakage), advice])


def suspects_named(store: Store, breakage: Breakage) -> list[str]:
    """A sentence, if the output names lines that were written since the pass."""
    from shadow.suspects import suspects

    found = suspects(store, breakage.failure, breakage.last_pass.snapshot)
    if not found:
        return []
    named = ", ".join(f"edit {edit} ({_as_code(f'{path}:{line}')})" for edit, path, line in found[:_SHOWN_SUSPECTS])
    if len(found) > _SHOWN_SUSPECTS:
        named += f" and {len(found) - _SHOWN_SUSPECTS} more"
    return [f"These suspects wrote lines that the output names: {named}."]


def last_passed(breakage: Breakage) -> str:
    """The first sentence of a note about it."""
    passed_at = breakage.last_pass.snapshot
    edits_between = breakage.failure.snapshot - passed_at
    when = f"at edit {passed_at}" if passed_at else "before edit 1"
    ago = "1 edit ago" if edits_between == 1 else f"{edits_between} edits ago"
    return f"culprit-mcp: {shown_check(breakage.failure.check)} last passed {when}, {ago}."


def shown_check(check: str) -> str:
    return _as_code(excerpt(" ".join(check.split()), _SHOWN_CHARACTERS))


def _as_code(text: str) -> str:
    """Inline code that nothing in it can close."""
    text = "".join(character if character.isprintable() else "\ufffd" for character in text)
    if "`" not in text:
        return f"`{text}`"
    fence = max(re.findall("`+", text), key=len) + "`"
    return f"{fence} {text} {fence}"


def _git_brought_a_new_failure(store: Store, judged: list[Sighting]) -> bool:
    """Whether git changed the files since the last pass, as a pull does. `judged` are latest first."""
    failed_before_that_pass = len(judged) > 2 and not judged[2].passed
    if failed_before_that_pass:  # The failure is not new. It was stashed away for one run.
        return False
    return any(edit.by_git for edit in store.timeline.edits(after=judged[1].snapshot))
