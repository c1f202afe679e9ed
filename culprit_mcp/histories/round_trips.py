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

_COMPARED_DEPARTURES = 3


class Step(NamedTuple):
    """One edit's change to one file."""

    edit: int
    old: Entry | None
    new: Entry | None
    by_git: bool


class RoundTrips:
    def __init__(self, objects: Objects, edits: list[Snapshot], followed: Collection[int] = ()) -> None:
        """What git restored in the `followed` edits is taken to have never left, even if an agent had removed it."""
        self.objects = objects
        self._lines = cache(self._read_lines)
        self._recorded: defaultdict[str, list[Step]] = defaultdict(list)
        self._straight: dict[str, list[Step]] = {}  # Only the files that made a round trip.
        changes = objects.changes_of_many([(edit.before, edit.commit) for edit in edits if edit.before])
        for edit, files in zip(edits, changes, strict=True):
            for file in files:
                if file.path not in edit.revealed and file.path not in edit.hidden:
                    self._add(file.path, Step(edit.number, file.old, file.new, edit.by_git), edit.number in followed)

    def overlay(self, snapshot: int) -> dict[str, Entry | None]:
        """The files in which that snapshot would differ, had nothing left."""
        found = {}
        for path, steps in self._straight.items():
            first = self._recorded[path][0].old
            content = _content_at(steps, snapshot, first)
            if content != _content_at(self._recorded[path], snapshot, first):
                found[path] = content
        return found

    def last_seen_at(self, edit: int) -> int | None:
        """The latest earlier snapshot that had content which `edit` restored."""
        found = []
        for steps in self._recorded.values():
            for index, step in enumerate(steps):
                if step.edit == edit:
                    found += [earlier.edit - 1 for earlier in steps[:index] if earlier.old == step.new][-1:]
        return max(found, default=None)

    def _add(self, path: str, step: Step, is_followed: bool) -> None:
        steps = self._straight.get(path, self._recorded[path])
        departure = self._departure(steps, step, is_followed) if step.by_git else None
        if departure is not None:
            self._straight[path] = steps[:departure] + self._staying(path, steps[departure:], step)
        elif path in self._straight:
            self._straight[path].append(step)
        self._recorded[path].append(step)

    def _departure(self, steps: list[Step], back: Step, is_followed: bool) -> int | None:
        """Which of the earlier steps `back` reverses."""
        compared = 0
        for index, step in reversed(list(enumerate(steps))):
            if step.old == back.new and (step.by_git or is_followed):
                return index
            if step.by_git and compared < _COMPARED_DEPARTURES:
                compared += 1
                if self._mostly_reverses(back, step):
                    return index
        return None

    def _mostly_reverses(self, back: Step, away: Step) -> bool:
        """As when a stash is popped onto a file that has changed meanwhile."""
        before, after = self._lines(away.old), self._lines(away.new)
        added, removed = self._lines(back.new) - self._lines(back.old), self._lines(back.old) - self._lines(back.new)
        taken_back = len((before - after) & added) + len((after - before) & removed)
        return 2 * taken_back > len(before ^ after)

    def _staying(self, path: str, trip: list[Step], back: Step) -> list[Step]:
        """The steps of a trip, and the return from it, as they would have been with no departure."""
        away, *meanwhile = trip
        content, steps = away.old, []
        for step in meanwhile if away.old != back.new else []:
            merged = undo_in_file(self.objects, FileChange(path, path, away.old, away.new), path, step.new)
            new = back.new if isinstance(merged, Conflict) else merged
            if new != content:
                steps.append(step._replace(old=content, new=new))
            content = new
        if content != back.new:
            steps.append(back._replace(old=content))
        return steps

    def _read_lines(self, entry: Entry | None) -> frozenset[bytes]:
        if not entry or not entry.is_file:
            return frozenset()
        return frozenset(line.strip() for line in self.objects.read(entry.oid).split(b"\n")) - {b""}


def _content_at(steps: list[Step], snapshot: int, first: Entry | None) -> Entry | None:
    index = bisect_right(steps, snapshot, key=lambda step: step.edit)
    return steps[index - 1].new if index else first
