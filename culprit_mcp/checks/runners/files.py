"""The files of one state, as a command sees them from its folder."""

import glob
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from posixpath import dirname, join, normpath, relpath, split
from typing import Any

from culprit_mcp.trees.objects import Objects
from shadow import git
from shadow.errors import GitError


@dataclass(frozen=True)
class Files:
    """Reads only the folders that it is asked about, since it is made anew for each state."""

    objects: Objects
    tree: str
    root: str  # The project's own, with which an absolute path begins.
    folder: str  # From the root.
    _listings: dict[str, dict[str, str]] = field(default_factory=dict)  # For each folder, its names and their objects.
    _texts: dict[str, str] = field(default_factory=dict)  # By object.

    def within(self, folder: str) -> "Files":
        """As after a `cd`."""
        return replace(self, folder=self._from_root(folder))

    def upwards(self) -> Iterator["Files"]:
        """This folder, and each above it up to the root."""
        folder = self.folder
        while not folder.startswith(".."):
            yield replace(self, folder=folder)
            if folder == ".":
                return
            folder = dirname(folder) or "."

    def relative(self, path: str) -> str:
        """The shortest way to write `path` from this folder."""
        return relpath(join(self.root, self.folder, path), join(self.root, self.folder))

    def path_to(self, other: "Files", path: str) -> str:
        """From this folder, to what `other` calls `path`."""
        return self.relative(join(self.root, other.folder, path))

    def has(self, path: str) -> bool:
        return self._from_root(path) == "." or self._object_at(path) is not None

    def read(self, path: str) -> str:
        """Empty if there is no such file."""
        name = self._object_at(path)
        if name is None:
            return ""
        if name not in self._texts:
            try:
                self._texts[name] = self.objects.read(name).decode(errors="replace")
            except GitError:  # It is a folder.
                self._texts[name] = ""
        return self._texts[name]

    def read_json(self, path: str) -> dict[str, Any]:
        """Empty unless the file holds an object."""
        try:
            content = json.loads(self.read(path))
        except (ValueError, RecursionError):
            return {}
        return content if isinstance(content, dict) else {}

    def find(self, pattern: str, endings: Iterable[str]) -> dict[str, set[str]]:
        """What an extended regular expression matches in each file below this folder whose name has such an ending."""
        prefix = "" if self.folder == "." else f"{glob.escape(self.folder)}/"
        paths = [f"{prefix}*{ending}" for ending in endings]
        options = ["-I", "-o", "-z", "-E", "--no-color", "-f", "-"]
        try:
            output = self.objects.git(
                "grep",
                *options,
                self.tree,
                "--",
                *paths,
                stdin=pattern.encode(),
                variables={"GIT_LITERAL_PATHSPECS": "0"},
            )
        except GitError:  # Exit 1: nothing matches.
            return {}
        found = defaultdict(set)
        for line in output.split(b"\n"):
            place, separator, match = os.fsdecode(line).partition("\0")
            if separator:
                found[relpath(place.partition(":")[2], self.folder)].add(match)
        return found

    def _from_root(self, path: str) -> str:
        return relpath(normpath(join(self.root, self.folder, path)), self.root)

    def _object_at(self, path: str) -> str | None:
        folder, name = split(self._from_root(path))
        if folder not in self._listings:
            self._listings[folder] = self._list(folder)
        return self._listings[folder].get(name)

    def _list(self, folder: str) -> dict[str, str]:
        try:
            records = git.split(self.objects.git("ls-tree", "-z", f"{self.tree}:{folder}"))
        except GitError:
            return {}
        entries = (os.fsdecode(record).partition("\t") for record in records)
        return {name: header.split()[2] for header, _, name in entries}
