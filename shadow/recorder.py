"""Turns events into snapshots, and decides whose edit each change was.

A change starts as an outside edit. When a tool call ends, it claims the outside edits that were
recorded while it ran and that it could have made. So a call that never ends claims nothing.
"""

import os
import time

from shadow import calls
from shadow.errors import UserError
from shadow.event import MAX_COMMAND, Event
from shadow.gaps import log_gap
from shadow.position import Movement, Position, PositionQuery
from shadow.recovery import with_recovery
from shadow.redact import excerpt, redact
from shadow.scan import Scan
from shadow.settings import RecorderSettings, recorder_settings
from shadow.sightings import Sighting, note_sighting
from shadow.store import Store
from shadow.timeline import AGENT, OUTSIDE, Session, Snapshot, Turn

MANUAL_SESSION = "manual"
# How late a call that never announced itself may claim an edit, and how soon a repeated prompt is an echo.
_CLAIM_SECONDS, _ECHO_SECONDS = 10, 2
_SHOWN_COMMAND, _KEPT_OUTPUT = 500, 4000  # Characters.


class Recorder:
    def __init__(self, store: Store) -> None:
        self.store = store
        try:
            self.settings = recorder_settings(store.project.root)
        except UserError as error:  # A typing mistake must not cost the user their history.
            log_gap(store.folder, f"the default settings were used, because {error}")
            self.settings = RecorderSettings()

    def handle(self, event: Event) -> list[Snapshot]:
        """Record what `event` reports, and return the snapshots that it added."""
        return with_recovery(self.store, lambda: self._handle(event))

    def snapshot(self, session: str | None = None) -> list[Snapshot]:
        """Record the disk as it is now, as an outside edit in `session` or else in the latest one."""

        def write() -> list[Snapshot]:
            name = session or self.latest_session()
            return self._handle(Event("start", name, self.store.project.root))

        return with_recovery(self.store, write)

    def record_by_hand(
        self, session: str | None, tool: str | None, model: str | None, *, prompt: str | None = None, by: str
    ) -> list[Snapshot]:
        """Record what has changed as one edit. A prompt that differs from the current turn's starts a new turn."""

        def write() -> list[Snapshot]:
            timeline, last = self.store.timeline, self.store.timeline.latest()
            event = Event("start", session or self.latest_session(), self.store.project.root, tool=tool, model=model)
            with timeline.database:
                if last:  # Unlike a host's session, this one begins with the change.
                    self._touch_session(event, last.number)
                turn = timeline.turn(event.session)
                if prompt and not (turn and turn.prompt == excerpt(prompt)):
                    timeline.begin_turn(event.session, None, excerpt(prompt), last.number if last else 0)
            added = self._handle(event)
            with timeline.database:
                for edit in added:
                    if edit.before:
                        timeline.amend(self._attributed(edit, event) if by == AGENT else edit._replace(tool=tool))
            return added

        return with_recovery(self.store, write)

    def record_revert(self, tree: str, files: list[str], by: str) -> None:
        """The caller holds the lock, and the latest snapshot is the one that the revert started from."""
        timeline = self.store.timeline
        event = Event("start", self.latest_session(), self.store.project.root, tool="revert")
        with timeline.database:
            edit = self.store.adopt(tree, files, event.session)
            self._touch_session(event, edit.number - 1)
            timeline.amend(self._attributed(edit, event) if by == AGENT else edit._replace(tool=event.tool))

    def join_turn(self, turn: Turn) -> None:
        """Take up a turn that began in another work tree."""
        timeline = self.store.timeline
        with self.store.locked(), timeline.database:
            own, last = timeline.turn(turn.session), timeline.latest()
            if not own or own.time < turn.time:
                timeline.begin_turn(turn.session, turn.id, turn.prompt, last.number if last else 0)

    def latest_session(self) -> str:
        return next((session.id for session in self.store.timeline.sessions()), MANUAL_SESSION)

    def _handle(self, event: Event) -> list[Snapshot]:
        timeline = self.store.timeline
        last = timeline.latest()
        if event.kind == "info":
            with timeline.database:
                if last and timeline.session(event.session):
                    self._touch_session(event, last.number)
            return []
        paths = self._own_paths(event)
        with PositionQuery(self.store.project.root) as query, self.store.scanning(self.settings) as scan:
            paths = list(map(scan.spelling.of_text, paths))
            movement = self._movement(query)
            added = []
            for group in self._groups(scan, paths if event.kind == "after" else [], last):
                if snapshot := self.store.commit(scan, group, event.session, movement):
                    added.append(snapshot)
            if scan.size:
                timeline.set("unpacked_bytes", timeline.get("unpacked_bytes", 0) + scan.size)
            now = added[-1] if added else last
            assert now
            # What changed before a session's first event is not part of that session.
            if added or event.kind != "change":
                self._touch_session(event, last.number if last and event.kind in ("after", "change") else now.number)
            self._follow(event, paths, added, now.number)
        return [timeline.snapshot(snapshot.number) or snapshot for snapshot in added]

    def _movement(self, query: PositionQuery) -> Movement:
        timeline, now = self.store.timeline, query.position()
        stored = timeline.get("position")
        before = Position(*stored) if stored else None
        if now != before:
            timeline.set("position", now)
        return query.movement(before, now)

    def _groups(self, scan: Scan, own: list[str], last: Snapshot | None) -> list[set[bytes]]:
        """Split the changed paths by the call that names them: unnamed ones first, this event's last."""
        changed = scan.store | scan.drop
        if not last:
            return [changed]
        groups = []
        for named in (own, *(call.paths for call in calls.open_calls(self.store.timeline))):
            groups.append(changed & set(map(os.fsencode, named)))
            changed = changed - groups[-1]
        if groups[0]:  # Files that came into view or went out of it belong with the ignore rule that did it.
            groups[0] |= {path for path in changed if path in scan.still_on_disk or scan.was_hidden(path)}
            changed -= groups[0]
        return [group for group in (changed, *reversed(groups)) if group]

    def _follow(self, event: Event, paths: list[str], added: list[Snapshot], now: int) -> None:
        timeline = self.store.timeline
        call = event.call_id or f"{event.tool} {excerpt(event.command or '', 200)} {paths}"
        if event.kind == "before":
            calls.begin_call(timeline, event.session, call, paths, now, event.folder)
        elif event.kind == "after":
            running = calls.open_calls(timeline)
            own = next((other for other in running if (other.session, other.id) == (event.session, call)), None)
            self._claim(event, own, running, paths, added, now)
            self._note_sighting(event, own, now)
            calls.end_calls(timeline, event.session, call)
        elif event.kind == "stop":
            calls.end_calls(timeline, event.session)
        elif event.kind == "prompt" and event.prompt is not None:
            prompt, turn = excerpt(event.prompt), timeline.turn(event.session)
            same = turn and (turn.id, turn.prompt) == (event.turn_id, prompt)
            if not (turn and same and (turn.id or (turn.start == now and time.time() - turn.time < _ECHO_SECONDS))):
                calls.end_calls(timeline, event.session)
                timeline.begin_turn(event.session, event.turn_id, prompt, now)

    def _note_sighting(self, event: Event, own: calls.OpenCall | None, now: int) -> None:
        if not (event.command and event.check):
            return
        timeline, ended = self.store.timeline, time.time()
        # Only Claude Code's shell keeps its folder. The others' adapters know where a command ran.
        folder = own.folder if own and own.folder and event.host == "claude-code" else event.folder
        output = event.output or "" if event.passed is False else ""
        sighting = Sighting(
            event.session,
            redact(event.command),
            redact(event.check),
            os.path.relpath(os.path.realpath(folder), self.store.project.root),
            now,
            event.passed,
            redact(output[-2 * _KEPT_OUTPUT :])[-_KEPT_OUTPUT:],
            own.time if own else ended,
            ended,
        )
        note_sighting(timeline, sighting)

    def _claim(
        self,
        event: Event,
        own: calls.OpenCall | None,
        running: list[calls.OpenCall],
        paths: list[str],
        added: list[Snapshot],
        now: int,
    ) -> None:
        timeline = self.store.timeline
        if own:
            candidates = timeline.edits(after=own.start)
        elif paths and not any(set(paths) & set(edit.files) for edit in added):
            recent = timeline.edits(after=now - 50)
            candidates = [edit for edit in recent if edit.time > time.time() - _CLAIM_SECONDS]
            candidates = [edit for edit in candidates if set(paths) & set(edit.files)][-1:]
        else:
            candidates = [edit for edit in added if edit.before]
        named_by_others = {path for other in running if other is not own for path in other.paths}
        for edit in candidates:
            mine = set(paths) & set(edit.files) if event.paths else not named_by_others & set(edit.files)
            if mine and edit.by == OUTSIDE and not edit.tool:
                timeline.amend(self._attributed(edit, event))
            elif mine and event.paths and event.call_id and event.call_id not in edit.calls:
                timeline.amend(edit._replace(calls=(*edit.calls, event.call_id)))

    def _attributed(self, edit: Snapshot, event: Event) -> Snapshot:
        session, turn = self.store.timeline.session(event.session), self.store.timeline.turn(event.session)
        assert session
        by_git = _made_by_git(edit, event)
        return edit._replace(
            by=AGENT,
            session=event.session,
            turn=turn.number if turn else None,
            prompt=turn.prompt if turn else None,
            tool=event.tool,
            calls=(event.call_id,) if event.call_id else (),
            model=session.model,
            transcript=session.transcript,
            position=event.position or event.call_id,
            command=event.command and excerpt(event.command, _SHOWN_COMMAND),
            by_git=by_git,
            brought=edit.brought if by_git else None,
        )

    def _touch_session(self, event: Event, start: int) -> None:
        session = Session(event.session, event.host, start, time.time(), event.model, event.transcript)
        self.store.timeline.touch_session(session)

    def _own_paths(self, event: Event) -> list[str]:
        """The paths that the call names, from the root. A write through a link changes the link's target."""
        root = self.store.project.root
        found = []
        for path in event.paths:
            full = os.path.join(event.folder, path)
            direct = os.path.join(os.path.realpath(os.path.dirname(full)), os.path.basename(full))
            found += [os.path.relpath(name, root) for name in {direct, os.path.realpath(full)}]
        return sorted(found)


def _made_by_git(edit: Snapshot, event: Event) -> bool:
    """`git stash apply` and `git restore` move nothing that the recorder watches, so their command must tell."""
    if event.paths or not event.command or "git" not in event.command or len(event.command) > MAX_COMMAND:
        return edit.by_git and not event.paths
    from shadow.shell.verdict import lets_git_move_files

    return edit.by_git or lets_git_move_files(event.command)
