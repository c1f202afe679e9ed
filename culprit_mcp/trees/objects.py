"""A scratch repository that borrows objects, so that new trees are written to nobody's store."""

import os
import stat
import tempfile
from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from culprit_mcp.trees.raw_objects import read_objects
from shadow.git import PrivateGit, join, split

# Git's modes.
FILE = "100644"
EXECUTABLE = "100755"
LINK = "120000"
SUBMODULE = "160000"

# A command line has a limit. From this many paths on, git lists the whole tree and we pick from that.
_TOO_MANY_ARGUMENTS = 200


class Entry(NamedTuple):
    """What a tree holds at one path: a file, a symbolic link or a submodule."""

    mode: str
    oid: str

    @property
    def is_file(self) -> bool:
        return self.mode in (FILE, EXECUTABLE)


class FileChange(NamedTuple):
    """How one file differs between two trees."""

    old_path: str
    path: str  # Differs from `old_path` after a rename.
    old: Entry | None  # None if the file was added.
    new: Entry | None  # None if it was deleted.

    @property
    def is_rename(self) -> bool:
        return self.old_path != self.path

    @property
    def is_edit_in_place(self) -> bool:
        """Whether the file kept its name and its mode."""
        if not self.old or not self.new:
            return False
        return not self.is_rename and self.old.mode == self.new.mode


# Paths to replace in a tree. None removes the path.
Overlay = Mapping[str, Entry | None]


class Objects:
    """A scratch git repository in `folder`. It reads the `borrowed` object folders, and writes only to its own."""

    def __init__(self, folder: Path, object_format: str, borrowed: Iterable[str]) -> None:
        self.folder = folder
        self.object_format = object_format
        folder.mkdir(exist_ok=True)
        self.git = PrivateGit(str(folder / "git"), str(folder))
        self.git.create(object_format)
        self.store = folder / "git/objects"
        self._borrowed: list[str] = []
        self.borrow(borrowed)
        self.empty_tree = self.git.line("mktree")

    def borrow(self, folders: Iterable[str]) -> None:
        self._borrowed += folders
        lend(self.store, self._borrowed)

    def read(self, oid: str) -> bytes:
        return self.git("cat-file", "blob", oid)

    def read_many(self, oids: Iterable[str]) -> dict[str, bytes]:
        return read_objects(self.git, oids)

    def write(self, content: bytes) -> str:
        return self.git.line("hash-object", "-w", "--stdin", stdin=content)

    def entries(self, tree: str, paths: Iterable[str] | None = None) -> dict[str, Entry]:
        """The files of `tree`: all of them, or those at or below `paths`."""
        if paths is None:
            return self._list_tree(tree)
        wanted = list(paths)
        if not wanted:
            return {}
        if len(wanted) < _TOO_MANY_ARGUMENTS:
            return self._list_tree(tree, *wanted)
        roots = set(wanted)
        return {path: entry for path, entry in self._list_tree(tree).items() if is_within(path, roots)}

    def tree_of(self, name: str) -> str:
        return self.git.line("rev-parse", f"{name}^{{tree}}")

    def from_disk(self, root: str, paths: Iterable[str]) -> dict[str, Entry]:
        """Store those of `paths` that are files or links in the folder `root`."""
        found = {}
        modes = {}
        for path in paths:
            file = Path(root, path)
            if file.is_symlink():
                found[path] = Entry(LINK, self.write(os.fsencode(file.readlink())))
            elif file.is_file():
                modes[path] = EXECUTABLE if file.stat().st_mode & stat.S_IXUSR else FILE
        if modes:
            asked = b"".join(_quoted(Path(root, path).absolute()) + b"\n" for path in modes)
            oids = self.git("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=asked).decode().split()
            for path, oid in zip(modes, oids, strict=True):
                found[path] = Entry(modes[path], oid)
        return found

    def overlay(self, tree: str, overlay: Overlay) -> str:
        """`tree` with these paths replaced, or removed where the entry is None."""
        if not overlay:
            return tree
        no_oid = "0" * len(self.empty_tree)
        # Removals come first, since a file may take the place of a folder.
        lines = [f"0 {no_oid}\t{path}" for path, entry in overlay.items() if entry is None]
        lines += [f"{entry.mode} {entry.oid}\t{path}" for path, entry in overlay.items() if entry is not None]
        index_info = join([os.fsencode(line) for line in lines])
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            self.git("read-tree", tree, variables=index)
            self.git("update-index", "--replace", "-z", "--index-info", stdin=index_info, variables=index)
            return self.git.line("write-tree", "--missing-ok", variables=index)

    def changes(self, old: str, new: str, *, renames: bool = True) -> list[FileChange]:
        options = ["-r", "-z", "--raw"]
        if renames:
            options.append("-M")
        return _parse_raw(self.git("diff-tree", *options, old, new))[0]

    def changes_of_many(self, pairs: list[tuple[str, str]]) -> list[list[FileChange]]:
        """For each pair of commits (old, new), from one git process. Renames are not detected."""
        if not pairs:
            return []
        asked = "".join(f"{new} {old}\n" for old, new in pairs).encode()
        return changes_by_commit(self.git("diff-tree", "--stdin", "--always", "-r", "-z", "--raw", stdin=asked))

    def diff(self, old: str, new: str, *options: str) -> bytes:
        return self.git("diff-tree", "-r", "-p", "-M", *options, old, new)

    def commit(self, tree: str, parent: str | None = None) -> str:
        parents = ["-p", parent] if parent else []
        return self.git.line("commit-tree", tree, *parents, "-m", "A state under test")

    def _list_tree(self, tree: str, *paths: str) -> dict[str, Entry]:
        found = {}
        for record in split(self.git("ls-tree", "-r", "-z", "--full-tree", tree, "--", *paths)):
            header, _, path = record.partition(b"\t")
            mode, _, oid = header.decode().split()
            found[os.fsdecode(path)] = Entry(mode, oid)
        return found


def lend(store: Path, borrowed: Iterable[str | Path]) -> None:
    """Let the object folder `store` read from others."""
    (store / "info").mkdir(parents=True, exist_ok=True)
    # Libraries other than git cannot read a quoted path, so only one with a line break is quoted.
    lines = (_quoted(path) if "\n" in str(path) else os.fsencode(path) for path in borrowed)
    (store / "info/alternates").write_bytes(b"".join(line + b"\n" for line in lines))


def is_within(path: str, roots: Container[str]) -> bool:
    """Whether `path` is one of `roots`, or lies below one. All start at the project's root, which is "."."""
    return place_holding(path, roots) is not None or "." in roots


def place_holding(path: str, places: Container[str]) -> str | None:
    """The one of `places` at or below which `path` lies."""
    while path:
        if path in places:
            return path
        path = path.rpartition("/")[0]
    return None


def changes_by_commit(output: bytes) -> list[list[FileChange]]:
    """Reads the output of `git diff-tree --stdin --always -z --raw`."""
    return _parse_raw(output)[1:]


def _parse_raw(output: bytes) -> list[list[FileChange]]:
    """The changes that come before any commit's id, and then those that follow each id."""
    found: list[list[FileChange]] = [[]]
    fields = iter(split(output))
    for field in fields:
        if not field.startswith(b":"):  # A commit's id.
            found.append([])
            continue
        old_mode, new_mode, old_oid, new_oid, status = field[1:].decode().split()
        path = old_path = os.fsdecode(next(fields))
        if status.startswith("R"):
            path = os.fsdecode(next(fields))
        found[-1].append(FileChange(old_path, path, _entry(old_mode, old_oid), _entry(new_mode, new_oid)))
    return found


def _entry(mode: str, oid: str) -> Entry | None:
    return None if mode == "000000" else Entry(mode, oid)


def _quoted(path: str | Path) -> bytes:
    escaped = os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
    return b'"' + escaped + b'"'
