"""Follows the agent into another work tree. The server stays where it was started, so the hook's notes must tell."""

import os
from typing import NamedTuple

from mcp.server.mcpserver import Context

from shadow.adapters import HOSTS, adapter_of
from shadow.adapters.fields import text
from shadow.errors import UserError
from shadow.project import find_project
from shadow.whereabouts import Whereabouts, whereabouts


class Caller(NamedTuple):
    """What an MCP request says of who sent it."""

    call: str | None  # The id of the tool call.
    session: str | None
    host: str | None


def caller_of(context: Context) -> Caller:
    meta = dict(context.request_context.meta or {})
    call = None
    session = text(meta, "sessionId")
    for adapter in map(adapter_of, HOSTS):
        if not call and adapter.call_id_field:
            call = text(meta, adapter.call_id_field)
        if not session and adapter.session_variable:
            session = os.environ.get(adapter.session_variable)
    return Caller(call, session, _host_of(context))


def agents_folder(own_folder: str, caller: Caller) -> str:
    """The root of the work tree that the caller has moved to, or else the server's own folder."""
    try:
        project = find_project(own_folder)
    except UserError:  # The operation will say so.
        return own_folder
    note = _note_of(caller, whereabouts(project), project.root)
    if note and note.root != project.root and os.path.isdir(note.root):
        return note.root
    return own_folder


def _host_of(context: Context) -> str | None:
    greeting = context.session.client_params
    if not greeting:
        return None
    client = greeting.client_info.name.lower()
    for host in HOSTS:
        if client.startswith(adapter_of(host).mcp_client):
            return host
    return None


def _note_of(caller: Caller, notes: list[Whereabouts], own_root: str) -> Whereabouts | None:
    """The hook's note about the caller. `notes` are latest first."""
    for note in notes:
        if caller.call and note.call == caller.call:
            return note
    for note in notes:
        if _may_be_about(note, caller, own_root):
            return note
    return None


def _may_be_about(note: Whereabouts, caller: Caller, own_root: str) -> bool:
    if caller.session:
        return note.session == caller.session
    # A caller that names no session may be any of its host's that began here.
    return note.began_in == own_root and caller.host in (None, note.host)
