"""Cuts a change into the pieces that can be undone one at a time."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from culprit_mcp.trees.objects import Entry, FileChange, Objects
from culprit_mcp.trees.words import LINE

_FILE_START = re.compile(rb"^(?=diff --git )", re.MULTILINE)
HUNK_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_NUMBER = re.compile(r"\b\d[\d.]*")
_WORD_OR_SIGN = re.compile(r"\w+|[^\w\s]")


class Spans(NamedTuple):
    """The lines that a hunk covers in the old file and in the new one, counted from 0."""

    old: range
    new: range


@dataclass(frozen=True)
class Hunk:
    """A part of a change to one file, with its text as `git diff` shows it."""

    file: FileChange
    text: str
    # None when it stands for the whole file: one that was added, deleted, renamed or changed in mode, or is not text.
    spans: Spans | None = None

    def lines(self, sign: str) -> list[str]:
        """The lines that it added ("+") or removed ("-"), without the sign."""
        body = self.text
        if self.spans is None:  # The file's own header has lines that begin with those signs too.
            body = body.partition("\n@@")[2]
        return [line[1:] for line in body.split("\n")[1:] if line.startswith(sign)]

    def swapped_words(self) -> tuple[frozenset[str], frozenset[str]]:
        """The words and signs that went, and those that came."""
        old = frozenset(_WORD_OR_SIGN.findall("\n".join(self.lines("-"))))
        new = frozenset(_WORD_OR_SIGN.findall("\n".join(self.lines("+"))))
        return old - new, new - old

    def alters_only_numbers(self) -> bool:
        old, new = ("\n".join(self.lines(sign)) for sign in "-+")
        return old != new and _NUMBER.sub("0", old) == _NUMBER.sub("0", new)


def hunks_of(objects: Objects, old: str, new: str) -> list[Hunk]:
    """The hunks between two trees, as `git diff` shows them."""
    diffs = iter(_FILE_START.split(objects.diff(old, new))[1:])
    hunks = []
    for file in objects.changes(old, new):
        diff = next(diffs)
        if _changes_type(file):  # Git shows that as a deletion and an addition.
            diff += next(diffs)
        hunks += _hunks_of_file(file, diff)
    return hunks


def with_pieces(hunks: list[Hunk]) -> list[Hunk]:
    """A change's hunks, and after them the pieces of each. Results name them by their place in this list."""
    pieces = [piece for hunk in hunks for piece in pieces_of(hunk)]
    return hunks + pieces


def pieces_of(hunk: Hunk) -> list[Hunk]:
    """The hunk's changes one by one, or nothing if it has only one.

    Git joins nearby changes in one hunk, and a fault often lies within three lines of something that is needed.
    """
    if not hunk.spans:
        return []
    old_at = hunk.spans.old.start
    new_at = hunk.spans.new.start
    lines = [line for line in hunk.text.split("\n")[1:] if line.startswith((" ", "-", "+"))]
    pieces = []
    for is_context, group in groupby(lines, lambda line: line.startswith(" ")):
        block = list(group)
        if is_context:
            old_at += len(block)
            new_at += len(block)
            continue
        for removed, added in _replacements(block):
            spans = Spans(range(old_at, old_at + len(removed)), range(new_at, new_at + len(added)))
            header = f"@@ -{_format_span(spans.old)} +{_format_span(spans.new)} @@"
            text = "".join(f"{line}\n" for line in (header, *removed, *added))
            pieces.append(Hunk(hunk.file, text, spans))
            old_at = spans.old.stop
            new_at = spans.new.stop
    return pieces if len(pieces) > 1 else []


def reversal(objects: Objects, hunks: Collection[Hunk]) -> list[FileChange]:
    """For each file, a change that consists of just these hunks and that ends where the real one did."""
    changes = []
    for file in dict.fromkeys(hunk.file for hunk in hunks):
        all_spans = [hunk.spans for hunk in hunks if hunk.file == file and hunk.spans]
        if not (all_spans and file.old and file.new):
            changes.append(file)
            continue
        old_lines = LINE.findall(objects.read(file.old.oid))
        lines = LINE.findall(objects.read(file.new.oid))
        # From the end, so that the numbers of the earlier lines stay right.
        for old, new in sorted(all_spans, key=lambda spans: spans.new.start, reverse=True):
            lines[new.start : new.stop] = old_lines[old.start : old.stop]
        without_hunks = Entry(file.old.mode, objects.write(b"".join(lines)))
        changes.append(file._replace(old=without_hunks))
    return changes


def spans_of(header: re.Match[bytes]) -> Spans:
    """From a match of `HUNK_HEADER`."""
    return Spans(_parse_span(header[1], header[2]), _parse_span(header[3], header[4]))


def _changes_type(file: FileChange) -> bool:
    """As from a file to a link. A mode's first two digits are its type."""
    if not file.old or not file.new:
        return False
    return file.old.mode[:2] != file.new.mode[:2]


def _hunks_of_file(file: FileChange, diff: bytes) -> list[Hunk]:
    headers = list(HUNK_HEADER.finditer(diff))
    if not (headers and file.is_edit_in_place and file.new and file.new.is_file):
        return [Hunk(file, diff.decode(errors="replace"))]
    ends = [header.start() for header in headers[1:]] + [len(diff)]
    hunks = []
    for header, end in zip(headers, ends, strict=True):
        hunks.append(Hunk(file, diff[header.start() : end].decode(errors="replace"), spans_of(header)))
    return hunks


def _replacements(block: list[str]) -> list[tuple[list[str], list[str]]]:
    """Cuts adjacent changed lines into pairs of those removed and those added for them."""
    removed = [line for line in block if line.startswith("-")]
    added = [line for line in block if line.startswith("+")]
    if len(removed) != len(added):
        return [(removed, added)]
    # As many lines came as went, so each was most likely edited in place.
    return [([old], [new]) for old, new in zip(removed, added, strict=True)]


def _parse_span(start: bytes, count: bytes | None) -> range:
    """A diff counts lines from 1, and numbers an empty span by the line before it."""
    length = 1 if count is None else int(count)
    first = int(start) - 1 if length else int(start)
    return range(first, first + length)


def _format_span(span: range) -> str:
    """The reverse of `_parse_span`."""
    start = span.start + 1 if span else span.start
    return f"{start},{len(span)}"
