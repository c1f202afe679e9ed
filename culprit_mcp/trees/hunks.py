"""Cuts a change into the pieces that can be undone one at a time."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import groupby

from culprit_mcp.trees.objects import Entry, FileChange, Objects

_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


@dataclass(frozen=True)
class Hunk:
    file: FileChange
    text: str
    # The old and new lines that it spans. None when it stands for the whole file: one that was
    # added, deleted, renamed or changed in mode, or that is not text.
    spans: tuple[range, range] | None = None

    def lines(self, sign: str) -> list[str]:
        body = self.text.partition("\n@@")[2] if self.spans is None else self.text
        return [line[1:] for line in body.split("\n")[1:] if line.startswith(sign)]

    def swapped_words(self) -> tuple[frozenset[str], frozenset[str]]:
        """The words and signs that went, and those that came."""
        old, new = (frozenset(re.findall(r"\w+|[^\w\s]", "\n".join(self.lines(sign)))) for sign in "-+")
        return old - new, new - old


def hunks_of(objects: Objects, old: str, new: str) -> list[Hunk]:
    """The hunks between two trees, as `git diff` shows them."""
    sections = iter(re.split(rb"(?m)^(?=diff --git )", objects.diff(old, new))[1:])
    found = []
    for file in objects.changes(old, new):
        section = next(sections)
        if file.old and file.new and file.old.mode[:2] != file.new.mode[:2]:
            section += next(sections)  # Git shows a change of type as a deletion and an addition.
        headers = list(_HEADER.finditer(section))
        edited = (
            file.old and file.new and file.new.is_file and (file.old_path, file.old.mode) == (file.path, file.new.mode)
        )
        if not (edited and headers):
            found.append(Hunk(file, section.decode(errors="replace")))
            continue
        for header, end in zip(headers, [*(other.start() for other in headers[1:]), None], strict=True):
            spans = _span(*header.group(1, 2)), _span(*header.group(3, 4))
            found.append(Hunk(file, section[header.start() : end].decode(errors="replace"), spans))
    return found


def with_pieces(hunks: list[Hunk]) -> list[Hunk]:
    """A change's hunks, and after them the pieces of each. Results name them by their place in this list."""
    return [*hunks, *(piece for hunk in hunks for piece in pieces_of(hunk))]


def pieces_of(hunk: Hunk) -> list[Hunk]:
    """The hunk's changes one by one, since a fault often lies within three lines of something that is needed."""
    if not hunk.spans:
        return []
    old_at, new_at = hunk.spans[0].start, hunk.spans[1].start
    lines = [line for line in hunk.text.split("\n")[1:] if line.startswith((" ", "-", "+"))]
    pieces = []
    for is_context, run in groupby(lines, lambda line: line.startswith(" ")):
        block = list(run)
        if is_context:
            old_at, new_at = old_at + len(block), new_at + len(block)
            continue
        removed, added = ([line for line in block if line.startswith(sign)] for sign in "-+")
        # As many lines came as went, so each was most likely edited in place.
        pairs = [([old], [new]) for old, new in zip(removed, added, strict=False)]
        for olds, news in pairs if len(removed) == len(added) else [(removed, added)]:
            spans = range(old_at, old_at + len(olds)), range(new_at, new_at + len(news))
            header = f"@@ -{_numbered(spans[0])} +{_numbered(spans[1])} @@"
            pieces.append(Hunk(hunk.file, "".join(f"{line}\n" for line in (header, *olds, *news)), spans))
            old_at, new_at = spans[0].stop, spans[1].stop
    return pieces if len(pieces) > 1 else []


def reversal(objects: Objects, hunks: Collection[Hunk]) -> list[FileChange]:
    """For each file, a change that consists of just these hunks and that ends where the real one did."""
    changes = []
    for file in dict.fromkeys(hunk.file for hunk in hunks):
        spans = [hunk.spans for hunk in hunks if hunk.file == file and hunk.spans]
        if not (spans and file.old and file.new):
            changes.append(file)
            continue
        old, lines = (re.findall(rb"[^\n]*\n|[^\n]+", objects.read(entry.oid)) for entry in (file.old, file.new))
        for before, after in sorted(spans, key=lambda pair: -pair[1].start):
            lines[after.start : after.stop] = old[before.start : before.stop]
        changes.append(file._replace(old=Entry(file.old.mode, objects.write(b"".join(lines)))))
    return changes


def _numbered(span: range) -> str:
    return f"{span.start + 1 if span else span.start},{len(span)}"


def _span(start: bytes, count: bytes | None) -> range:
    """An empty span is numbered by the line before it, and any other by its first line."""
    length = 1 if count is None else int(count)
    first = int(start) - bool(length)
    return range(first, first + length)
