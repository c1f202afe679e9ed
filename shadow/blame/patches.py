"""Reads the diffs of many edits in bulk."""

import codecs
import os
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from shadow.git import Git
from shadow.timeline import Snapshot

# The context shows whether a comma or a bracket matters, and joins the changes that a formatter made to one statement.
_OPTIONS = ("--stdin", "--always", "-r", "-p", "-U2", "-M", "--no-prefix")
_COMMIT = re.compile(rb"^([0-9a-f]{40,64})\n", re.MULTILINE)
_HUNK = re.compile(rb"\n@@ -(\d+)(,0)?\S* \+(\d+)(,0)?[^\n]*")
_PATH = re.compile(rb"^(---|\+\+\+|rename from|rename to) ([^\t\n]*)", re.MULTILINE)
_REMOVED = re.compile(rb"\n-([^\n]+)")
_LOOKS = b" \t\r'\",;()\\"
LARGEST_BATCH = 1000  # Edits. Their diffs take memory.
_SHARE = 250  # Edits for one git process. Several run at once.
# Otherwise glibc hands the memory of each diff back and asks for it again, which takes nearly half of git's time.
_KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(64 << 20), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}


def roughly(line: bytes) -> bytes:
    """Without all that a formatter might change. Lines that differ in this are surely not the same code."""
    return line.translate(None, _LOOKS)


class Stretch:
    """Adjacent lines of one version of a file."""

    def __init__(self, path: str, start: int) -> None:
        self.path = path
        self.start = start  # From 0.
        self.lines: list[bytes] = []
        self.changed: set[int] = set()  # Those that a diff adds or removes, by their place in `lines`.
        self.keys: list[bytes] | None = None  # Kept here by `matching`.

    @cached_property
    def rough_lines(self) -> set[bytes]:
        """Of the changed ones."""
        return {roughly(self.lines[index]) for index in self.changed} - {b""}


class Hunk:
    """A stretch before an edit, and after it."""

    def __init__(self, old: Stretch, new: Stretch, text: bytes) -> None:
        self.old = old
        self.new = new
        self.kept: dict[int, int] = {}  # From each unchanged line's place in `new` to that in `old`.
        for line in text.split(b"\n"):
            sign = line[:1]
            if sign == b" ":
                self.kept[len(new.lines)] = len(old.lines)
                old.lines.append(line[1:])
                new.lines.append(line[1:])
            elif sign in (b"-", b"+"):
                side = old if sign == b"-" else new
                side.changed.add(len(side.lines))
                side.lines.append(line[1:])


class FilePatch:
    """An edit's change to one file's lines or name. A path is empty where the file was not there."""

    def __init__(self, text: bytes) -> None:
        header, start, rest = text.partition(b"\n@@ ")
        paths = {kind: _path(written) for kind, written in _PATH.findall(header)}
        self.old_path = paths.get(b"rename from") or paths.get(b"---", "")
        self.path = paths.get(b"rename to") or paths.get(b"+++", "")
        self._body = start + rest

    @property
    def size(self) -> tuple[int, int]:
        """How many lines it added, and how many it removed."""
        return self._body.count(b"\n+"), self._body.count(b"\n-")

    @property
    def rough_removals(self) -> list[bytes]:
        return _REMOVED.findall(roughly(self._body))

    @cached_property
    def hunks(self) -> list[Hunk]:
        fields = _HUNK.split(self._body)
        hunks = []
        for index in range(1, len(fields), 5):
            old, old_is_empty, new, new_is_empty, text = fields[index : index + 5]
            # A diff counts lines from 1, and numbers an empty stretch by the line before it.
            old_side = Stretch(self.old_path, int(old) if old_is_empty else int(old) - 1)
            new_side = Stretch(self.path, int(new) if new_is_empty else int(new) - 1)
            hunks.append(Hunk(old_side, new_side, text))
        return hunks


class Patches:
    """The diffs of a store's edits. It holds only the batch that was loaded last."""

    def __init__(self, git: Git) -> None:
        self.git = git
        self._loaded: dict[int, list[FilePatch]] = {}
        self._removed: dict[int, set[bytes]] = {}
        self._sizes: dict[int, tuple[int, int]] = {}

    def has(self, edit: Snapshot) -> bool:
        return edit.number in self._loaded

    def load(self, edits: Iterable[Snapshot]) -> None:
        self._loaded = {}
        self._removed = {}
        self.add(edits)

    def add(self, edits: Iterable[Snapshot]) -> None:
        wanted = {edit.commit: edit for edit in edits if not self.has(edit)}
        if not wanted:
            return
        asked = [f"{edit.commit} {edit.before}\n".encode() for edit in wanted.values()]
        shares = [b"".join(asked[start : start + _SHARE]) for start in range(0, len(asked), _SHARE)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            fields = _COMMIT.split(b"".join(pool.map(self._diffs, shares)))
        for commit, text in zip(fields[1::2], fields[2::2], strict=True):
            edit = wanted[commit.decode()]
            files = [FilePatch(part) for part in (b"\n" + text).split(b"\ndiff --git ")[1:]]
            if edit.revealed or edit.hidden:
                unchanged = {*edit.revealed, *edit.hidden}
                files = [file for file in files if (file.path or file.old_path) not in unchanged]
            self._loaded[edit.number] = files
            sizes = [file.size for file in files]
            self._sizes[edit.number] = sum(added for added, _ in sizes), sum(removed for _, removed in sizes)

    def of(self, edit: Snapshot) -> list[FilePatch]:
        if not self.has(edit):
            self.add([edit])
        return self._loaded[edit.number]

    def removed_by(self, edit: Snapshot) -> set[bytes]:
        """Its lines, roughly."""
        if edit.number not in self._removed:
            self._removed[edit.number] = set().union(*(file.rough_removals for file in self.of(edit)))
        return self._removed[edit.number]

    def sizes(self, edits: Sequence[Snapshot]) -> list[tuple[int, int]]:
        """How many lines each added, and how many it removed."""
        unknown = [edit for edit in edits if edit.number not in self._sizes]
        for start in range(0, len(unknown), LARGEST_BATCH):
            self.load(unknown[start : start + LARGEST_BATCH])
        return [self._sizes[edit.number] for edit in edits]

    def _diffs(self, pairs: bytes) -> bytes:
        return self.git("diff-tree", *_OPTIONS, stdin=pairs, variables=_KEEP_MEMORY)


def _path(written: bytes) -> str:
    if written.startswith(b'"'):  # Quoted as in C.
        written = codecs.escape_decode(written[1:-1])[0]
    return "" if written == b"/dev/null" else os.fsdecode(written)
