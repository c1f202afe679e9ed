"""Cuts a change into the pieces that can be undone one at a time."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from culprit_mcp.histories.objects import Entry, FileChange, Objects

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


def _span(start: bytes, count: bytes | None) -> range:
    """An empty span is numbered by the line before it, and any other by its first line."""
    length = 1 if count is None else int(count)
    first = int(start) - bool(length)
    return range(first, first + length)
