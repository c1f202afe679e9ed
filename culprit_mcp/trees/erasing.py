"""Writes the store's history anew without some files. The old history stays until somebody prunes it."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from culprit_mcp.trees.objects import FileChange, is_within, parse_raw
from culprit_mcp.trees.raw_objects import NewObjects, read_objects, tree_items
from shadow.git import Git, split
from shadow.swapping import object_id

_OBJECT_ID = re.compile(r"(?<![0-9a-f])[0-9a-f]{40}(?:[0-9a-f]{24})?(?![0-9a-f])")


class FileVersion(NamedTuple):
    path: str
    oid: str


@dataclass
class Lineage:
    """All that the history holds of some paths."""

    versions: set[FileVersion] = field(default_factory=set)
    changed_in: dict[str, set[str]] = field(default_factory=dict)  # By commit: the paths at which it changed them.
    copies: set[str] = field(default_factory=set)  # Other files of today that hold or continue the same content.


class Erasure:
    def __init__(self, git: Git, object_format: str, tips: Collection[str]) -> None:
        self._git, self._format = git, object_format
        asked = "".join(f"{tip}\n" for tip in tips).encode()
        listing = git("rev-list", "--topo-order", "--reverse", "--stdin", stdin=asked)
        self._commits = listing.decode().split()  # Parents first.
        raw = git("diff-tree", "--stdin", "--always", "--root", "-r", "-M", "-z", "--raw", stdin=listing)
        self._changes = dict(zip(self._commits, parse_raw(split(raw))[1:], strict=True))
        self._empty = object_id("blob", b"", object_format)  # Empty files are alike without being related.

    def lineage(self, roots: set[str], today: set[FileVersion], on_disk: Collection[str]) -> Lineage:
        """Every version at or below `roots`, and what those were under names that are gone.

        `on_disk` are the blobs that lie there now, which may have been recorded under another name only.
        """
        earlier: dict[FileVersion, set[FileVersion]] = defaultdict(set)
        by_content: dict[str, set[FileVersion]] = defaultdict(set)
        for old, new in (_ends(file) for files in self._changes.values() for file in files):
            if new:
                by_content[new.oid].add(new)
            if old and new and (old.path == new.path or new.oid != self._empty):
                earlier[new].add(old)
        named = {version for alike in by_content.values() for version in alike if is_within(version.path, roots)}
        contents = {*on_disk, *(version.oid for version in named)} - {self._empty}
        living = {version.path for version in today}
        alike = {version for oid in contents for version in by_content.get(oid, ())}
        found = Lineage(named | {version for version in alike if version.path not in living})
        waiting = list(found.versions)
        while waiting:
            for version in earlier[waiting.pop()] - found.versions - today:
                found.versions.add(version)
                waiting.append(version)
        contents |= {version.oid for version in found.versions} - {self._empty}
        found.copies = {version.path for oid in contents for version in by_content.get(oid, set()) - found.versions}
        for commit, files in self._changes.items():
            for old, new in map(_ends, files):
                if paths := {version.path for version in (old, new) if version and version in found.versions}:
                    found.changed_in.setdefault(commit, set()).update(paths)
                if old in found.versions and new and new not in found.versions:
                    found.copies.add(new.path)
        found.copies = {path for path in found.copies & living if not is_within(path, roots)}
        return found

    def rewrite(self, roots: set[str], versions: set[FileVersion]) -> dict[str, str]:
        """Returns the new id of each commit, and of each commit's tree, that had to change."""
        commits = {oid: text.decode() for oid, text in read_objects(self._git, self._commits).items()}
        new = NewObjects(self._git, self._format)
        trees = _Trees(self._git, new, roots, versions).without("", {text.split()[1] for text in commits.values()})
        renamed = {old: tree for old, tree in trees.items() if tree != old}
        for oid, text in commits.items():  # A message names the snapshot's tree and the commit before, too.
            if (rewritten := with_new_ids(text, renamed)) != text:
                renamed[oid] = new.add("commit", rewritten.encode())
        new.store()
        return renamed


class _Trees:
    """Filters trees, and reads only the folders that lead to something unwanted."""

    def __init__(self, git: Git, new: NewObjects, roots: set[str], versions: set[FileVersion]) -> None:
        self._git, self._new, self._roots, self._versions = git, new, roots, versions
        self._empty = new.add_tree([])
        paths = [path.split("/") for path in {version.path for version in versions}]
        on_the_way = {"/".join(parts[:depth]) for parts in paths for depth in range(1, len(parts))}
        self._folders = {folder for folder in on_the_way if not is_within(folder, roots)}

    def without(self, prefix: str, trees: set[str]) -> dict[str, str]:
        """For each of `trees`, which are versions of one folder, what is left of it."""
        listings = {
            oid: [(prefix + os.fsdecode(item.name), item) for item in tree_items(content, len(oid))]
            for oid, content in read_objects(self._git, trees).items()
        }
        inner: dict[str, set[str]] = defaultdict(set)
        for path, item in (pair for listing in listings.values() for pair in listing):
            if item.mode == b"40000" and path in self._folders:
                inner[path].add(item.oid)
        filtered = {path: self.without(f"{path}/", oids) for path, oids in inner.items()}
        left = {}
        for oid, listing in listings.items():
            items = [
                item._replace(oid=filtered[path].get(item.oid, item.oid)) if path in filtered else item
                for path, item in listing
                if path not in self._roots and (path, item.oid) not in self._versions
            ]
            left[oid] = self._new.add_tree(item for item in items if item.oid != self._empty)
        return left


def with_new_ids(text: str, renamed: Mapping[str, str]) -> str:
    return _OBJECT_ID.sub(lambda match: renamed.get(match[0], match[0]), text)


def _ends(file: FileChange) -> tuple[FileVersion | None, FileVersion | None]:
    old = FileVersion(file.old_path, file.old.oid) if file.old else None
    return old, FileVersion(file.path, file.new.oid) if file.new else None
