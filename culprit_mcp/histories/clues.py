"""Turns what today's failure read and printed into a prior. A wrong clue costs runs, never the answer."""

import re
from collections.abc import Callable
from posixpath import basename

import numpy as np

from culprit_mcp.histories.testfiles import is_test_path
from culprit_mcp.search.evidence import Run
from culprit_mcp.search.graph import Floats, Mask
from culprit_mcp.trees.objects import FileChange

_UNREAD, _UNREAD_BUT_NEW_OR_GONE, _ONLY_TESTS = 0.004, 0.3, 0.4
_NAMED_FILE, NAMED_LINE, BEFORE_A_SEEN_PASS = 4, 6, 0.02
AFTER_A_SEEN_FAILURE = 0.02
_PLACE = re.compile(r'([^\s"\'():]+\.\w+)(?:", line |:|\()(\d+)')
# The presence of such a file, unread, changes nothing.
_PROSE = re.compile(r"(?i)\.(?:md|rst|adoc|png|jpe?g|gif|svg)$|(?:^|/)docs?/")


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def files_read(failures: list[Run]) -> set[str] | None:
    """None when access times told nothing, as on a noatime mount."""
    known = [run.read for run in failures if run.read is not None]
    return {path for paths in known for path in paths} if known else None


def named_places(failures: list[Run], paths: set[str]) -> set[tuple[str, int]]:
    """The files and lines of `paths` that the output names."""
    by_name: dict[str, list[str]] = {}
    for path in paths:
        by_name.setdefault(basename(path), []).append(path)
    return {
        (path, int(line))
        for run in failures[:3]
        for named, line in _PLACE.findall(run.output)
        for path in by_name.get(basename(named), [])
        if f"/{named}".endswith(f"/{path}") or f"/{path}".endswith(f"/{named}")
    }


def weigh(
    changes: list[list[FileChange]], read: set[str] | None, named: set[str], exists_today: Callable[[str], bool]
) -> tuple[Floats, Mask]:
    """A weight for each change, and whether it is inert."""
    weights, inert = np.ones(len(changes)), np.zeros(len(changes), dtype=bool)
    for node, files in enumerate(changes):
        relevant = files
        if read is not None:
            relevant = [file for file in files if file.path in read]
            # A file can matter by being there, or by its mode, and one that is gone is never read.
            unseen = [file for file in files if not is_prose(file.path) and not _is_rewrite(file, exists_today)]
            if not relevant:
                inert[node] = not unseen
                weights[node] = _UNREAD_BUT_NEW_OR_GONE if unseen else _UNREAD
                continue
        if all(is_test_path(file.path) for file in relevant):
            weights[node] = _ONLY_TESTS
        elif any(file.path in named and not is_test_path(file.path) for file in files):
            weights[node] = _NAMED_FILE
    return weights, inert


def _is_rewrite(file: FileChange, exists_today: Callable[[str], bool]) -> bool:
    return bool(
        file.old and file.new and file.new.is_file and file.old.mode == file.new.mode and exists_today(file.path)
    )
