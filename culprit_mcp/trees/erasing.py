"""Writes the store's history anew without some files. The old history stays until somebody prunes it."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from culprit_mcp.trees.objects import changes_by_commit, is_within
from culprit_mcp.trees.raw_objects import NewObjects, TreeItem, read_objects, tree_items
from shadow.git import Git
from shadow.listing import folders_of
from shadow.loose import object_id

_OBJECT_ID = re.compile(r"(?<![0-9a-f])[0-9a-f]{40}(?:[0-9a-f]{24})?(?![0-9a-f])")  # SHA-1 or SHA-256.


class FileVersion(NamedTuple):
    """One content at one path."""

    path: str
    oid: str


@dataclass
class Lineage:
    """All that the history holds of some paths."""

    versions: set[FileVersion]
    changed_in: dict[str, set[str]]  # By commit: the paths at which it changed them.
    copies: set[str]  # Other files of today that hold or continue the same content.


class Erasure:
    """The history that leads to the commits `tips`: what it holds of some paths, and a new one without that."""

    def __init__(self, git: Git, object_format: str, tips: Collection[str]) -> None:
        self._git = git
        self._format = object_format
        asked = "".join(f"{tip}\n" for tip in tips).encode()
        listing = git("rev-list", "--topo-order", "--reverse", "--stdin", stdin=asked)
        self._commits = listing.decode().split()  # Parents first.
        raw = git("diff-tree", "--stdin", "--always", "--root", "-r", "-M", "-z", "--raw", stdin=listing)
        self._changes = dict(zip(self._commits, changes_by_commit(raw), strict=True))
        self._empty = object_id("blob", b"", object_format)  # Empty files are alike without being related.

    def lineage(self, roots: set[str], today: set[FileVersion], on_disk: Collection[str]) -> Lineage:
        """Every version at or below `roots`, and what those were under names that are gone.

        `on_disk` are the blobs that lie there now, which may have been recorded under another name only.
        """
        recorded = {new for _, _, new in self._transitions() if new}
        living_paths = {version.path for version in today}

        versions = {version for version in recorded if is_within(version.path, roots)}
        contents = {*on_disk, *(version.oid for version in versions)} - {self._empty}
        versions |= {version for version in recorded if version.oid in contents and version.path not in living_paths}
        versions = self._with_predecessors(versions, today)
        contents |= {version.oid for version in versions} - {self._empty}

        copies = {version.path for version in recorded - versions if version.oid in contents}
        changed_in: dict[str, set[str]] = {}
        for commit, old, new in self._transitions():
            for version in (old, new):
                if version and version in versions:
                    changed_in.setdefault(commit, set()).add(version.path)
            if old in versions and new and new not in versions:
                copies.add(new.path)
        return Lineage(versions, changed_in, {path for path in copies & living_paths if not is_within(path, roots)})

    def rewrite(self, roots: set[str], versions: set[FileVersion]) -> dict[str, str]:
        """Returns the new id of each commit, and of each commit's tree, that had to change."""
        commits = {oid: text.decode() for oid, text in read_objects(self._git, self._commits).items()}
        trees = {text.split()[1] for text in commits.values()}  # A commit begins with "tree <id>".
        new = NewObjects(self._git, self._format)
        filtered = _TreeFilter(self._git, new, roots, versions).filter("", trees)
        new_ids = {old: tree for old, tree in filtered.items() if tree != old}
        for oid, text in commits.items():
            # The whole text, since a message names the snapshot's tree and the commit before, too.
            rewritten = with_new_ids(text, new_ids)
            if rewritten != text:
                new_ids[oid] = new.add("commit", rewritten.encode())
        new.store()
        return new_ids

    def _transitions(self) -> Iterator[tuple[str, FileVersion | None, FileVersion | None]]:
        """Each change to a file: its commit, the version before and the version after."""
        for commit, files in self._changes.items():
            for file in files:
                old = FileVersion(file.old_path, file.old.oid) if file.old else None
                new = FileVersion(file.path, file.new.oid) if file.new else None
                yield commit, old, new

    def _with_predecessors(self, versions: set[FileVersion], today: set[FileVersion]) -> set[FileVersion]:
        """`versions`, and all that they were edited or renamed from, short of what the project still holds."""
        predecessors: defaultdict[FileVersion, set[FileVersion]] = defaultdict(set)
        for _, old, new in self._transitions():
            if old and new and (old.path == new.path or new.oid != self._empty):
                predecessors[new].add(old)
        found = set(versions)
        waiting = list(versions)
        while waiting:
            unseen = predecessors[waiting.pop()] - found - today
            found |= unseen
            waiting += unseen
        return found


class _TreeFilter:
    """Takes `roots` and `versions` out of trees. It reads only the folders that lead to one of the versions."""

    def __init__(self, git: Git, new: NewObjects, roots: set[str], versions: set[FileVersion]) -> None:
        self._git = git
        self._new = new
        self._roots = roots
        self._versions = versions
        self._empty_tree = new.add_tree([])
        paths = {version.path for version in versions}
        on_the_way = {folder for path in paths for folder in folders_of(path)}
        self._folders_to_read = {folder for folder in on_the_way if not is_within(folder, roots)}

    def filter(self, prefix: str, trees: set[str]) -> dict[str, str]:
        """For each of `trees`, which are versions of the folder `prefix`, the id of what is left of it."""
        listings = {}
        for oid, content in read_objects(self._git, trees).items():
            listings[oid] = [(prefix + os.fsdecode(item.name), item) for item in tree_items(content, len(oid))]

        subfolders: defaultdict[str, set[str]] = defaultdict(set)
        for listing in listings.values():
            for path, item in listing:
                if item.is_folder and path in self._folders_to_read:
                    subfolders[path].add(item.oid)
        filtered = {path: self.filter(f"{path}/", oids) for path, oids in subfolders.items()}

        return {oid: self._new.add_tree(self._kept(listing, filtered)) for oid, listing in listings.items()}

    def _kept(self, listing: list[tuple[str, TreeItem]], filtered: dict[str, dict[str, str]]) -> Iterator[TreeItem]:
        for path, item in listing:
            if path in self._roots or (path, item.oid) in self._versions:
                continue
            if path in filtered and item.oid in filtered[path]:
                item = item._replace(oid=filtered[path][item.oid])
            if item.oid != self._empty_tree:
                yield item


def with_new_ids(text: str, new_ids: Mapping[str, str]) -> str:
    return _OBJECT_ID.sub(lambda match: new_ids.get(match[0], match[0]), text)
