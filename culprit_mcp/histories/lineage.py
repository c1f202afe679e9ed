"""Follows today's files back through a history, across renames and merges, to list the changes to each."""

from collections.abc import Collection, Iterator
from posixpath import splitext
from typing import NamedTuple

from culprit_mcp.histories.diffs import Diffs
from culprit_mcp.histories.history import Node, fetch_files
from culprit_mcp.trees.objects import Entry, FileChange, Objects

# A file that was edited as it was renamed costs a git process to recognise. After this many, it counts as new.
_MAX_RENAME_SEARCHES = 30
_MAX_RENAME_CANDIDATES = 400  # Files added and deleted in one change. A partial clone must fetch them.
_MERGES_AT_ONCE = 200


class Revision(NamedTuple):
    """One change to a file that exists today."""

    node: int
    path: str  # Today's.
    paths_then: tuple[str, ...]  # In that change: two if it renamed the file.
    new: str  # The id of its content.
    olds: tuple[str | None, ...]  # The same in each parent, or None where it was not there.


class Lineage:
    """Lists the revisions of files. It reads a file's content only to recognise a rename."""

    def __init__(self, objects: Objects, nodes: list[Node], diffs: Diffs) -> None:
        self._objects = objects
        self._nodes = nodes
        self._diffs = diffs
        self._renames: dict[int, dict[str, FileChange]] = {}  # By node and new path.
        self._from_other_parents: dict[int, list[dict[str, FileChange]]] = {}

    def revisions(self, paths: Collection[str]) -> Iterator[Revision]:
        """Newest first."""
        today = {path: path for path in paths}  # From each name that a file has had.
        for node in reversed(range(len(self._nodes))):
            earlier_names = {}
            for file in self._diffs.files[node]:
                if file.path not in today or not (file.new and file.new.is_file):
                    continue
                change = file if file.old else self._as_a_rename(node, file)
                olds = (_content(change.old), *self._in_other_parents(node, file))
                paths_then = tuple(dict.fromkeys([change.path, change.old_path]))
                yield Revision(node, today[file.path], paths_then, file.new.oid, olds)
                earlier_names[change.old_path] = today[file.path]
            today |= earlier_names

    def _as_a_rename(self, node: int, added: FileChange) -> FileChange:
        """`added` itself, if it came from no other file."""
        files = self._diffs.files[node]
        deleted = [file for file in files if not file.new]
        for file in deleted:
            if file.old == added.new:
                return added._replace(old_path=file.path, old=file.old)
        has_a_source = any(splitext(file.path)[1] == splitext(added.path)[1] for file in deleted)
        if has_a_source and node not in self._renames and len(self._renames) < _MAX_RENAME_SEARCHES:
            self._renames[node] = self._find_renames(node)
        return self._renames.get(node, {}).get(added.path, added)

    def _find_renames(self, node: int) -> dict[str, FileChange]:
        change = self._nodes[node]
        assert change.before
        unpaired = [file.old or file.new for file in self._diffs.files[node] if not (file.old and file.new)]
        if len(unpaired) > _MAX_RENAME_CANDIDATES:
            return {}
        fetch_files(self._nodes, [entry.oid for entry in unpaired if entry and entry.is_file])
        return {file.path: file for file in self._objects.changes(change.before, change.end) if file.is_rename}

    def _in_other_parents(self, node: int, file: FileChange) -> list[str | None]:
        if len(self._nodes[node].parents) < 2:
            return []
        if node not in self._from_other_parents:
            self._compare_merges(up_to=node)
        differences = [by_path.get(file.path) for by_path in self._from_other_parents[node]]
        return [_content(difference.old if difference else file.new) for difference in differences]

    def _compare_merges(self, up_to: int) -> None:
        """The next merges will be asked about too, so one git process compares them all."""
        nodes = self._nodes
        merges = [node for node in range(up_to + 1) if len(nodes[node].parents) > 1][-_MERGES_AT_ONCE:]
        sides = [(node, nodes[parent].commit) for node in merges for parent in nodes[node].parents[1:]]
        if checkout := nodes[up_to].checkout:
            checkout.fetch([commit for _, commit in sides], contents=False)
        compared = self._objects.changes_of_many([(commit, nodes[node].end) for node, commit in sides])
        self._from_other_parents = {node: [] for node in merges}
        for (node, _), files in zip(sides, compared, strict=True):
            self._from_other_parents[node].append({file.path: file for file in files})


def _content(entry: Entry | None) -> str | None:
    return entry.oid if entry and entry.is_file else None
