"""Compares any number of pairs of file contents with one `git diff`."""

import re
from dataclasses import dataclass, field

from culprit_mcp.trees.hunks import HUNK_HEADER, Spans, spans_of
from culprit_mcp.trees.objects import FILE, Objects
from culprit_mcp.trees.raw_objects import NewObjects, TreeItem

BlobPair = tuple[str | None, str]  # The ids of an old and a new content. None for a file that was not there.

_FILE_HEADER = re.compile(rb"diff --git a/(\d+) ")
_OPTIONS = ("-p", "-U0", "--text", "--no-renames", "--ignore-cr-at-eol", "--histogram")


@dataclass
class BlobDiff:
    """The blocks of lines that differ, and the text of those lines by their place from 0."""

    blocks: list[Spans] = field(default_factory=list)
    old: dict[int, str] = field(default_factory=dict)
    new: dict[int, str] = field(default_factory=dict)


def diff_blobs(objects: Objects, pairs: list[BlobPair]) -> dict[BlobPair, BlobDiff]:
    """The contents are put in two trees, each pair under its number, so git needs nothing else of their commits."""
    trees = NewObjects(objects.git, objects.object_format)
    old_tree = trees.add_tree(_numbered([old for old, _ in pairs]))
    new_tree = trees.add_tree(_numbered([new for _, new in pairs]))
    trees.store()

    diffs = {pair: BlobDiff() for pair in pairs}
    diff = BlobDiff()
    old_at = new_at = 0
    for line in objects.git("diff-tree", *_OPTIONS, old_tree, new_tree).split(b"\n"):
        if header := _FILE_HEADER.match(line):
            diff = diffs[pairs[int(header[1])]]
        elif header := HUNK_HEADER.match(line):
            block = spans_of(header)
            diff.blocks.append(block)
            old_at, new_at = block.old.start, block.new.start
        elif diff.blocks and line.startswith(b"-"):
            diff.old[old_at] = line[1:].decode(errors="replace")
            old_at += 1
        elif diff.blocks and line.startswith(b"+"):
            diff.new[new_at] = line[1:].decode(errors="replace")
            new_at += 1
    return diffs


def _numbered(oids: list[str | None]) -> list[TreeItem]:
    """With leading zeros, so that they are in git's order."""
    return [TreeItem(FILE.encode(), b"%09d" % number, oid) for number, oid in enumerate(oids) if oid]
