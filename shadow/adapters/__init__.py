"""The registry of hosts, and the steps from a host's payload to an `Event`.

A host has two modules, both named after it: its adapter in this package, and its wiring in `culprit_mcp.hosts.agents`.
`HOSTS` leads to both.
"""

import re
from collections.abc import Callable

from shadow.adapters.fields import Adapter, Payload, table, text_or_empty
from shadow.event import MAX_COMMAND, MAX_OUTPUT, Event


def _may_be_codex(payload: Payload) -> bool:
    has_null_transcript = payload.get("transcript_path", "") is None
    return "turn_id" in payload or has_null_transcript or "/rollout-" in text_or_empty(payload, "transcript_path")


def _may_be_gemini(payload: Payload) -> bool:
    if text_or_empty(payload, "hook_event_name").startswith(("Before", "After")):
        return True
    return "timestamp" in payload and "/chats/" in text_or_empty(payload, "transcript_path")


def _may_be_cursor(payload: Payload) -> bool:
    return "cursor_version" in payload or "conversation_id" in payload


def _may_be_copilot(payload: Payload) -> bool:
    if _may_be_gemini(payload) or _may_be_cursor(payload):
        return False
    return "timestamp" in payload or "sessionId" in payload


# Each host, with the test that recognises its payloads. The payload must tell, because Cursor and Copilot also run the
# hooks in Claude Code's settings. The tests are here so that the hook imports only the adapter that it needs.
# If several tests pass, the last one wins. None means that a plugin of ours names the host in the field "host".
HOSTS: dict[str, Callable[[Payload], bool] | None] = {
    "claude-code": lambda payload: True,  # The others copy its fields, and add their own.
    "codex": _may_be_codex,
    "gemini-cli": _may_be_gemini,
    "pi": None,
    "opencode": None,
    "cursor": _may_be_cursor,
    "copilot": _may_be_copilot,
}

# Tools that change no file themselves, in lower case without underscores. A subagent's calls are reported one by one.
_HARMLESS_TOOLS = (
    r"read|readfile|readmanyfiles|view|grep|grepsearch|rg|glob|find|ls|list|listdir|listdirectory|filesearch|lsp"
    r"|semanticsearch|codesearch|webfetch|websearch|googlewebsearch|fetchwebpage|geterrors|toolsearch|skill"
    r"|todowrite|todoread|updatetodo|writetodos|managetodolist|updateplan|reportintent|askuser|askuserquestion"
    r"|question|task|agent|runsubagent"
)
# The server records its own reverts, and a search that runs for a minute must not claim what others write meanwhile.
_OUR_TOOLS = (
    r"(?:mcp_+)?(?:plugin_culprit_)?culprit[_/-].*"
    r"|MCP:(?:bisect|bisect_status|revert_edit|fix_it|verify_fix|list_edits|show_edit|blame)"
)
_MAX_PATH = 4096  # No system opens a longer one.


def module_name(host: str) -> str:
    return host.replace("-", "_")


def adapter_of(host: str) -> Adapter:
    # `importlib.import_module` would be one more import for the hook.
    module = __import__(f"{__name__}.{module_name(host)}", fromlist=["ADAPTER"])
    adapter: Adapter = module.ADAPTER
    return adapter


def always_uses_bash(host: str) -> bool:
    """Whether the host runs the agent's commands in bash, whatever the user's shell is. False for an unknown name."""
    return host in HOSTS and adapter_of(host).always_uses_bash


def shell_keeps_its_folder(host: str) -> bool:
    """Whether a `cd` in one shell call still holds in the next. False for an unknown name."""
    return host in HOSTS and adapter_of(host).shell_keeps_its_folder


def host_of(payload: Payload) -> str:
    """The name of the host that sent `payload`."""
    candidates = []
    for name, recognises in HOSTS.items():
        if recognises is None:
            if payload.get("host") == name:
                return name
        elif recognises(payload):
            candidates.append(name)
    return candidates[-1]


def parse(payload: Payload) -> Event | None:
    """The event in `payload`, or None when there is nothing to record."""
    event = reported(payload)
    if event is None:
        return None
    return judged(event)


def reported(payload: Payload) -> Event | None:
    """The event as the host tells it, cut to a size that is quick to handle. Its command is not read yet."""
    payload = table(payload)
    host = host_of(payload)
    event = adapter_of(host).read(payload)
    if not event or not event.session or not event.folder.startswith("/") or _changes_nothing(event.tool):
        return None
    event = _cut_to_size(event._replace(host=host))
    if not event.tool or not re.match(_OUR_TOOLS, event.tool):
        return event
    if event.kind == "before":
        return event._replace(kind="asks")
    return None


def judged(event: Event) -> Event:
    """The event with the check that its command ran, and how that came out."""
    has_ended = event.kind == "after" and (event.passed is not None or event.output is not None)
    if has_ended and event.command and len(event.command) <= MAX_COMMAND:
        return _with_verdict(event, event.command)
    return event._replace(passed=None)


def reply(payload: Payload, host: str, note: str) -> str:
    """What the hook prints to put `note` in the agent's context."""
    return adapter_of(host).reply(payload, note)


def _changes_nothing(tool: str | None) -> bool:
    return tool is not None and tool.lower().replace("_", "") in _HARMLESS_TOOLS.split("|")


def _cut_to_size(event: Event) -> Event:
    if event.output:
        event = event._replace(output=event.output[-MAX_OUTPUT:])
    paths = tuple(path for path in event.paths if len(path) <= _MAX_PATH)
    return event._replace(folder=event.folder[:_MAX_PATH], paths=paths)


def _with_verdict(event: Event, command: str) -> Event:
    """An adapter reports the exit code of the whole command, which in `pytest | tail` is that of `tail`."""
    from shadow.shell import verdict
    from shadow.shell.unwrapping import unwrap

    if not verdict.is_check(command):
        build = unwrap(command).command if verdict.has_a_build_step(command) else None
        return event._replace(passed=None, check=build)
    unwrapped = unwrap(command)
    if event.passed is None:
        event = event._replace(may_not_have_run=True)
    if event.passed is not None and not unwrapped.hid_exit_code:
        passed: bool | None = event.passed
    elif event.output is None:
        passed = None
    elif unwrapped.hid_exit_code:
        passed = verdict.passed_behind_wrapping(unwrapped, event.output)
    else:
        passed = verdict.passed_by_output(event.output)
    return event._replace(passed=passed, check=unwrapped.command)
