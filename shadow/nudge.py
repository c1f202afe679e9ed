"""The one line that tells an agent about `bisect` when a command of its own has stopped passing."""

from shadow import calls
from shadow.event import Event
from shadow.redact import excerpt, redact
from shadow.store import Store

# With fewer edits since the pass, the agent can see the cause for itself.
_SEVERAL = 3


def nudge(store: Store, event: Event) -> str | None:
    """The note for an event that was just recorded. Only a breakage's first failure can earn one."""
    if event.passed is not False or not event.command:
        return None
    with store.locked(), store.timeline.database as database:
        run = next(iter(calls.commands(store.timeline, event.session, redact(event.command))), None)
        if not run or run.noted or not run.failing or run.passed_at is None or run.failed_at is None:
            return None
        database.execute("UPDATE commands SET noted = 1 WHERE session = ? AND command = ? AND folder = ?", run[:3])
    between = run.failed_at - run.passed_at
    if between < _SEVERAL:
        return None
    when = f"at edit {run.passed_at}" if run.passed_at else "before edit 1"
    return (
        f"culprit-mcp: `{excerpt(' '.join(run.command.split()), 120)}` last passed {when}, {between} edits ago. "
        "If the cause is not plain, the `bisect` tool of the culprit MCP server will find the edit that broke it."
    )
