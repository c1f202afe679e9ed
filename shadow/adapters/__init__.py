"""Reads each host's hook payloads, and words our reply in its format.

The host is told from the payload alone, because Cursor and Copilot also run the hooks in Claude Code's settings.
"""

import json
import re

from shadow.adapters.fields import Payload, table, text
from shadow.event import MAX_COMMAND, MAX_OUTPUT, Event

# Tools that change no file themselves, in lower case without underscores. A subagent's calls are reported one by one.
_HARMLESS = (
    r"read|readfile|readmanyfiles|view|grep|grepsearch|rg|glob|find|ls|list|listdir|listdirectory|filesearch|lsp"
    r"|semanticsearch|codesearch|webfetch|websearch|googlewebsearch|fetchwebpage|geterrors|toolsearch|skill"
    r"|todowrite|todoread|updatetodo|writetodos|managetodolist|updateplan|reportintent|askuser|askuserquestion"
    r"|question|task|agent|runsubagent"
)
# The server records its own reverts, and a search that runs for a minute must not claim what others write meanwhile.
_OURS = r"(?:mcp_+)?culprit[_/-].*|MCP:(?:bisect|bisect_status|revert_edit|fix_it|verify_fix|list_edits|show_edit)"
_MAX_PATH = 4096  # No system opens a longer one.


def parse(payload: Payload) -> Event | None:
    """The event in `payload`, or None when there is nothing to record."""
    event = reported(payload)
    return event and judged(event)


def reported(payload: Payload) -> Event | None:
    """The event as the host tells it, cut to a size that is quick to handle. Its command is not read yet."""
    event = _read(table(payload))
    if not event or not event.session or not event.folder.startswith("/") or _changes_nothing(event.tool):
        return None
    event = event._replace(
        folder=event.folder[:_MAX_PATH],
        paths=tuple(path for path in event.paths if len(path) <= _MAX_PATH),
        output=event.output and event.output[-MAX_OUTPUT:],
    )
    if event.tool and re.match(_OURS, event.tool):
        return event._replace(kind="asks") if event.kind == "before" else None
    return event


def judged(event: Event) -> Event:
    """With the check that its command ran, and how that came out."""
    has_ended = event.kind == "after" and (event.passed is not None or event.output is not None)
    if has_ended and event.command and len(event.command) <= MAX_COMMAND:
        return _with_verdict(event, event.command)
    return event._replace(passed=None)


def _with_verdict(event: Event, command: str) -> Event:
    """An adapter reports the exit code of the whole command, which may be that of `tail`."""
    from shadow.shell import verdict
    from shadow.shell.unwrapping import unwrap

    if not verdict.is_check(command):
        return event._replace(passed=None, check=unwrap(command).command if verdict.has_a_build_step(command) else None)
    unwrapped, passed = unwrap(command), event.passed
    if unwrapped.hid:
        passed = None if event.output is None else verdict.passed_behind_wrapping(unwrapped, event.output)
    elif passed is None:
        passed = verdict.passed_by_output(event.output or "")
    return event._replace(passed=passed, check=unwrapped.command)


def reply(payload: Payload, host: str | None, note: str) -> str:
    """What the hook prints to put `note` in the agent's context."""
    if host in ("pi", "opencode"):
        return note
    if host == "cursor":
        return json.dumps({"additional_context": note})
    name = text(payload, "hook_event_name", "hookEventName")
    nested = {"hookSpecificOutput": {"hookEventName": name, "additionalContext": note}}
    # Copilot's command line reads the flat field, and VS Code the nested one.
    return json.dumps({**nested, "additionalContext": note} if host == "copilot" else nested)


def _changes_nothing(tool: str | None) -> bool:
    return tool is not None and tool.lower().replace("_", "") in _HARMLESS.split("|")


def _read(payload: Payload) -> Event | None:
    transcript = text(payload, "transcript_path") or ""
    name = text(payload, "hook_event_name") or ""
    if payload.get("host") == "pi":
        from shadow.adapters.pi import read
    elif payload.get("host") == "opencode":
        from shadow.adapters.opencode import read
    elif "cursor_version" in payload or "conversation_id" in payload:
        from shadow.adapters.cursor import read
    elif name.startswith(("Before", "After")) or ("timestamp" in payload and "/chats/" in transcript):
        from shadow.adapters.gemini_cli import read
    elif "timestamp" in payload or "sessionId" in payload:
        from shadow.adapters.copilot import read
    elif "turn_id" in payload or "/rollout-" in transcript or payload.get("transcript_path", "") is None:
        from shadow.adapters.codex import read
    else:
        from shadow.adapters.claude_code import read
    return read(payload)
