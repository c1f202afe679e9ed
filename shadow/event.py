"""What a host reports, in terms that are the same for every host."""

from typing import Literal, NamedTuple

Kind = Literal["start", "prompt", "before", "after", "stop", "info", "change"]


class Event(NamedTuple):
    # "before" and "after" surround a tool call. "info" only carries facts, such as the model, and takes no snapshot.
    # "change" is the watcher's: it counts as activity in the session only when something did change.
    kind: Kind
    session: str
    folder: str  # Where the agent is working.
    host: str | None = None
    turn_id: str | None = None
    prompt: str | None = None  # None on a "prompt" event that no person typed: it starts no turn.
    tool: str | None = None
    call_id: str | None = None
    paths: tuple[str, ...] = ()  # All that the call writes, when that is known. Absolute, or relative to `folder`.
    command: str | None = None  # Of a shell call.
    passed: bool | None = None  # Whether that command exited with 0, when it is a check and the host tells.
    model: str | None = None
    transcript: str | None = None
    position: str | None = None
