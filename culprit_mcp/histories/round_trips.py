"""Takes out of the recorded edits what git only took away and brought back.

A stash and its pop write nothing new, and nor does a visit to another branch. Left in, the return looks like the
moment at which the check stopped passing. So each file is followed through the edits. Where git returns content
that git had taken away, the file is treated as if it had never left: the states in between keep that content,
together with whatever was done to the file meanwhile and survived the return.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from culprit_mcp.trees.objects import Entry, FileChange, Objects
from culprit_mcp.trees.undo import Conflict, undo_in_file
from shadow.timeline import Snapshot

_COMPARED_DEPARTURES = 3  # Comparing lines means reading files, so only git's latest changes to a file are tried.


class _FileEdit(NamedTuple):
    """One edit's change to one file."""

    number: int
    old: Entry | None
    new: Entry | None
    by_git: bool


class RoundTrips:
    """Each file's edits as they were recorded, and as they would have been had git taken nothing away."""

    def __init__(self, objects: Objects, edits: list[Snapshot], followed: Collection[int] = ()) -> None:
        """What git restored in the `followed` edits is taken to have never left, even if an agent had removed it."""
        self._objects = objects
        self._lines = cache(self._read_lines)
        self._recorded: defaultdict[str, list[_FileEdit]] = defaultdict(list)
        self._without_trips: dict[str, list[_FileEdit]] = {}  # Only the files that made a round trip.
        changes = objects.changes_of_many([(edit.before, edit.commit) for edit in edits if edit.before])
        for edit, files in zip(edits, changes, strict=True):
            for file in files:
                if file.path not in edit.revealed and file.path not in edit.hidden:
                    file_edit = _FileEdit(edit.number, file.old, file.new, edit.by_git)
                    self._add(file.path, file_edit, is_followed=edit.number in followed)

    def overlay(self, snapshot: int) -> dict[str, Entry | None]:
        """The files in which that snapshot would differ, had nothing left."""
        found = {}
        for path, edits in self._without_trips.items():
            original = self._recorded[path][0].old
            content = _content_at(edits, snapshot, original)
            if content != _content_at(self._recorded[path], snapshot, original):
                found[path] = content
        return found

    def last_seen_at(self, edit: int) -> int | None:
        """The latest earlier snapshot that had content which `edit` restored."""
        snapshots = []
        for edits in self._recorded.values():
            for index, restoring in enumerate(edits):
                if restoring.number == edit:
                    snapshots += [earlier.number - 1 for earlier in edits[:index] if earlier.old == restoring.new]
        return max(snapshots, default=None)

    def _add(self, path: str, edit: _FileEdit, is_followed: bool) -> None:
        earlier = self._without_trips.get(path, self._recorded[path])
        departure = self._departure(earlier, edit, is_followed) if edit.by_git else None
        if departure is not None:
            self._without_trips[path] = earlier[:departure] + self._had_it_stayed(path, earlier[departure:], edit)
        elif path in self._without_trips:
            self._without_trips[path].append(edit)
        self._recorded[path].append(edit)

    def _departure(self, earlier: list[_FileEdit], back: _FileEdit, is_followed: bool) -> int | None:
        """The index of the earlier edit that `back` reverses."""
        compared = 0
        for index in reversed(range(len(earlier))):
            away = earlier[index]
            if away.old == back.new and (away.by_git or is_followed):
                return index
            if away.by_git and compared < _COMPARED_DEPARTURES:
                compared += 1
                if self._mostly_reverses(back, away):
                    return index
        return None

    def _mostly_reverses(self, back: _FileEdit, away: _FileEdit) -> bool:
        """As when a stash is popped onto a file that has changed meanwhile."""
        removed, added = self._changed_lines(away)
        removed_again, added_again = self._changed_lines(back)
        taken_back = len(removed & added_again) + len(added & removed_again)
        return taken_back > (len(removed) + len(added)) / 2

    def _changed_lines(self, edit: _FileEdit) -> tuple[frozenset[bytes], frozenset[bytes]]:
        """Those that it removed, and those that it added."""
        old = self._lines(edit.old)
        new = self._lines(edit.new)
        return old - new, new - old

    def _had_it_stayed(self, path: str, trip: list[_FileEdit], back: _FileEdit) -> list[_FileEdit]:
        """The edits of a trip, and the return from it, as they would have been with no departure."""
        away, *meanwhile = trip
        if away.old == back.new:  # Nothing that was done meanwhile survived.
            return []
        departure = FileChange(path, path, away.old, away.new)
        content = away.old
        edits = []
        for edit in meanwhile:
            merged = undo_in_file(self._objects, departure, path, edit.new)
            new = back.new if isinstance(merged, Conflict) else merged
            if new != content:
                edits.append(edit._replace(old=content, new=new))
            content = new
        if content != back.new:
            edits.append(back._replace(old=content))
        return edits

    def _read_lines(self, entry: Entry | None) -> frozenset[bytes]:
        if not entry or not entry.is_file:
            return frozenset()
        return frozenset(line.strip() for line in self._objects.read(entry.oid).split(b"\n")) - {b""}


def _content_at(edits: list[_FileEdit], snapshot: int, original: Entry | None) -> Entry | None:
    made = bisect_right(edits, snapshot, key=lambda edit: edit.number)
    return edits[made - 1].new if made else original
