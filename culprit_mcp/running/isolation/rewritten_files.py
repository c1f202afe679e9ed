"""Turns the live paths that a state's own files hold, such as a script's `cd /home/me/project`, to the copy."""

import fnmatch
import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from culprit_mcp.histories.prose import is_prose
from culprit_mcp.running.isolation.compose import ComposeProject
from culprit_mcp.running.isolation.path_map import PathMap
from culprit_mcp.trees.objects import Objects
from shadow.errors import GitError

_SCRIPT_GLOBS = (
    *("*.sh", "*.bash", "*.zsh", "*.mk", "*.env", "*.envrc", "bin/*", "script/*", "scripts/*"),
    *("*[Mm]akefile", "*[Jj]ustfile", "*Taskfile.y*ml", "*package.json", "*tox.ini"),
)
_SCRIPT_NAME = re.compile("|".join(fnmatch.translate(glob) for glob in _SCRIPT_GLOBS))
# For git grep: two or more parts of a path, from the top or from the home folder, with the character before them.
_ABSOLUTE_PATH = r"""(^|[ "'=:(])(~|\$HOME|\$[{(]HOME[})])?"?(/[^][:space:]"'`:;()<>|&$*/]+){2,}"""
_MAX_NAMED_PATHS = 2000  # Each is looked up on the disk.
_LARGEST_REWRITTEN = 1 << 20  # Bytes. A larger file is most likely data.


def paths_in_scripts(objects: Objects, tree: str, home: str) -> list[str]:
    """The absolute paths that the scripts of `tree` name."""
    search = ("grep", "-I", "-h", "-o", "-E", "-e", _ABSOLUTE_PATH, tree)
    try:
        output = objects.git("--no-literal-pathspecs", *search, "--", *_SCRIPT_GLOBS)
    except GitError:  # Exit 1: there is none.
        return []
    paths = []
    for line in set(os.fsdecode(output).splitlines()):
        start, _, rest = line.partition("/")
        if "~" in start or "HOME" in start:
            paths.append(f"{home}/{rest}")
        else:
            paths.append(f"/{rest}")
    return sorted(paths)[:_MAX_NAMED_PATHS]


class _Rewrite(NamedTuple):
    """A file's text as the state has it, and as the copy has it."""

    original: bytes
    rewritten: bytes


class RewrittenFiles:
    """The state's files that name a live place. They are rewritten in the copy at `root`, and can be put back.

    A script is rewritten as the command is. In other files only the project's own path is.
    """

    def __init__(self, root: Path, live_root: str, paths: PathMap, home: str, compose: ComposeProject) -> None:
        self._root = root
        self._live_root = live_root
        self._home = home
        self._compose = compose
        long_paths = {live: own for live, own in paths.stand_ins.items() if not _is_short(live)}
        self._for_scripts = PathMap(long_paths)
        self._for_others = PathMap({live: own for live, own in long_paths.items() if Path(own).is_relative_to(root)})
        # The project's path, and the first name below it.
        self._short_root = re.compile(rf"""(?<![^\s"'`=(,\[]){re.escape(live_root)}(?![\w.-])(/[\w.-]*|)""")
        self._rewrites: dict[str, _Rewrite] = {}

    @property
    def paths(self) -> list[str]:
        return sorted(self._rewrites)

    def apply(self, changed: Iterable[str]) -> None:
        """Call this after a checkout, which wrote the `changed` files and may have put rewritten ones back."""
        for path in {*changed, *self._rewrites}:
            earlier = self._rewrites.pop(path, None)
            with suppress(OSError):
                rewrite = self._rewrite_file(path, earlier)
                if rewrite:
                    self._rewrites[path] = rewrite

    def take_back(self, paths: Iterable[str]) -> None:
        """Give those of `paths` that were rewritten the user's own words again, and keep what a run changed."""
        for path in self._rewrites.keys() & set(paths):
            with suppress(OSError):
                file = self._root / path
                file.write_bytes(self._as_written(file.read_bytes(), self._rewrites[path]))

    def _rewrite_file(self, path: str, earlier: _Rewrite | None) -> _Rewrite | None:
        file = f"{self._root}/{path}"
        status = os.lstat(file)
        if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST_REWRITTEN or is_prose(path):
            return None
        content = Path(file).read_bytes()
        if earlier and content == earlier.rewritten:
            return earlier
        if b"\0" in content:
            return None
        rewritten = self._rewritten(path, content)
        if rewritten == content:
            return None
        Path(file).write_bytes(rewritten)
        return _Rewrite(content, rewritten)

    def _rewritten(self, path: str, content: bytes) -> bytes:
        is_script = content.startswith(b"#!") or bool(_SCRIPT_NAME.match(path))
        paths = self._for_scripts if is_script else self._for_others
        home = self._home if is_script else ""  # Outside a script, "~/app" may be an import.
        if paths.may_be_named_in(content, home):
            content = os.fsencode(paths.translate_command(os.fsdecode(content), home))
        # In Docker's files, a path such as /app is one inside the container.
        if _is_short(self._live_root) and os.fsencode(self._live_root) in content and "docker" not in path.lower():
            content = os.fsencode(self._with_short_root_rewritten(os.fsdecode(content), is_script))
        if is_script:
            content = self._compose.renamed(content)
        return content

    def _with_short_root_rewritten(self, text: str, is_script: bool) -> str:
        """With the project at /app, "/app/login" may be a route. It is a path in a script, or if it names a file."""

        def replacement(match: re.Match[str]) -> str:
            below = match[1]
            names_a_file = below not in ("", "/") and os.path.lexists(match[0])
            if is_script or names_a_file:
                return f"{self._root}{below}"
            return match[0]

        return self._short_root.sub(replacement, text)

    def _as_written(self, content: bytes, rewrite: _Rewrite) -> bytes:
        originals = dict(zip(rewrite.rewritten.splitlines(), rewrite.original.splitlines(), strict=False))
        lines = []
        for line in content.splitlines(keepends=True):
            text = line.rstrip(b"\r\n")
            if text in originals:
                lines.append(originals[text] + line.removeprefix(text))
            else:  # The run wrote this line.
                line = self._compose.as_written(line)
                lines.append(line.replace(os.fsencode(self._root), os.fsencode(self._live_root)))
        return b"".join(lines)


def _is_short(live: str) -> bool:
    """Such as /app, which often means something other than the folder."""
    return live.count("/") == 1
