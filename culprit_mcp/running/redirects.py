"""Turns the live paths that a state's own files hold, such as a script's `cd /home/me/project`, to the copy."""

import fnmatch
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from culprit_mcp.histories.clues import is_prose
from culprit_mcp.running.compose import ComposeProject
from culprit_mcp.running.relocation import Relocation
from culprit_mcp.trees.objects import Objects
from shadow.errors import GitError

_SCRIPTS = (
    *("*.sh", "*.bash", "*.zsh", "*.mk", "*.env", "*.envrc", "bin/*", "script/*", "scripts/*"),
    *("*[Mm]akefile", "*[Jj]ustfile", "*Taskfile.y*ml", "*package.json", "*tox.ini"),
)
_SCRIPT = re.compile("|".join(map(fnmatch.translate, _SCRIPTS)))
_PATH = r"""(^|[ "'=:(])(~|\$HOME|\$[{(]HOME[})])?"?(/[^][:space:]"'`:;()<>|&$*/]+){2,}"""
_MAX_NAMED, _MAX_BYTES = 2000, 1 << 20


def paths_in_scripts(objects: Objects, tree: str, home: str) -> list[str]:
    """The absolute paths that the scripts of `tree` name."""
    try:
        found = objects.git(
            "--no-literal-pathspecs", "grep", "-I", "-h", "-o", "-E", "-e", _PATH, tree, "--", *_SCRIPTS
        )
    except GitError:  # Exit 1: there is none.
        return []
    parts = (line.partition("/") for line in set(os.fsdecode(found).splitlines()))
    return sorted(f"{home if '~' in start or 'HOME' in start else ''}/{rest}" for start, _, rest in parts)[:_MAX_NAMED]


class Redirects:
    """A script is rewritten as the command is. In other files only the project's own path is."""

    def __init__(self, root: Path, live_root: str, relocation: Relocation, home: str, compose: ComposeProject) -> None:
        self._root, self._live_root, self._home, self._compose = root, live_root, home, compose
        self._for_scripts = Relocation({live: own for live, own in relocation.places.items() if not _is_short(live)})
        self._for_others = Relocation(
            {live: own for live, own in self._for_scripts.places.items() if Path(own).is_relative_to(root)}
        )
        self._short_root = re.compile(rf"""(?<![^\s"'`=(,\[]){re.escape(live_root)}(?![\w.-])(/[\w.-]*)?""")
        self._originals: dict[str, tuple[bytes, bytes]] = {}  # For each rewritten file, its text before and after.

    @property
    def rewritten(self) -> list[str]:
        return sorted(self._originals)

    def apply(self, changed: Iterable[str]) -> None:
        """After a checkout, which wrote the `changed` files, and may have put back those that were rewritten."""
        for path in {*changed, *self._originals}:
            earlier = self._originals.pop(path, None)
            with suppress(OSError):
                file = f"{self._root}/{path}"
                status = os.lstat(file)
                if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_BYTES or is_prose(path):
                    continue
                original = Path(file).read_bytes()
                if earlier and original == earlier[1]:
                    self._originals[path] = earlier
                elif b"\0" not in original and (turned := self._turned(path, original)) != original:
                    Path(file).write_bytes(turned)
                    self._originals[path] = (original, turned)

    def take_back(self, paths: Iterable[str]) -> None:
        """Give those of `paths` that were rewritten the user's own words again, around what a run changed in them."""
        for path in self._originals.keys() & set(paths):
            with suppress(OSError):
                file, (original, turned) = self._root / path, self._originals[path]
                file.write_bytes(b"".join(self._lines_as_written(file.read_bytes(), original, turned)))

    def _lines_as_written(self, text: bytes, original: bytes, turned: bytes) -> Iterator[bytes]:
        known = dict(zip(turned.splitlines(), original.splitlines(), strict=False))
        for line in text.splitlines(keepends=True):
            bare = line.rstrip(b"\r\n")
            if bare in known:
                yield known[bare] + line[len(bare) :]
            else:
                yield self._compose.as_written(line).replace(os.fsencode(self._root), os.fsencode(self._live_root))

    def _turned(self, path: str, content: bytes) -> bytes:
        is_script = content.startswith(b"#!") or bool(_SCRIPT.match(path))
        # Outside a script, "~/app" may be an import.
        relocation, home = (self._for_scripts, self._home) if is_script else (self._for_others, "")
        if relocation.may_be_named_in(content, home):
            content = os.fsencode(relocation.command(os.fsdecode(content), home))
        if _is_short(self._live_root) and os.fsencode(self._live_root) in content and "docker" not in path.lower():
            text = self._short_root.sub(lambda match: self._turned_short(match, is_script), os.fsdecode(content))
            content = os.fsencode(text)
        return self._compose.renamed(content) if is_script else content

    def _turned_short(self, match: re.Match[str], is_script: bool) -> str:
        """With the project at /app, "/app/login" may be a route. It is a path in a script, or if it names a file."""
        names_a_file = len(match[1] or "") > 1 and os.path.lexists(match[0])
        return f"{self._root}{match[1] or ''}" if is_script or names_a_file else match[0]


def _is_short(live: str) -> bool:
    return live.count("/") == 1
