"""Carries lines back through the edits, until each meets the one that wrote it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from shadow.blame.patches import LARGEST_BATCH, FilePatch, Patches
from shadow.blame.sources import MOVE_WINDOW, Source, SourceFinder
from shadow.timeline import Snapshot

_FIRST_BATCH = 60  # Edits. Most lines that anybody asks about are recent.

Place = tuple[str, int]  # A path, and a line from 0.
# For each line of one version of a file, the lines of today's that it became, of those that are asked about.
_Heirs = list[tuple[Place, ...]]


class Origin(NamedTuple):
    """Where a line first appears."""

    edit: Snapshot | None  # None if it was there before all the edits.
    path: str  # With `line`, where it was then.
    line: int


def origins(patches: Patches, edits: Sequence[Snapshot], places: Iterable[Place]) -> dict[Place, Origin]:
    """`edits` are oldest first, and lead to the files in which the `places` are."""
    walk = _Walk(patches, edits)
    for place in places:
        walk.follow(*place, (place,))
    return walk.back_to_the_start()


class _Walk:
    """One walk. A line that was joined from several is followed to them all, and the latest writer counts."""

    def __init__(self, patches: Patches, edits: Sequence[Snapshot]) -> None:
        self._patches = patches
        self._edits = edits
        self._files: dict[str, _Heirs] = {}
        self._asked: set[Place] = set()
        self._found: dict[Place, Origin] = {}
        # Lines that were away for a while, by the edit that took them away.
        self._away: defaultdict[int, list[tuple[Source, tuple[Place, ...]]]] = defaultdict(list)
        self._batch = _FIRST_BATCH

    def follow(self, path: str, line: int, heirs: tuple[Place, ...]) -> None:
        lines = self._files.setdefault(path, [])
        lines += [()] * (line + 1 - len(lines))
        lines[line] += heirs
        self._asked.update(heirs)

    def back_to_the_start(self) -> dict[Place, Origin]:
        for index in reversed(range(len(self._edits))):
            edit = self._edits[index]
            for path in edit.revealed:
                self._end_at(edit, path)
            if self._changes_a_followed_file(edit):
                self._step_over(index)
            for source, heirs in self._away.pop(edit.number, []):
                self.follow(source.path, source.line, heirs)
            if len(self._found) == len(self._asked):
                break
        for path in list(self._files):
            self._end_at(None, path)
        return self._found

    def _changes_a_followed_file(self, edit: Snapshot) -> bool:
        return not self._files.keys().isdisjoint(edit.files)

    def _step_over(self, index: int) -> None:
        edit = self._edits[index]
        if not (self._patches.has(edit) and self._patches.has(self._edits[max(index - MOVE_WINDOW, 0)])):
            self._load_from(index)
        finder = SourceFinder(self._patches, self._edits, index)
        earlier = {}
        for file in self._patches.of(edit):
            if file.path in self._files:
                earlier[file.old_path] = self._before(file, edit, finder)
        earlier.pop("", None)
        for path, lines in earlier.items():
            others = self._files.pop(path, [])
            self._files[path] = lines
            for line, heirs in enumerate(others):
                self.follow(path, line, heirs)

    def _before(self, file: FilePatch, edit: Snapshot, finder: SourceFinder) -> _Heirs:
        lines = self._files.pop(file.path)
        for hunk in reversed(file.hunks):  # From the end, so that the earlier lines keep their places.
            start, end = hunk.new.start, hunk.new.start + len(hunk.new.lines)
            if start >= len(lines):
                continue
            old: _Heirs = [()] * len(hunk.old.lines)
            followed = {line: heirs for line, heirs in enumerate(lines[start:end]) if heirs}
            added = hunk.new.changed.intersection(followed)
            sources = finder.sources(file, hunk, added) if added else {}
            for line, heirs in followed.items():
                if line in sources:
                    for source in sources[line]:
                        self._away[source.before].append((source, heirs))
                elif line in hunk.kept:
                    old[hunk.kept[line]] = heirs
                else:
                    self._settle(heirs, Origin(edit, file.path, start + line))
            lines[start:end] = old
        return lines

    def _load_from(self, index: int) -> None:
        """The next edits to the followed files, and those around each that may be the other half of a move."""
        wanted: set[int] = set()
        while index >= 0 and len(wanted) < self._batch:
            if self._changes_a_followed_file(self._edits[index]):
                wanted.update(range(max(index - MOVE_WINDOW, 0), min(index + MOVE_WINDOW + 1, len(self._edits))))
            index -= 1
        self._patches.load(self._edits[own] for own in sorted(wanted, reverse=True))
        self._batch = min(4 * self._batch, LARGEST_BATCH)

    def _end_at(self, edit: Snapshot | None, path: str) -> None:
        for line, heirs in enumerate(self._files.pop(path, [])):
            self._settle(heirs, Origin(edit, path, line))

    def _settle(self, heirs: tuple[Place, ...], origin: Origin) -> None:
        for place in heirs:
            self._found.setdefault(place, origin)
