"""What a host reports, in terms that are the same for every host."""

from typing import Literal, NamedTuple

MAX_COMMAND = 4000  # Characters. A longer command is a script, and is not read.
MAX_OUTPUT = 100_000  # Characters. Only the end of a longer output is read.

EventKind = Literal[
    "start",  # A session begins.
    "prompt",  # The user sends a message.
    "before",  # A tool call begins.
    "after",  # A tool call has ended.
    "stop",  # The agent has finished its turn.
    "end",  # The session is over. It takes no snapshot.
    "info",  # It only carries facts, such as the model, and takes no snapshot.
    "change",  # From the watcher. It counts as activity in the session only if a file did change.
    "asks",  # A call of one of our own tools begins. It only tells where the agent is.
]


class Event(NamedTuple):
    """One thing that happened in an agent's session."""

    kind: EventKind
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
    subagent: str | None = None  # The one that made the call, within the session.
    may_not_have_run: bool = False  # No exit code shows that the command was started, and that it was in `folder`.
    takes_a_note: bool = True  # What the hook prints about this call reaches the agent.
