"""Works out which paths differ between the disk and the store's index.

Git does the two walks over the whole tree. Python looks only at the paths that they single out,
so the cost in Python follows the size of the change.
"""

import errno
import os
import stat
import time
from collections.abc import Collection
from typing import NamedTuple

from shadow.errors import GitError
from shadow.git import Git, PrivateGit, finish, split
from shadow.listing import DEPENDENCY_FOLDERS, MAX_DEPTH, OUTSIDE_SPARSE_CONE, TOO_DEEP, UNTRACKED, Listing, unignored
from shadow.project import is_linked_worktree
from shadow.secret_files import holds_a_secret, is_secret_file
from shadow.settings import RecorderSettings
from shadow.spelling import Spelling, folded

DEPENDENCIES, NESTED, ABSENT = "dependencies", "nested", "absent"
_GENERATED_MARKERS = (b"/pyvenv.cfg", b"/CACHEDIR.TAG", b"/conda-meta/history", b"/CMakeCache.txt")
_DEPENDENCY_ENDINGS = tuple(f"/{name}/".encode() for name in DEPENDENCY_FOLDERS)
_TAGS = (b"H ", UNTRACKED, OUTSIDE_SPARSE_CONE, b"M ")
_RECENT_NS = 2_000_000_000


class Memory(NamedTuple):
    """What one scan hands to the next."""

    passed_over: dict[bytes, str]  # Listed, but not in the index, with the reason.
    ignored: list[bytes]
    # Git compares change times in whole seconds, so a file hashed in the second in which it changed
    # can change again unseen. These files' times are compared in nanoseconds.
    recent: dict[bytes, int]

    @property
    def left_out(self) -> dict[bytes, str]:
        """What is on disk and in no snapshot, and can be copied for a run."""
        return {path: why for path, why in self.omitted.items() if why != TOO_DEEP}

    @property
    def omitted(self) -> dict[bytes, str]:
        return {path: why for path, why in self.passed_over.items() if why not in (NESTED, ABSENT)}


class Scan:
    def __init__(
        self,
        git: PrivateGit,
        settings: RecorderSettings,
        memory: Memory,
        entries: bytes | None,
        forgotten: Collection[str],
    ) -> None:
        """`entries` is the last scan's listing, or None when every file must be looked at again."""
        self.store: set[bytes] = set()  # To be hashed.
        self.rehash: set[bytes] = set()  # Of those, the ones that git would wrongly think unchanged.
        self.drop: set[bytes] = set()
        self.still_on_disk: set[bytes] = set()  # Of the dropped, the ones that were not deleted.
        self.passed_over: dict[bytes, str] = {}
        self.size = 0
        self.follows_last = entries is not None  # The index held exactly the latest snapshot.
        self._root, self._settings, self._before = os.fsencode(git.folder), settings, memory
        self.spelling = Spelling(git.folder)
        self._forgotten = tuple(self.spelling.of(os.fsencode(path)) + b"/" for path in forgotten)
        self._recent: dict[bytes, int] = {}
        self._by_folded_name: dict[bytes, bytes] | None = None
        self._entry_set: set[bytes] | None = None
        self._gone_entries: set[bytes] = set()
        self._hidden_before = {*memory.ignored, *memory.omitted}
        self._real_folders = {b"": True}
        self._started = time.time_ns()
        self._generated = [path for path, why in memory.passed_over.items() if why == DEPENDENCIES]
        self._listings = [Listing(git.folder, b"", self._generated)]
        try:
            self._compare(git, entries)
            for listing in self._listings:  # Needed last, so it takes the core that committing leaves idle.
                listing.start_ignored()
        except BaseException:
            for listing in self._listings:
                listing.close()
            raise

    def was_hidden(self, path: bytes) -> bool:
        """Whether `path` may have been on disk, unrecorded, at the last scan."""
        names = {path, *(folder + b"/" for folder in _folders_of(path))}
        return OUTSIDE_SPARSE_CONE + path in self._gone_entries or not names.isdisjoint(self._hidden_before)

    def remember(self) -> Memory:
        ignored = [path for listing in self._listings for path in listing.ignored()]
        self.passed_over |= {path: TOO_DEEP for path in ignored if path.count(b"/") > MAX_DEPTH}
        ignored = [path for path in ignored if self.passed_over.get(path) != TOO_DEEP]
        folders = [p for p in ignored if p in self._generated or (b"/" + p).endswith(_DEPENDENCY_ENDINGS)]
        unchanged = ignored == self._before.ignored and not any(p.endswith(b".gitignore") for p in self.store)
        if folders:
            left_out = set(self._generated) & set(folders) if unchanged else unignored(os.fsdecode(self._root), folders)
            self.passed_over |= dict.fromkeys(left_out, DEPENDENCIES)
        self.passed_over |= {path: why for listing in self._listings for path, why in listing.unopened.items()}
        return Memory(self.passed_over, ignored, self._recent)

    def _compare(self, git: PrivateGit, old_entries: bytes | None) -> None:
        modified = git.start("diff-files", "-z", "--name-only")
        respelled = self.spelling.of_entries(old_entries or b"")  # This reads the folders while git does.
        listed = self._listings[0].entries(self._settings.max_files)
        self.entries = respelled if listed == old_entries else self.spelling.of_entries(listed)
        for path, why in sorted(self._before.passed_over.items()):
            if why == NESTED and self._tag(path):
                self._enter(path.rstrip(b"/"))
        suspects = set(split(finish(modified)[0])) | set(self._before.passed_over)
        if old_entries is None:
            suspects |= set(split(git("ls-files", "-z")))
        self._examine_recent(suspects)
        examined: set[bytes] = set()
        compared = None
        while compared != self.entries:  # Entering a nested repository lists more files.
            compared = self.entries
            if compared != old_entries:
                old = set(split(old_entries or b""))
                self._gone_entries = old - self._listed()
                suspects |= {entry[2:] for entry in self._listed() ^ old}
            self._set_generated_aside(suspects - examined)
            for path in suspects - examined:
                self._examine(path)
            examined |= suspects
        if old_entries is not None:
            self.drop -= {path.rstrip(b"/") for path in self._before.passed_over}  # Not in the index as it is.

    def _examine_recent(self, suspects: set[bytes]) -> None:
        for path, changed in self._before.recent.items():
            status = self._lstat(path)
            if path not in suspects and isinstance(status, os.stat_result):
                if status.st_ctime_ns != changed:
                    suspects.add(path)
                    self.rehash.add(path)
                self._note_time(path, status)

    def _set_generated_aside(self, paths: set[bytes]) -> None:
        """A virtual environment or a build cache of any name, told by its marker file."""
        for path in paths:
            if path.endswith(_GENERATED_MARKERS) and self._tag(path) == UNTRACKED:
                marker = next(marker for marker in _GENERATED_MARKERS if path.endswith(marker))
                folder = path.removesuffix(marker) + b"/"
                if self._tag(folder + b"CMakeLists.txt"):  # It was configured among its sources.
                    continue
                self._generated.append(folder)
                self.passed_over[self._generated[-1]] = DEPENDENCIES

    def _examine(self, path: bytes) -> None:
        tag, status = self._tag(path), self._lstat(path.rstrip(b"/"))
        if tag == UNTRACKED and path.startswith(tuple(self._generated)):
            tag = None
        if isinstance(status, str):
            why: str | None = status
        elif stat.S_ISDIR(status.st_mode):
            why = self._enter(path.rstrip(b"/")) if tag else ABSENT
        elif not tag and self._was_respelled(path, status):
            why = ABSENT
        else:
            why = self._objection(path, tag, status)
            if tag and not why:
                self.store.add(path)
                self.size += status.st_size
                self._note_time(path, status)
                return
        self.drop.add(path.rstrip(b"/"))
        if why != ABSENT or tag == OUTSIDE_SPARSE_CONE:
            self.still_on_disk.add(path)
        if tag and why and (why, tag) != (ABSENT, OUTSIDE_SPARSE_CONE):
            self.passed_over[path] = why

    def _objection(self, path: bytes, tag: bytes | None, status: os.stat_result) -> str | None:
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
        if not os.access(file := self._root + b"/" + path, os.R_OK):
            return "unreadable"
        try:
            return "secret" if tag == UNTRACKED and holds_a_secret(file) else None
        except OSError:  # It has just gone, which git will find too.
            return None

    def _was_respelled(self, path: bytes, status: os.stat_result) -> bool:
        """Whether `path`, which is no longer listed, opens a file only because it is like that file's new name."""
        if self.spelling.of(path) != path:
            return True
        if self._by_folded_name is None:
            self._by_folded_name = {folded(entry[2:]): entry[2:] for entry in self._listed()}
        twin = self._by_folded_name.get(folded(path))
        other = self._lstat(twin) if twin else None
        return isinstance(other, os.stat_result) and os.path.samestat(status, other)

    def _enter(self, folder: bytes) -> str:
        """List a nested repository's files as our own, and say what kind of folder this is."""
        full = os.fsdecode(self._root + b"/" + folder)
        if any(listing.prefix == folder + b"/" for listing in self._listings):
            return NESTED
        if not os.path.lexists(f"{full}/.git"):
            return "submodule not checked out" if os.path.isdir(full) and not os.listdir(full) else ABSENT
        try:
            git_dir = Git(full).line("rev-parse", "--absolute-git-dir")
        except GitError:
            return "unreadable"
        if is_linked_worktree(git_dir):
            return "another work tree"
        self._listings.append(Listing(os.fsdecode(self._root), folder + b"/", self._generated))
        self.entries += self.spelling.of_entries(self._listings[-1].entries(self._settings.max_files))
        self._entry_set = self._by_folded_name = None
        return NESTED

    def _listed(self) -> set[bytes]:
        if self._entry_set is None:
            self._entry_set = set(split(self.entries))
        return self._entry_set

    def _tag(self, path: bytes) -> bytes | None:
        """How git listed `path`, or None when it did not."""
        listed = self._listed()
        return next((tag for tag in _TAGS if tag + path in listed), None)

    def _lstat(self, path: bytes) -> os.stat_result | str:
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

    def _is_real_folder(self, folder: bytes) -> bool:
        """Git refuses a path that leads through a symbolic link."""
        if folder not in self._real_folders:
            linked = os.path.islink(self._root + b"/" + folder)
            self._real_folders[folder] = not linked and self._is_real_folder(folder.rpartition(b"/")[0])
        return self._real_folders[folder]

    def _note_time(self, path: bytes, status: os.stat_result) -> None:
        if status.st_ctime_ns > self._started - _RECENT_NS:
            self._recent[path] = status.st_ctime_ns


def _folders_of(path: bytes) -> list[bytes]:
    parts = path.split(b"/")
    return [b"/".join(parts[:depth]) for depth in range(1, len(parts))]
