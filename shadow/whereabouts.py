"""Which work tree each session is in now. A host's hooks follow the agent there, while its MCP server stays behind."""

import json
import os
import time
import zlib
from contextlib import suppress
from typing import NamedTuple

from shadow.event import Event
from shadow.project import Project

_FORMAT = 1
_KEPT_SECONDS = 7 * 24 * 3600  # For a session that has gone quiet. If it is resumed, its next event writes a new note.


class Whereabouts(NamedTuple):
    """A note of where one session is."""

    session: str
    host: str | None
    began_in: str  # The root of the work tree in which it was first seen.
    root: str  # The root of the one that it is in now.
    call: str | None  # The latest tool call.
    time: float


def note_whereabouts(home: Project, project: Project, event: Event) -> Whereabouts:
    """`home` is where the host was started. The note lies where all work trees of that repository can find it."""
    folder = _folder(home)
    path = f"{folder}/{zlib.crc32(event.session.encode()):08x}"
    earlier = _read(path)
    if not earlier:
        os.makedirs(os.path.dirname(folder), mode=0o700, exist_ok=True)
        os.makedirs(folder, exist_ok=True)
        _forget_old(folder)
    began_in = earlier.began_in if earlier else home.root
    note = Whereabouts(event.session, event.host, began_in, project.root, event.call_id, time.time())
    with open(f"{path}.{os.getpid()}", "w") as draft:
        json.dump([_FORMAT, *note], draft)
    os.replace(draft.name, path)
    return note


def whereabouts(project: Project) -> list[Whereabouts]:
    """The notes on the sessions in every work tree of the project's repository, the most recently active first."""
    folder = _folder(project)
    if not os.path.isdir(folder):
        return []
    notes = filter(None, (_read(f"{folder}/{name}") for name in os.listdir(folder)))
    return sorted(notes, key=lambda note: note.time, reverse=True)


def _folder(project: Project) -> str:
    return f"{project.common_dir}/culprit-mcp/whereabouts"


def _read(path: str) -> Whereabouts | None:
    with suppress(OSError, ValueError, TypeError), open(path) as file:
        version, *fields = json.load(file)
        if version == _FORMAT:
            return Whereabouts(*fields)
    return None


def _forget_old(folder: str) -> None:
    for name in os.listdir(folder):
        with suppress(FileNotFoundError):
            if os.path.getmtime(f"{folder}/{name}") < time.time() - _KEPT_SECONDS:
                os.unlink(f"{folder}/{name}")
