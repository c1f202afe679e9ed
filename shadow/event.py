"""What a host reports, in terms that are the same for every host."""

from typing import Literal, NamedTuple

MAX_COMMAND = 4000  # Characters. A longer command is a script, and is not read.
MAX_OUTPUT = 100_000  # Characters. Only the end of a longer output is read.
Kind = Literal["start", "prompt", "before", "after", "stop", "info", "change", "asks"]


class Event(NamedTuple):
    # "before" and "after" surround a tool call. "info" only carries facts, such as the model, and takes no snapshot.
    # "change" is the watcher's: it counts as activity in the session only when something did change.
    # "asks" comes before a call of our own tools, and only tells where the agent is.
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
    output: str | None = None  # Of that command, once it has run to its end.
    check: str | None = None  # The command without what only trims its result, when it is a check or a build.
    passed: bool | None = None  # How that check came out, when its exit code or its output tells.
    model: str | None = None
    transcript: str | None = None
    position: str | None = None
