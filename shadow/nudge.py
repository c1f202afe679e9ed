"""The one line that tells an agent about `bisect` when a command of its own has stopped passing."""

from shadow.event import Event
from shadow.redact import excerpt, redact
from shadow.sightings import Sighting, sightings
from shadow.store import Store

# With fewer edits since the pass, the agent can see the cause for itself, unless git brought many changes at once.
_SEVERAL = 3


def nudge(store: Store, event: Event) -> str | None:
    """The note for an event that was just recorded. Only a breakage's first failure can earn one."""
    if event.passed is not False or not event.check:
        return None
    seen = sightings(store.timeline, session=event.session, check=redact(event.check))
    judged = [sighting for sighting in seen if sighting.passed is not None and sighting.folder == seen[0].folder]
    if len(judged) < 2 or judged[0].passed or not judged[1].passed:
        return None
    failure, success = judged[:2]
    between = failure.snapshot - success.snapshot
    if between < _SEVERAL and not _git_brought_a_new_failure(store, judged):
        return None
    when = f"at edit {success.snapshot}" if success.snapshot else "before edit 1"
    ago = "1 edit ago" if between == 1 else f"{between} edits ago"
    return (
        f"culprit-mcp: `{excerpt(' '.join(failure.check.split()), 120)}` last passed {when}, {ago}. "
        "If the cause is not plain, the `bisect` tool of the culprit MCP server will find the edit that broke it."
    )


def _git_brought_a_new_failure(store: Store, judged: list[Sighting]) -> bool:
    """As a pull can. A failure that was only stashed away for one run is not new."""
    is_back = len(judged) > 2 and not judged[2].passed
    return not is_back and any(edit.by_git for edit in store.timeline.edits(after=judged[1].snapshot))
