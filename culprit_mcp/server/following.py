"""Follows the agent into another work tree. The server stays where it was started, so the hook's notes must tell."""

import os
from typing import NamedTuple

from mcp.server.mcpserver import Context

from shadow.adapters.fields import text
from shadow.errors import UserError
from shadow.project import find_project
from shadow.whereabouts import Whereabouts, whereabouts

_HOSTS = ("claude", "codex", "gemini", "opencode", "cursor", "copilot", "pi")


class Caller(NamedTuple):
    """What a request says of who sent it."""

    call: str | None
    session: str | None
    client: str


def caller_of(context: Context) -> Caller:
    meta = dict(context.request_context.meta or {})
    greeting = context.session.client_params
    session = text(meta, "sessionId") or os.environ.get("CLAUDE_CODE_SESSION_ID")
    return Caller(text(meta, "claudecode/toolUseId"), session, greeting.client_info.name.lower() if greeting else "")


def agents_folder(own_folder: str, caller: Caller) -> str:
    try:
        project = find_project(own_folder)
    except UserError:  # The operation will say so.
        return own_folder
    note = _note_of(caller, whereabouts(project), project.root)
    has_moved = note and note.root != project.root and os.path.isdir(note.root)
    return note.root if note and has_moved else own_folder


def _note_of(caller: Caller, notes: list[Whereabouts], own_root: str) -> Whereabouts | None:
    """By the call, or else the session. A caller that names neither is the latest of its host that began here."""
    if announced := next((note for note in notes if caller.call and note.call == caller.call), None):
        return announced
    if caller.session:
        return next((note for note in notes if note.session == caller.session), None)
    host = next((host for host in _HOSTS if caller.client.startswith(host)), "")
    return next((note for note in notes if note.began_in == own_root and (note.host or "").startswith(host)), None)
