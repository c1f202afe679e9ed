"""Keeps the automatic searches in step with what the agent does next, and hands it their answers."""

import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from shadow.auto.board import AutoSearch, Board, boards_of_repository
from shadow.auto.switch import is_on
from shadow.event import MAX_COMMAND, Event
from shadow.nudge import shown_check
from shadow.project import Project
from shadow.redact import redact
from shadow.sightings import sightings
from shadow.store import Store

_KEPT_SECONDS = 24 * 3600  # How long an answer waits for a session that has gone quiet.


def end_session(project: Project, session: str) -> None:
    """The session may have left searches in any work tree that it visited."""
    for board in boards_of_repository(project):
        board.remove(lambda search: search.session == session)


def follow(store: Store, event: Event) -> None:
    """Drop the searches that are of no more use after this event, and pause or release the others."""
    with Board(store.project).editing() as searches:
        for search in list(searches.values()):
            is_stale = search.time < time.time() - _KEPT_SECONDS
            if is_stale or _has_passed(store, event, search) or not is_on(store.project, search.host):
                del searches[search.id]
            elif not search.answer:
                searches[search.id] = search._replace(waits_for=_calls_to_wait_for(event, search.waits_for))


@contextmanager
def answers_for(project: Project, event: Event) -> Iterator[list[str]]:
    """The lines that are due with this event. They count as told unless the body raises."""
    board = Board(project)
    with board.editing() as searches:
        running = board.running()
        answers = []
        for search in list(searches.values()):
            if _is_for(search, event) and (search.answer or search.id != running):
                del searches[search.id]
                answers.append(search.answer or _cut_off(search))
        yield answers


def _has_passed(store: Store, event: Event, search: AutoSearch) -> bool:
    if not (event.passed and event.check and redact(event.check) == search.check):
        return False
    return sightings(store.timeline, session=event.session, check=search.check)[0].folder == search.folder


def _calls_to_wait_for(event: Event, calls: tuple[str, ...]) -> tuple[str, ...]:
    """Two test runs at once may fight over a port or a database. That would mislead both the agent and the search."""
    session = f"{zlib.crc32(event.session.encode()):08x}"
    if event.kind in ("prompt", "stop"):  # A call that the user refuses never reports its end.
        return tuple(call for call in calls if not call.startswith(session))
    if not event.command or len(event.command) > MAX_COMMAND:
        return calls
    own = f"{session} {zlib.crc32(event.command.encode()):08x}"  # Not every host gives its calls an id.
    others = tuple(call for call in calls if call != own)
    if event.kind != "before":
        return others
    from shadow.auto.repeatable import runs_a_known_check  # It loads the parser.

    return (*others, own) if runs_a_known_check(event.command) else others


def _is_for(search: AutoSearch, event: Event) -> bool:
    """Subagents share their parent's session. The parent gets what one of its subagents did not stay for."""
    if event.kind != "after" or not event.takes_a_note or event.session != search.session:
        return False
    return event.subagent in (None, search.subagent)


def _cut_off(search: AutoSearch) -> str:
    return (
        f"culprit-mcp: the background search for {shown_check(search.check)} was cut off. "
        "If you need the culprit, call the `bisect` tool of the culprit MCP server."
    )
