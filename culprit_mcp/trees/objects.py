"""A scratch repository that borrows objects, so that new trees are written to nobody's store."""

import os
import stat
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from culprit_mcp.trees.raw_objects import read_objects
from shadow.git import PrivateGit, join, split

FILE, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"


class Entry(NamedTuple):
    mode: str
    oid: str

    @property
    def is_file(self) -> bool:
        return self.mode in (FILE, EXECUTABLE)


class FileChange(NamedTuple):
    old_path: str
    path: str  # Differs from `old_path` after a rename.
    old: Entry | None
    new: Entry | None


Overlay = Mapping[str, Entry | None]


class Objects:
    def __init__(self, folder: Path, object_format: str, borrowed: Iterable[str]) -> None:
        self.folder, self.object_format = folder, object_format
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
        wanted = None if paths is None else list(paths)
        if wanted == []:
            return {}
        few = wanted if wanted and len(wanted) < 200 else []
        found = {}
        for record in split(self.git("ls-tree", "-r", "-z", "--full-tree", tree, "--", *few)):
            header, _, path = record.partition(b"\t")
            mode, _, oid = header.decode().split()
            found[os.fsdecode(path)] = Entry(mode, oid)
        if wanted and not few:
            roots = set(wanted)
            return {path: entry for path, entry in found.items() if is_within(path, roots)}
        return found

    def tree_of(self, name: str) -> str:
        return self.git.line("rev-parse", f"{name}^{{tree}}")

    def from_disk(self, root: str, paths: Iterable[str]) -> dict[str, Entry]:
        found, modes = {}, {}
        for path in paths:
            file = Path(root, path)
            if file.is_symlink():
                found[path] = Entry(LINK, self.write(os.fsencode(file.readlink())))
            elif file.is_file():
                modes[path] = EXECUTABLE if file.stat().st_mode & stat.S_IXUSR else FILE
        if modes:
            asked = b"".join(_quoted(Path(root, path).absolute()) + b"\n" for path in modes)
            oids = self.git("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=asked).decode().split()
            found |= {path: Entry(mode, oid) for (path, mode), oid in zip(modes.items(), oids, strict=True)}
        return found

    def overlay(self, tree: str, overlay: Overlay) -> str:
        """`tree` with these paths replaced, or removed where the entry is None."""
        if not overlay:
            return tree
        nothing = Entry("0", "0" * len(self.empty_tree))
        ordered = sorted(overlay.items(), key=lambda item: item[1] is not None)
        lines = [os.fsencode("{} {}\t{}".format(*(entry or nothing), path)) for path, entry in ordered]
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            self.git("read-tree", tree, variables=index)
            self.git("update-index", "--replace", "-z", "--index-info", stdin=join(lines), variables=index)
            return self.git.line("write-tree", "--missing-ok", variables=index)

    def changes(self, old: str, new: str, *, renames: bool = True) -> list[FileChange]:
        fields = split(self.git("diff-tree", "-r", "-z", "--raw", *(["-M"] if renames else []), old, new))
        return parse_raw(fields)[0]

    def changes_of_many(self, pairs: list[tuple[str, str]]) -> list[list[FileChange]]:
        """For each pair of commits (old, new), from one git process. Renames are not detected."""
        if not pairs:
            return []
        asked = "".join(f"{new} {old}\n" for old, new in pairs).encode()
        return parse_raw(split(self.git("diff-tree", "--stdin", "--always", "-r", "-z", "--raw", stdin=asked)))[1:]

    def diff(self, old: str, new: str, *options: str) -> bytes:
        return self.git("diff-tree", "-r", "-p", "-M", *options, old, new)

    def commit(self, tree: str, parent: str | None = None) -> str:
        return self.git.line("commit-tree", tree, *(("-p", parent) if parent else ()), "-m", "A state under test")


def lend(store: Path, borrowed: Iterable[str | Path]) -> None:
    """Let the object folder `store` read from others."""
    (store / "info").mkdir(parents=True, exist_ok=True)
    # Libraries other than git cannot read a quoted path, so only one with a line break is quoted.
    lines = (_quoted(path) if "\n" in str(path) else os.fsencode(path) for path in borrowed)
    (store / "info/alternates").write_bytes(b"".join(line + b"\n" for line in lines))


def _quoted(path: str | Path) -> bytes:
    escaped = os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
    return b'"' + escaped + b'"'


def is_within(path: str, roots: set[str]) -> bool:
    while path and path not in roots:
        path = path.rpartition("/")[0]
    return bool(path) or "." in roots


def parse_raw(fields: list[bytes]) -> list[list[FileChange]]:
    """A field that is no part of a record is a commit's id, and starts a new list."""
    found: list[list[FileChange]] = [[]]
    stream = iter(fields)
    for field in stream:
        if not field.startswith(b":"):
            found.append([])
            continue
        old_mode, new_mode, old_oid, new_oid, status = field[1:].decode().split()
        old_path = os.fsdecode(next(stream))
        path = os.fsdecode(next(stream)) if status.startswith("R") else old_path
        old, new = (Entry(*pair) if int(pair[0]) else None for pair in ((old_mode, old_oid), (new_mode, new_oid)))
        found[-1].append(FileChange(old_path, path, old, new))
    return found
