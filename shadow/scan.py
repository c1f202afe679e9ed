"""Works out which paths differ between the disk and the store's index.

Git does the two walks over the whole tree. Python looks only at the paths that they single out,
so the cost in Python follows the size of the change.
"""

import errno
import os
import stat
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from shadow.errors import GitError
from shadow.git import Git, finish, split
from shadow.listing import (
    DEPENDENCY_FOLDERS,
    MAX_DEPTH,
    OUTSIDE_SPARSE_CONE,
    TOO_DEEP,
    TRACKED,
    UNMERGED,
    UNTRACKED,
    Listing,
    folders_above,
    unignored,
)
from shadow.project import is_linked_worktree
from shadow.secret_files import holds_a_secret, is_secret_file
from shadow.settings import RecorderSettings
from shadow.spelling import Spelling, folded
from shadow.walks import Walks

# Some of the reasons for which a path is passed over. They are stored, and shown to the user.
DEPENDENCIES = "dependencies"
NESTED = "nested"  # It is a repository's folder, whose files are recorded one by one.
ABSENT = "absent"

GENERATED_MARKERS = (b"/pyvenv.cfg", b"/CACHEDIR.TAG", b"/conda-meta/history", b"/CMakeCache.txt")
_DEPENDENCY_ENDINGS = tuple(f"/{name}/".encode() for name in DEPENDENCY_FOLDERS)
_TAGS = (TRACKED, UNTRACKED, OUTSIDE_SPARSE_CONE, UNMERGED)
_RECENT_NS = 2_000_000_000  # The second that git cannot see into, and one more as a margin.
Stamp = list[int]  # Whatever changes a file changes this.


def stamp_of(status: os.stat_result) -> Stamp:
    return [status.st_ctime_ns, status.st_ino, status.st_size]


class ScanMemory(NamedTuple):
    """What one scan hands to the next."""

    passed_over: dict[bytes, str]  # Listed, but not in the index, with the reason.
    ignored: list[bytes]
    # Git compares change times in whole seconds, so a file hashed in the second in which it changed
    # can change again unseen. These files' times are compared in nanoseconds.
    recent: dict[bytes, int]

    @property
    def generated(self) -> list[bytes]:
        return [path for path, why in self.passed_over.items() if why == DEPENDENCIES]

    @property
    def left_out(self) -> dict[bytes, str]:
        """The omitted paths that can be copied for a run."""
        return {path: why for path, why in self.omitted.items() if why != TOO_DEEP}

    @property
    def omitted(self) -> dict[bytes, str]:
        """What is on disk and in no snapshot, with the reason."""
        return {path: why for path, why in self.passed_over.items() if why not in (NESTED, ABSENT)}


class Scan:
    """One comparison of the disk with the store's index. Creating it runs the comparison."""

    def __init__(
        self,
        walks: Walks,
        settings: RecorderSettings,
        memory: ScanMemory,
        entries: bytes | None,
        forgotten: Collection[str],
        ahead: Mapping[bytes, Stamp],
    ) -> None:
        """`entries` is the last scan's listing, or None when every file must be looked at again.

        `ahead` are the files that were recorded without the index, as they were then.
        """
        self.to_store: set[bytes] = set()  # New or changed, and so to be hashed.
        self.to_rehash: set[bytes] = set()  # Of those, the ones that git would wrongly think unchanged.
        self.to_drop: set[bytes] = set()
        self.still_on_disk: set[bytes] = set()  # Of the dropped, the ones that were not deleted.
        self.passed_over: dict[bytes, str] = {}
        self.size = 0  # Of the files to store, in bytes.
        self.entries = b""  # This scan's listing.
        self.follows_last = entries is not None  # The index held exactly the latest snapshot.
        self._root = os.fsencode(walks.git.folder)
        self._settings = settings
        self._before = memory
        self._ahead = ahead
        self.spelling = Spelling(walks.git.folder)
        self._forgotten = tuple(self.spelling.of(os.fsencode(path)) + b"/" for path in forgotten)
        self._recent: dict[bytes, int] = {}
        self._by_folded_name: dict[bytes, bytes] | None = None
        self._entry_set: set[bytes] | None = None
        self._gone_entries: set[bytes] = set()
        self._hidden_before = {*memory.ignored, *memory.omitted}
        self._real_folders = {b"": True}
        self._started = time.time_ns()
        self._generated = memory.generated
        self._listings = [walks.listing]
        try:
            self._compare(walks, entries)
            for listing in self._listings:  # Needed last, so it takes the core that committing leaves idle.
                listing.start_ignored()
        except BaseException:
            for listing in self._listings:
                listing.close()
            raise

    def was_hidden(self, path: bytes) -> bool:
        """Whether `path` may have been on disk, unrecorded, at the last scan."""
        names = {path, *(folder + b"/" for folder in folders_above(path))}
        return OUTSIDE_SPARSE_CONE + path in self._gone_entries or not names.isdisjoint(self._hidden_before)

    def remember(self) -> ScanMemory:
        """What the next scan needs to know. This waits for git's list of the ignored paths."""
        ignored = [path for listing in self._listings for path in listing.ignored()]
        self.passed_over |= {path: TOO_DEEP for path in ignored if path.count(b"/") > MAX_DEPTH}
        ignored = [path for path in ignored if self.passed_over.get(path) != TOO_DEEP]
        self.passed_over |= dict.fromkeys(self._dependencies_among(ignored), DEPENDENCIES)
        for listing in self._listings:
            self.passed_over |= listing.unopened
        return ScanMemory(self.passed_over, ignored, self._recent)

    def _dependencies_among(self, ignored: list[bytes]) -> Collection[bytes]:
        """The folders that only our own rules ignore, and none of the user's."""
        folders = [path for path in ignored if path in self._generated or (b"/" + path).endswith(_DEPENDENCY_ENDINGS)]
        if not folders:
            return []
        rules_changed = any(path.endswith(b".gitignore") for path in self.to_store)
        if ignored == self._before.ignored and not rules_changed:  # The last answer holds, which saves a process.
            return set(self._generated) & set(folders)
        return unignored(os.fsdecode(self._root), folders)

    def _compare(self, walks: Walks, old_entries: bytes | None) -> None:
        self._list_files(old_entries)
        changed_again = {path for path, stamp in self._ahead.items() if self._stamp(path) != stamp}
        self.to_rehash |= changed_again
        suspects = set(split(finish(walks.modified)[0])).difference(self._ahead)
        suspects |= changed_again | set(self._before.passed_over)
        if old_entries is None:
            suspects |= {*split(walks.git("ls-files", "-z")), *self._ahead}
        self._add_recently_changed(suspects)
        self._examine_all(suspects, old_entries)
        if old_entries is not None:  # What was passed over is not in the index, so it need not be dropped.
            self.to_drop -= {path.rstrip(b"/") for path in self._before.passed_over}

    def _list_files(self, old_entries: bytes | None) -> None:
        """List the work tree, and the nested repositories that the last scan knew."""
        # Spelling the old listing reads the folders while git does, and most often the listing is the same.
        respelled = self.spelling.of_entries(old_entries) if old_entries else b""
        listed = self._listings[0].entries(self._settings.max_files)
        self.entries = respelled if listed == old_entries else self.spelling.of_entries(listed)
        for path, why in sorted(self._before.passed_over.items()):
            if why == NESTED and self._tag(path):
                self._enter(path.rstrip(b"/"))

    def _examine_all(self, suspects: set[bytes], old_entries: bytes | None) -> None:
        """Examine the suspects, and every path that has entered or left the listing."""
        examined: set[bytes] = set()
        compared = None
        while compared != self.entries:  # Entering a nested repository lists more files.
            compared = self.entries
            if compared != old_entries:
                old = set(split(old_entries)) if old_entries else set()
                self._gone_entries = old - self._listed()
                suspects |= {entry[2:] for entry in self._listed() ^ old}
            self._set_generated_aside(suspects - examined)
            for path in suspects - examined:
                self._examine(path)
            examined |= suspects

    def _add_recently_changed(self, suspects: set[bytes]) -> None:
        """Add the files that changed again too soon after the last scan for git to see it."""
        for path, changed in self._before.recent.items():
            status = self._lstat(path)
            if path not in suspects and isinstance(status, os.stat_result):
                if status.st_ctime_ns != changed:
                    suspects.add(path)
                    self.to_rehash.add(path)
                self._note_time(path, status)

    def _set_generated_aside(self, paths: set[bytes]) -> None:
        """Pass over each virtual environment or build cache, whatever its name. A marker file gives it away."""
        for path in paths:
            if not path.endswith(GENERATED_MARKERS) or self._tag(path) != UNTRACKED:
                continue
            folder = _marked_folder(path)
            if not self._tag(folder + b"CMakeLists.txt"):  # With that, a build was configured among its sources.
                self._generated.append(folder)
                self.passed_over[folder] = DEPENDENCIES

    def _examine(self, path: bytes) -> None:
        """Decide whether `path` is stored or dropped."""
        tag = self._tag(path)
        if tag == UNTRACKED and path.startswith(tuple(self._generated)):
            tag = None
        status = self._lstat(path.rstrip(b"/"))
        if isinstance(status, str):
            self._drop(path, tag, status)
        elif stat.S_ISDIR(status.st_mode):
            why = self._enter(path.rstrip(b"/")) if tag else ABSENT
            self._drop(path, tag, why)
        elif not tag and self._was_respelled(path, status):
            self._drop(path, tag, ABSENT)
        else:
            self._examine_file(path, tag, status)

    def _examine_file(self, path: bytes, tag: bytes | None, status: os.stat_result) -> None:
        objection = self._objection(path, tag, status)
        if objection or not tag:
            self._drop(path, tag, objection)
            return
        self.to_store.add(path)
        self.size += status.st_size
        self._note_time(path, status)

    def _drop(self, path: bytes, tag: bytes | None, why: str | None) -> None:
        self.to_drop.add(path.rstrip(b"/"))
        if why == ABSENT and tag == OUTSIDE_SPARSE_CONE:  # A sparse checkout hid it. Nobody deleted it.
            self.still_on_disk.add(path)
            return
        if why != ABSENT:
            self.still_on_disk.add(path)
        if tag and why:
            self.passed_over[path] = why

    def _objection(self, path: bytes, tag: bytes | None, status: os.stat_result) -> str | None:
        """Why this file must not be recorded, if there is a reason."""
        if (path + b"/").startswith(self._forgotten):
            return "forgotten"
        if stat.S_ISLNK(status.st_mode):
            return None
        if not stat.S_ISREG(status.st_mode):
            return "not a regular file"
        if tag == UNTRACKED and is_secret_file(path):
            return "secret"
        if status.st_size > self._settings.max_file_size:
            return "too large"
        file = self._root + b"/" + path
        if not os.access(file, os.R_OK):
            return "unreadable"
        with suppress(OSError):  # It has just gone, which git will find too.
            if tag == UNTRACKED and holds_a_secret(file):
                return "secret"
        return None

    def _was_respelled(self, path: bytes, status: os.stat_result) -> bool:
        """Whether the file was renamed to another spelling of `path`, which this disk still opens by the old name."""
        if self.spelling.of(path) != path:
            return True
        if self._by_folded_name is None:
            self._by_folded_name = {folded(entry[2:]): entry[2:] for entry in self._listed()}
        twin = self._by_folded_name.get(folded(path))
        if not twin:
            return False
        other = self._lstat(twin)
        return isinstance(other, os.stat_result) and os.path.samestat(status, other)

    def _enter(self, folder: bytes) -> str:
        """List a nested repository's files as our own, and say what kind of folder this is."""
        full = os.fsdecode(self._root + b"/" + folder)
        if any(listing.prefix == folder + b"/" for listing in self._listings):
            return NESTED
        if not os.path.lexists(f"{full}/.git"):
            is_empty = os.path.isdir(full) and not os.listdir(full)
            return "submodule not checked out" if is_empty else ABSENT
        try:
            git_dir = Git(full).line("rev-parse", "--absolute-git-dir")
        except GitError:
            return "unreadable"
        if is_linked_worktree(git_dir):
            return "another work tree"
        listing = Listing(os.fsdecode(self._root), folder + b"/", self._generated)
        self._listings.append(listing)
        self.entries += self.spelling.of_entries(listing.entries(self._settings.max_files))
        self._entry_set = None
        self._by_folded_name = None
        return NESTED

    def _listed(self) -> set[bytes]:
        if self._entry_set is None:
            self._entry_set = set(split(self.entries))
        return self._entry_set

    def _tag(self, path: bytes) -> bytes | None:
        """How git listed `path`, or None when it did not."""
        listed = self._listed()
        for tag in _TAGS:
            if tag + path in listed:
                return tag
        return None

    def _lstat(self, path: bytes) -> os.stat_result | str:
        """The path's status, or else the reason why it has none."""
        if path.count(b"/") > MAX_DEPTH:
            return TOO_DEEP
        try:
            if self._is_real_folder(path.rpartition(b"/")[0]):
                return os.lstat(self._root + b"/" + path)
        except PermissionError:
            return "unreadable"
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            if error.errno != errno.ENAMETOOLONG:
                raise
            return TOO_DEEP
        return ABSENT

    def _stamp(self, path: bytes) -> Stamp | None:
        status = self._lstat(path)
        return None if isinstance(status, str) else stamp_of(status)

    def _is_real_folder(self, folder: bytes) -> bool:
        """Git refuses a path that leads through a symbolic link."""
        if folder not in self._real_folders:
            linked = os.path.islink(self._root + b"/" + folder)
            self._real_folders[folder] = not linked and self._is_real_folder(folder.rpartition(b"/")[0])
        return self._real_folders[folder]

    def _note_time(self, path: bytes, status: os.stat_result) -> None:
        if status.st_ctime_ns > self._started - _RECENT_NS:
            self._recent[path] = status.st_ctime_ns


def _marked_folder(marker_path: bytes) -> bytes:
    """The generated folder that a marker file belongs to, with a slash at its end."""
    [marker] = [marker for marker in GENERATED_MARKERS if marker_path.endswith(marker)]
    return marker_path.removesuffix(marker) + b"/"
