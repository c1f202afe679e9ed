"""Which changes touched each line of today's files.

Unlike `git blame`, it goes on past the last change to a line, and it knows where code was removed. It walks back from
today, and keeps for each version of a file the *place* of every line: the line of today's that it became.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from culprit_mcp.histories.alignment import Act, Alignment, align
from culprit_mcp.histories.blob_diffs import BlobDiff, BlobPair, diff_blobs
from culprit_mcp.histories.diffs import Diffs
from culprit_mcp.histories.history import Node, fetch_files
from culprit_mcp.histories.lineage import Lineage, Revision
from culprit_mcp.trees.hunks import Hunk
from culprit_mcp.trees.objects import Objects

# The walk stops at either limit, which keeps it to a few seconds. A partial clone fetches no more than it walks.
_MAX_REVISIONS = 2000
_MAX_CHANGED_LINES = 150_000
_REVISIONS_AT_ONCE = 250  # Each batch takes two git processes.
# A file beyond either of these is generated or minified, and is left out.
_LARGEST_FILE = 1 << 20  # Bytes.
_LONGEST_LINE = 10_000
_SHORTEST_TELLING_LINE = 20  # Characters. A line this long that turns up in another file was moved there.


class Fate(IntEnum):
    """What later changes made of a line. A greater one leaves less of it."""

    KEPT = 0  # It may have been moved or restyled.
    REWRITTEN = 1
    GONE = 2  # Its place is the line that follows where it was.


class Place(NamedTuple):
    """Where a line of an earlier version is today."""

    line: int  # From 0. One past the last line is the end of the file.
    fate: Fate


class Touch(NamedTuple):
    """What one change did at one line."""

    node: int
    act: Act
    path: str  # Today's.
    place: Place
    path_then: str  # With `line_then`, where it was just after the change.
    line_then: int
    written: str  # Empty for a removal.
    removed: str  # The code that the change took out there, or wrote over.

    def lies_in(self, hunk: Hunk) -> bool:
        """For a hunk of the same change."""
        if self.path_then != hunk.file.path:
            return False
        if not hunk.spans:
            return True
        lines = hunk.spans.new
        return self.line_then in lines or (self.act is Act.REMOVED and self.line_then == lines.stop)


@dataclass
class Blame:
    """The touches to some of today's files, newest first."""

    texts: dict[str, str]  # Of the files, today.
    touches: list[Touch] = field(default_factory=list)
    # Each node with a path that it changed, if `touches` covers that. The oldest of a long history are left out.
    followed: set[tuple[int, str]] = field(default_factory=set)


class Blamer:
    """Blames the files of one history, and remembers the answers."""

    def __init__(self, objects: Objects, nodes: list[Node], diffs: Diffs) -> None:
        self._objects = objects
        self._nodes = nodes
        self._lineage = Lineage(objects, nodes, diffs)
        self._blames: dict[tuple[str, frozenset[str]], Blame] = {}

    def blame(self, today: str, paths: Collection[str]) -> Blame:
        """Of those of `paths` that are files of an ordinary size in the tree `today`."""
        key = (today, frozenset(paths))
        if key not in self._blames:
            self._blames[key] = self._walk_back(today, paths)
        return self._blames[key]

    def _walk_back(self, today: str, paths: Collection[str]) -> Blame:
        oids = {path: entry.oid for path, entry in self._objects.entries(today, paths).items() if entry.is_file}
        contents = self._objects.read_many(oids.values())
        oids = {path: oid for path, oid in oids.items() if _is_of_an_ordinary_size(contents[oid])}
        walk = _Walk(oids, {path: contents[oid].decode(errors="replace") for path, oid in oids.items()})
        revisions = islice(self._lineage.revisions(oids), _MAX_REVISIONS)
        while not walk.is_spent and (batch := list(islice(revisions, _REVISIONS_AT_ONCE))):
            pairs = walk.pairs_for(batch)
            fetch_files(self._nodes, {oid for pair in pairs for oid in pair if oid})
            diffs = diff_blobs(self._objects, pairs)
            for revision in batch:
                if not walk.is_spent:
                    walk.step_over(revision, diffs)
        return walk.blame


class _Walk:
    """One walk back from today. It must be given the revisions newest first."""

    def __init__(self, today: dict[str, str], texts: dict[str, str]) -> None:
        """`today` has the id of each file's content."""
        self.blame = Blame(texts)
        self._today = today
        self._changed_lines = 0
        self._places: dict[tuple[str, str], list[Place]] = {}  # By today's path and a content's id.
        for path, text in texts.items():
            self._places[path, today[path]] = [Place(line, Fate.KEPT) for line in range(text.count("\n") + 2)]
        self._telling_lines = _telling_lines(texts)

    @property
    def is_spent(self) -> bool:
        return self._changed_lines > _MAX_CHANGED_LINES

    def pairs_for(self, revisions: list[Revision]) -> list[BlobPair]:
        """What must be compared to step over these."""
        reached = set(self._places)
        pairs: list[BlobPair] = []
        for revision in revisions:
            if (revision.path, revision.new) not in reached:
                pairs.append((revision.new, self._today[revision.path]))
            pairs += [(old, revision.new) for old in revision.olds]
            reached |= {(revision.path, oid) for oid in (revision.new, *revision.olds) if oid}
        return list(dict.fromkeys(pairs))

    def step_over(self, revision: Revision, diffs: dict[BlobPair, BlobDiff]) -> None:
        path, new = revision.path, revision.new
        # No later revision began with this content, as when a merge dropped it or a checkout converted it.
        if (path, new) not in self._places:
            self._compare(path, (new, self._today[path]), diffs)
        first, *others = [self._compare(path, (old, new), diffs) for old in revision.olds]
        self._note_touches(revision, diffs[revision.olds[0], new], first, others)
        self.blame.followed |= {(revision.node, path_then) for path_then in revision.paths_then}

    def _compare(self, path: str, pair: BlobPair, diffs: dict[BlobPair, BlobDiff]) -> Alignment:
        """Aligns two contents, and works out the places of the old from those of the new."""
        old, new = pair
        diff = diffs[pair]
        self._changed_lines += len(diff.old) + len(diff.new)
        alignment = align(path, diff.blocks, diff.old, diff.new)
        if old and (path, old) not in self._places:
            self._places[path, old] = _earlier_places(self._places[path, new], diff, alignment)
        return alignment

    def _note_touches(self, revision: Revision, diff: BlobDiff, own: Alignment, others: list[Alignment]) -> None:
        """`others` compare a merge with its other parents. It did only what differs from all of them."""
        places = self._places[revision.path, revision.new]
        written_over: defaultdict[int, str] = defaultdict(str)
        for old_line, heir in own.heirs.items():
            written_over[heir] += diff.old[old_line] + "\n"
        acts = [(line, act, diff.new[line], written_over[line]) for line, act in own.acts.items()]
        acts += [(line, Act.REMOVED, "", code) for line, code in own.removals.items()]
        for line, act, written, removed in acts:
            if not all(line in (other.removals if act is Act.REMOVED else other.acts) for other in others):
                continue
            path, place = revision.path, places[line]
            if place.fate is Fate.REWRITTEN and act is Act.REMOVED:  # That is the fate of the line after the gap.
                place = Place(place.line, Fate.KEPT)
            if place.fate is Fate.GONE and act is Act.WROTE:
                path, place = self._telling_lines.get(written.strip(), (path, place))
            touch = Touch(revision.node, act, path, place, revision.paths_then[0], line, written, removed)
            self.blame.touches.append(touch)


def _is_of_an_ordinary_size(content: bytes) -> bool:
    return len(content) <= _LARGEST_FILE and max(map(len, content.split(b"\n"))) <= _LONGEST_LINE


def _earlier_places(places: list[Place], diff: BlobDiff, alignment: Alignment) -> list[Place]:
    earlier: list[Place] = []
    copied = 0
    for block in diff.blocks:
        earlier += places[copied : block.new.start]
        copied = block.new.stop
        for line in block.old:
            heir = alignment.heirs.get(line)
            if heir is None:
                earlier.append(Place(places[block.new.start].line, Fate.GONE))
            elif alignment.acts[heir] is Act.WROTE:
                earlier.append(Place(places[heir].line, max(places[heir].fate, Fate.REWRITTEN)))
            else:
                earlier.append(places[heir])
    return earlier + places[copied:]


def _telling_lines(texts: dict[str, str]) -> dict[str, tuple[str, Place]]:
    """Where each long line is today, if it is there only once."""
    found = {}
    counts: Counter[str] = Counter()
    for path, text in texts.items():
        for number, line in enumerate(map(str.strip, text.split("\n"))):
            if len(line) >= _SHORTEST_TELLING_LINE:
                found[line] = (path, Place(number, Fate.KEPT))
                counts[line] += 1
    return {line: place for line, place in found.items() if counts[line] == 1}
