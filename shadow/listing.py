"""Asks the user's git which files belong to the work tree. Nothing here writes."""

import os
import re
import subprocess
from collections.abc import Iterable

from shadow.errors import GitError, UserError
from shadow.git import Git, finish, split

DEPENDENCY_FOLDERS = ("node_modules", "bower_components", ".venv", ".tox", ".nox", ".pnpm-store")
CACHE_FOLDERS = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis")
UNTRACKED, OUTSIDE_SPARSE_CONE = b"? ", b"S "
TOO_DEEP = "too deep"
MAX_DEPTH = 200  # Folders. Much deeper, and git takes seconds to walk them, while Python cannot copy or delete them.


class Listing:
    """One repository's files. Git lists them while the caller does other work."""

    def __init__(self, root: str, prefix: bytes = b"", generated: Iterable[bytes] = ()) -> None:
        self.prefix = prefix
        self.unopened: dict[bytes, str] = {}  # Folders that git could not look into, with the reason.
        git = Git(os.path.join(root, os.fsdecode(prefix)))
        options = ["ls-files", "-z", "--others", "--exclude-standard"]
        options += [f"--exclude={name}/" for name in DEPENDENCY_FOLDERS + CACHE_FOLDERS]
        options.append("--exclude=/" + "*/" * (MAX_DEPTH + 1))
        inside = (folder.removeprefix(prefix) for folder in generated if folder.startswith(prefix))
        options += [f"--exclude=/{glob_escaped(os.fsdecode(folder))}" for folder in inside]
        self._files = git.start(*options, "--cached", "-t")
        self._git, self._options = git, options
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
        warnings = finish(self._files)[1]
        if warnings:  # Git cuts one off when it is about as long as a path may be.
            for folder, why in re.findall(rb"(?m)could not open directory '(.*?)(?:': ([^'\n]*))?$", warnings):
                is_too_deep = not why or b"too long" in why
                self.unopened[self.prefix + folder] = TOO_DEEP if is_too_deep else "unreadable"
        if not self.prefix:
            return output
        return b"".join(entry[:2] + self.prefix + entry[2:] + b"\0" for entry in split(output))

    def start_ignored(self) -> subprocess.Popen[bytes]:
        self._ignored = self._ignored or self._git.start(*self._options, "--ignored", "--directory")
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


def unignored(root: str, paths: list[bytes]) -> list[bytes]:
    """Those of `paths` that no ignore rule of the user's covers."""
    git = Git(root)
    try:
        ignored = split(git("check-ignore", "--no-index", "-z", "--stdin", stdin=b"\0".join(paths)))
    except GitError:  # Exit 1: none is ignored.
        ignored = []
    return [path for path in paths if path not in ignored]


def glob_escaped(path: str) -> str:
    return "".join("\\" + character if character in "\\*?[ !#" else character for character in path)


def _read_at_most(process: subprocess.Popen[bytes], limit: int) -> bytes | None:
    assert process.stdout
    chunks, count = [], 0
    while chunk := os.read(process.stdout.fileno(), 1 << 20):
        chunks.append(chunk)
        count += chunk.count(0)
        if count > limit:
            return None
    return b"".join(chunks)
