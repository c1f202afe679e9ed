"""The one line that tells an agent about `bisect` when a command of its own has stopped passing."""

from shadow.event import Event
from shadow.redact import excerpt, redact
from shadow.sightings import Sighting, sightings
from shadow.store import Store

# With fewer edits since the pass, the agent can see the cause for itself, unless git brought many changes at once.
_SEVERAL_EDITS = 3
_SHOWN_CHARACTERS = 120  # Of the command.


def nudge(store: Store, event: Event) -> str | None:
    """The note for an event that was just recorded. Only a breakage's first failure can earn one."""
    if event.passed is not False or not event.check:
        return None
    seen = sightings(store.timeline, session=event.session, check=redact(event.check))
    judged = [sighting for sighting in seen if sighting.passed is not None and sighting.folder == seen[0].folder]
    if len(judged) < 2:
        return None
    latest, previous = judged[:2]
    if latest.passed or not previous.passed:
        return None
    edits_between = latest.snapshot - previous.snapshot
    if edits_between < _SEVERAL_EDITS and not _git_brought_a_new_failure(store, judged):
        return None
    command = excerpt(" ".join(latest.check.split()), _SHOWN_CHARACTERS)
    when = f"at edit {previous.snapshot}" if previous.snapshot else "before edit 1"
    ago = "1 edit ago" if edits_between == 1 else f"{edits_between} edits ago"
    return (
        f"culprit-mcp: `{command}` last passed {when}, {ago}. "
        "If the cause is not plain, the `bisect` tool of the culprit MCP server will find the edit that broke it."
    )


def _git_brought_a_new_failure(store: Store, judged: list[Sighting]) -> bool:
    """Whether git changed the files since the last pass, as a pull does. `judged` are latest first."""
    failed_before_that_pass = len(judged) > 2 and not judged[2].passed
    if failed_before_that_pass:  # The failure is not new. It was stashed away for one run.
        return False
    return any(edit.by_git for edit in store.timeline.edits(after=judged[1].snapshot))
