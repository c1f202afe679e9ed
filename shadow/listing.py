"""Asks the user's git which files belong to the work tree. Nothing here writes."""

import os
import re
import subprocess
from collections.abc import Iterable

from shadow.errors import GitError, UserError
from shadow.git import Git, finish, split

DEPENDENCY_FOLDERS = ("node_modules", "bower_components", ".venv", ".tox", ".nox", ".pnpm-store")
CACHE_FOLDERS = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis")
# The tags that `git ls-files -t` puts before a path.
TRACKED = b"H "
UNTRACKED = b"? "
OUTSIDE_SPARSE_CONE = b"S "
UNMERGED = b"M "
TOO_DEEP = "too deep"
MAX_DEPTH = 200  # Folders. Much deeper, and git takes seconds to walk them, while Python cannot copy or delete them.


class Listing:
    """One repository's files. Git lists them while the caller does other work."""

    def __init__(self, root: str, prefix: bytes = b"", generated: Iterable[bytes] = ()) -> None:
        """`prefix` leads from `root` to a nested repository. The `generated` folders are skipped."""
        self.prefix = prefix
        self.unopened: dict[bytes, str] = {}  # Folders that git could not look into, with the reason.
        self._git = Git(os.path.join(root, os.fsdecode(prefix)))
        self._options = ["ls-files", "-z", "--others", "--exclude-standard", *_exclusions(prefix, generated)]
        self._files = self._git.start(*self._options, "--cached", "-t")
        self._ignored: subprocess.Popen[bytes] | None = None

    def entries(self, limit: int) -> bytes:
        """NUL-terminated entries, each a two-byte tag and a path from the outermost root."""
        output = _read_at_most(self._files, limit)
        if output is None:
            self.close()
            raise UserError(
                f"The work tree has more than {limit:,} files; ignore what is generated, "
                "or raise max_files in culprit-mcp.toml."
            )
        _, warnings = finish(self._files)
        if warnings:
            self._note_unopened(warnings)
        if not self.prefix:
            return output
        return b"".join(entry[:2] + self.prefix + entry[2:] + b"\0" for entry in split(output))

    def _note_unopened(self, warnings: bytes) -> None:
        for folder, why in re.findall(rb"(?m)could not open directory '(.*?)(?:': ([^'\n]*))?$", warnings):
            # Git cuts the reason off a warning that is about as long as a path may be.
            is_too_deep = not why or b"too long" in why
            self.unopened[self.prefix + folder] = TOO_DEEP if is_too_deep else "unreadable"

    def start_ignored(self) -> subprocess.Popen[bytes]:
        """Have git begin to list the ignored paths."""
        if self._ignored is None:
            self._ignored = self._git.start(*self._options, "--ignored", "--directory")
        return self._ignored

    def ignored(self) -> list[bytes]:
        """Ignored paths that exist. A wholly ignored folder is one path that ends with a slash."""
        paths = split(finish(self.start_ignored())[0])
        # Git also names an untracked folder that merely holds nothing but ignored files, just before those files.
        following = [*paths[1:], b""]
        return [
            self.prefix + path
            for path, after in zip(paths, following, strict=False)
            if not (path.endswith(b"/") and after.startswith(path))
        ]

    def close(self) -> None:
        for process in filter(None, (self._files, self._ignored)):
            with process:
                process.kill()


def _exclusions(prefix: bytes, generated: Iterable[bytes]) -> list[str]:
    patterns = [f"{name}/" for name in DEPENDENCY_FOLDERS + CACHE_FOLDERS]
    patterns.append("/" + "*/" * (MAX_DEPTH + 1))
    for folder in generated:
        if folder.startswith(prefix):
            patterns.append("/" + glob_escaped(os.fsdecode(folder.removeprefix(prefix))))
    return [f"--exclude={pattern}" for pattern in patterns]


def unignored(root: str, paths: list[bytes]) -> list[bytes]:
    """Those of `paths` that no ignore rule of the user's covers."""
    git = Git(root)
    try:
        ignored = split(git("check-ignore", "--no-index", "-z", "--stdin", stdin=b"\0".join(paths)))
    except GitError:  # Exit 1: none is ignored.
        ignored = []
    return [path for path in paths if path not in ignored]


def folders_of(path: str) -> list[str]:
    """The folders above a path, outermost first."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


def folders_above(path: bytes) -> list[bytes]:
    return list(map(os.fsencode, folders_of(os.fsdecode(path))))


def glob_escaped(path: str) -> str:
    return "".join("\\" + character if character in "\\*?[ !#" else character for character in path)


def _read_at_most(process: subprocess.Popen[bytes], limit: int) -> bytes | None:
    """The process's output, or None once it has more than `limit` NUL-terminated entries."""
    assert process.stdout
    chunks = []
    count = 0
    while chunk := os.read(process.stdout.fileno(), 1 << 20):
        chunks.append(chunk)
        count += chunk.count(0)
        if count > limit:
            return None
    return b"".join(chunks)
