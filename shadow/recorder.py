"""Turns events into snapshots, and decides whose edit each change was.

A change starts as an outside edit. When a tool call ends, it claims the outside edits that were
recorded while it ran and that it could have made. So a call that never ends claims nothing.
"""

import os
import time

from shadow import calls
from shadow.adapters import shell_keeps_its_folder
from shadow.errors import UserError
from shadow.event import MAX_COMMAND, Event
from shadow.gaps import log_gap
from shadow.position import Movement, Position, PositionQuery
from shadow.recovery import with_recovery
from shadow.redact import excerpt, redact
from shadow.scan import Scan
from shadow.settings import RecorderSettings, recorder_settings
from shadow.sightings import Sighting, is_noted, note_sighting
from shadow.spelling import Spelling
from shadow.store import Store
from shadow.timeline import AGENT, OUTSIDE, Session, Snapshot, Turn

MANUAL_SESSION = "manual"
# A call whose start was not reported may still claim an edit to its files, if the edit is this recent.
_CLAIM_SECONDS = 10
_CLAIM_EDITS = 50
_SCAN_HOLDS_SECONDS = 10  # A call that took longer, as when the user was asked, ends with a scan of its own.
_ECHO_SECONDS = 2  # A prompt or a check that comes again this soon was reported twice, through two settings files.
# How many characters are stored.
_KEPT_COMMAND = 500
_COMMAND_IN_A_CALL_ID = 200


class Recorder:
    """Writes snapshots to one store. It takes the lock, and mends the store if that is damaged."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.was_an_echo = False  # The latest check was reported before, as by a plugin beside our own hooks.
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
            timeline = self.store.timeline
            last = timeline.latest()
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
                        self._credit(edit, event, by)
            return added

        return with_recovery(self.store, write)

    def record_revert(self, tree: str, files: list[str], by: str) -> None:
        """Record a revert that began from the latest snapshot. The caller holds the store's lock."""
        timeline = self.store.timeline
        event = Event("start", self.latest_session(), self.store.project.root, tool="revert")
        with timeline.database:
            edit = self.store.adopt(tree, files, event.session)
            self._touch_session(event, edit.number - 1)
            self._credit(edit, event, by)

    def join_turn(self, turn: Turn) -> None:
        """Take up a turn that began in another work tree."""
        timeline = self.store.timeline
        with self.store.locked(), timeline.database:
            own = timeline.turn(turn.session)
            last = timeline.latest()
            if not own or own.time < turn.time:
                timeline.begin_turn(turn.session, turn.id, turn.prompt, last.number if last else 0)

    def latest_session(self) -> str:
        sessions = self.store.timeline.sessions()
        return sessions[0].id if sessions else MANUAL_SESSION

    def _handle(self, event: Event) -> list[Snapshot]:
        timeline = self.store.timeline
        last = timeline.latest()
        if event.kind == "info":
            with timeline.database:
                if last and timeline.session(event.session):
                    self._touch_session(event, last.number)
            return []
        spelling = Spelling(self.store.project.root)
        paths = list(map(spelling.of_text, self._own_paths(event)))
        with PositionQuery(self.store.project.root) as query:
            added = self._commit_named_files(event, paths, query)
            if added is None:
                with self.store.scanning(self.settings) as scan:
                    added = self._commit_changes(scan, event, paths, last, self._movement(query))
                    self._conclude(event, paths, added, last)
            else:
                with timeline.database:
                    self._conclude(event, paths, added, last)
        # A call may have claimed them since, so they are read again.
        return [timeline.snapshot(snapshot.number) or snapshot for snapshot in added]

    def _commit_named_files(self, event: Event, paths: list[str], query: PositionQuery) -> list[Snapshot] | None:
        """After a call that began with a scan a moment ago. What others wrote meanwhile is left to the next scan."""
        if event.kind != "after" or not paths or any(path.startswith("../") for path in paths):
            return None
        timeline = self.store.timeline
        began = {(call.session, call.id): call.time for call in calls.open_calls(timeline)}
        if began.get((event.session, _call_id(event, paths)), 0) < time.time() - _SCAN_HOLDS_SECONDS:
            return None
        edit = self.store.read_unscanned(paths, self.settings)
        if not edit or list(query.position()) != timeline.get("position"):
            return None
        return self.store.commit_unscanned(edit, event.session, Movement(query.position().head))

    def _conclude(self, event: Event, paths: list[str], added: list[Snapshot], last: Snapshot | None) -> None:
        current = added[-1] if added else last
        assert current
        if added or event.kind != "change":
            self._touch_session(event, _session_start(event, last, current))
        self._follow(event, paths, added, current.number)

    def _commit_changes(
        self, scan: Scan, event: Event, paths: list[str], last: Snapshot | None, movement: Movement
    ) -> list[Snapshot]:
        written = paths if event.kind == "after" else []
        added = []
        for group in self._groups(scan, written, last):
            snapshot = self.store.commit(scan, group, event.session, movement)
            if snapshot:
                added.append(snapshot)
        if scan.size:
            self.store.count_unpacked(scan.size)
        return added

    def _movement(self, query: PositionQuery) -> Movement:
        timeline = self.store.timeline
        now = query.position()
        stored = timeline.get("position")
        before = Position(*stored) if stored else None
        if now != before:
            timeline.set("position", now)
        return query.movement(before, now)

    def _groups(self, scan: Scan, own_paths: list[str], last: Snapshot | None) -> list[set[bytes]]:
        """Split the changed paths by the call that names them: unnamed ones first, this event's last."""
        unnamed = scan.to_store | scan.to_drop
        if not last:
            return [unnamed]
        own = unnamed & set(map(os.fsencode, own_paths))
        unnamed -= own
        of_other_calls = []
        for call in calls.open_calls(self.store.timeline):
            group = unnamed & set(map(os.fsencode, call.paths))
            of_other_calls.append(group)
            unnamed -= group
        if own:  # Files that came into view or went out of it belong with the ignore rule that did it.
            own |= {path for path in unnamed if path in scan.still_on_disk or scan.was_hidden(path)}
            unnamed -= own
        return [group for group in (unnamed, *reversed(of_other_calls), own) if group]

    def _follow(self, event: Event, paths: list[str], added: list[Snapshot], now: int) -> None:
        """Keep track of turns and tool calls. `now` is the number of the snapshot that is on disk."""
        timeline = self.store.timeline
        if event.kind == "before":
            calls.begin_call(timeline, event.session, _call_id(event, paths), paths, now, event.folder)
        elif event.kind == "after":
            self._end_call(event, paths, added, now)
        elif event.kind == "stop":
            calls.end_calls(timeline, event.session)
        elif event.kind == "prompt" and event.prompt is not None:
            prompt = excerpt(event.prompt)
            if not _is_an_echo(timeline.turn(event.session), event.turn_id, prompt, now):
                calls.end_calls(timeline, event.session)
                timeline.begin_turn(event.session, event.turn_id, prompt, now)

    def _end_call(self, event: Event, paths: list[str], added: list[Snapshot], now: int) -> None:
        call_id = _call_id(event, paths)
        own = None
        named_by_others: set[str] = set()
        for call in calls.open_calls(self.store.timeline):
            if call.session == event.session and call.id == call_id:
                own = call
            else:
                named_by_others.update(call.paths)
        for edit in self._edits_during(own, set(paths), added, now):
            if event.paths:
                could_have_made_it = not set(paths).isdisjoint(edit.files)
            else:  # A shell call can write any file.
                could_have_made_it = named_by_others.isdisjoint(edit.files)
            if could_have_made_it:
                self._claim(edit, event)
        self._note_sighting(event, own, now)
        calls.end_calls(self.store.timeline, event.session, call_id)

    def _edits_during(
        self, call: calls.OpenCall | None, paths: set[str], added: list[Snapshot], now: int
    ) -> list[Snapshot]:
        """The edits that were recorded while a call ran. `call` is None if its start was not reported."""
        timeline = self.store.timeline
        if call:
            return timeline.edits(after=call.start)
        if not paths or any(paths.intersection(edit.files) for edit in added):
            return [edit for edit in added if edit.before]
        # Another event's snapshot may have just taken this call's write.
        recent = [edit for edit in timeline.edits(after=now - _CLAIM_EDITS) if edit.time > time.time() - _CLAIM_SECONDS]
        to_its_files = [edit for edit in recent if paths.intersection(edit.files)]
        return to_its_files[-1:]

    def _note_sighting(self, event: Event, own: calls.OpenCall | None, now: int) -> None:
        if not (event.command and event.check):
            return
        ended = time.time()
        folder = event.folder
        if own and own.folder and event.host and shell_keeps_its_folder(event.host):
            folder = own.folder  # The event names the folder that the command ended in.
        output = ""
        if event.passed is False and event.output:
            from shadow.shell.digest import digest

            output = digest(event.output)
        sighting = Sighting(
            session=event.session,
            typed=redact(event.command),
            check=redact(event.check),
            folder=os.path.relpath(os.path.realpath(folder), self.store.project.root),
            snapshot=now,
            passed=event.passed,
            output=output,
            began=own.time if own else ended,
            ended=ended,
        )
        self.was_an_echo = own is None and is_noted(self.store.timeline, sighting, _ECHO_SECONDS)
        if not self.was_an_echo:
            note_sighting(self.store.timeline, sighting)

    def _claim(self, edit: Snapshot, event: Event) -> None:
        """Give the edit to the event's call. If it has an owner, a call that names its files is added to that one."""
        if edit.by == OUTSIDE and not edit.tool:
            self.store.timeline.amend(self._attributed(edit, event))
        elif event.paths and event.call_id and event.call_id not in edit.calls:
            self.store.timeline.amend(edit._replace(calls=(*edit.calls, event.call_id)))

    def _credit(self, edit: Snapshot, event: Event, by: str) -> None:
        """Say who made an edit that no host reported."""
        if by == AGENT:
            self.store.timeline.amend(self._attributed(edit, event))
        else:
            self.store.timeline.amend(edit._replace(tool=event.tool))

    def _attributed(self, edit: Snapshot, event: Event) -> Snapshot:
        """The edit as the agent's, with the facts of the event and of its turn."""
        session = self.store.timeline.session(event.session)
        turn = self.store.timeline.turn(event.session)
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
            command=excerpt(event.command, _KEPT_COMMAND) if event.command else event.command,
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


def _session_start(event: Event, last: Snapshot | None, current: Snapshot) -> int:
    """The snapshot at which a session begins, if this is its first event. What changed earlier is not part of it."""
    if last and event.kind in ("after", "change"):  # The event reports the change itself.
        return last.number
    return current.number


def _call_id(event: Event, paths: list[str]) -> str:
    """What joins a call's start to its end. Where a host gives no id, one is made from what the call does."""
    if event.call_id:
        return event.call_id
    command = excerpt(event.command, _COMMAND_IN_A_CALL_ID) if event.command else ""
    return f"{event.tool} {command} {paths}"


def _is_an_echo(turn: Turn | None, turn_id: str | None, prompt: str, now: int) -> bool:
    """Whether a prompt is the one that began `turn`, reported a second time."""
    if not turn or turn.id != turn_id or turn.prompt != prompt:
        return False
    if turn.id:
        return True
    return turn.start == now and time.time() - turn.time < _ECHO_SECONDS


def _made_by_git(edit: Snapshot, event: Event) -> bool:
    """`git stash apply` and `git restore` move nothing that the recorder watches, so their command must tell."""
    if event.paths:  # An edit tool wrote it.
        return False
    if edit.by_git:
        return True
    if not event.command or "git" not in event.command or len(event.command) > MAX_COMMAND:
        return False
    from shadow.shell.verdict import lets_git_move_files

    return lets_git_move_files(event.command)
