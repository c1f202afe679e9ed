"""Makes the tree of a snapshot: directly for a small edit, and otherwise through git's index."""

import os

from shadow.git import PrivateGit, finish, join, split
from shadow.scan import Scan, Stamp
from shadow.small_edits import SmallEdit, read_small_edit
from shadow.timeline import Snapshot, Timeline

_MANY_FILES = 200  # More than this go straight into one pack, which is quicker and a third of the size.
_MOST_AHEAD = 200  # Files. Each scan looks at them all, so then the index catches up.


class Staging:
    """The store's index, and the files in which it lags behind. The caller holds the lock and a transaction."""

    def __init__(self, git: PrivateGit, timeline: Timeline, object_format: str) -> None:
        self._git = git
        self._timeline = timeline
        self._format = object_format

    def ahead(self) -> dict[bytes, Stamp]:
        """The files that are newer in the latest snapshot than in the index."""
        return {os.fsencode(path): stamp for path, stamp in self._timeline.get("ahead", {}).items()}

    def small_edit(self, paths: set[bytes], last: Snapshot) -> SmallEdit | None:
        if len(self.ahead()) >= _MOST_AHEAD:
            return None
        return read_small_edit(self._git, self._format, last.tree, paths)

    def write_ahead(self, edit: SmallEdit) -> str:
        stamps = {os.fsdecode(path): file.stamp for path, file in edit.files.items()}
        self._timeline.set("ahead", self._timeline.get("ahead", {}) | stamps)
        return edit.draft.write({path: (file.mode, file.content) for path, file in edit.files.items()})

    def tree_with(self, scan: Scan, paths: set[bytes], last: Snapshot | None) -> str:
        if last and scan.follows_last and paths <= scan.to_store and (edit := self.small_edit(paths, last)):
            return self.write_ahead(edit)
        if last and self.ahead():
            self._git("read-tree", "--reset", last.tree)
            self._git("update-index", "-q", "--refresh")
            self._timeline.set("ahead", {})
        return self._stage(scan, paths)

    def _stage(self, scan: Scan, paths: set[bytes]) -> str:
        """Bring `paths` up to date in the index, and return its tree."""
        dropped = paths & (scan.to_drop | scan.to_rehash)
        if dropped:
            self._git("update-index", "--force-remove", "-z", "--stdin", stdin=join(dropped))
        stored = sorted(paths & scan.to_store)
        if stored:
            refused = self._add_to_index(stored)
            scan.passed_over |= dict.fromkeys(refused, "a name that git refuses")
        return self._git.line("write-tree")

    def _add_to_index(self, paths: list[bytes]) -> set[bytes]:
        """Returns the paths that git skipped. It warns of a name that it finds unsafe, and still exits with 0."""
        options = []
        if len(paths) > _MANY_FILES:
            options = ["-c", "core.bigFileThreshold=1", "-c", "pack.compression=1"]
        update = self._git.start(*options, "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        _, warnings = finish(update, join(paths))
        if not warnings:
            return set()
        return set(paths) - set(split(self._git("ls-files", "-z")))
