"""The user's commits as their own git would check them out: fetched, filtered, and with their line endings.

Their git does the work, since it has their settings and keys. What it fetches goes to the scratch repository.
"""

import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from culprit_mcp.trees.objects import SUBMODULE, Entry, Objects
from shadow.errors import GitError, UserError
from shadow.git import Git, join, split

_ATTRIBUTES = ("filter", "ident", "working-tree-encoding", "eol", "text")
_FOR_FETCHING = ("GIT_SSH", "GIT_ASKPASS", "GIT_SSL_", "GIT_PROXY_", "GIT_LFS_")
# These would write to the user's git directory, or leave files out.
_SETTINGS = ("core.splitIndex=false", "core.sparseCheckout=false", "maintenance.auto=false", "gc.auto=0")
Attributes = tuple[bytes, ...]


class Checkout:
    def __init__(self, objects: Objects, root: str) -> None:
        self.objects, self._git = objects, Git(root)
        self._git.environment |= {name: value for name, value in os.environ.items() if name.startswith(_FOR_FETCHING)}
        self._git.environment |= {"GIT_OBJECT_DIRECTORY": str(objects.store), "GIT_TERMINAL_PROMPT": "0"}
        self._trees: dict[str, str] = {}
        self._files: dict[tuple[str, Entry, Attributes], Entry] = {}

    def git(self, *args: str, stdin: bytes = b"", variables: dict[str, str] | None = None) -> bytes:
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        return self._git(*settings, *args, stdin=stdin, variables=variables)

    def tree_of(self, commit: str) -> str:
        if commit not in self._trees:
            self.fetch([commit])
            tree = self.objects.tree_of(commit)
            self._trees[commit] = self.objects.overlay(tree, self._converted(tree))
        return self._trees[commit]

    def fetch(self, commits: Iterable[str], *, contents: bool = True) -> None:
        """Get what a partial clone lacks of these commits: their folders, and with `contents` their files."""
        if not (remote := self._promisor):
            return
        asked, tried = "".join(f"{commit}\n" for commit in commits).encode(), b""
        listing = ["rev-list", "--objects", "--no-walk", "--missing=print", "--quiet", "--stdin"]
        listing += [] if contents else ["--filter=blob:none"]
        fetching = ["-c", "fetch.negotiationAlgorithm=noop", "fetch", "--no-tags", "--no-write-fetch-head"]
        fetching += ["--recurse-submodules=no", "--filter=blob:none", "--stdin", "--end-of-options", remote]
        while missing := self.objects.git(*listing, stdin=asked).replace(b"?", b""):
            try:
                if missing == tried:
                    raise GitError("it did not send them")
                self.git(*fetching, stdin=(tried := missing))
            except GitError as error:
                raise UserError(
                    f"This partial clone lacks old files, and {remote} cannot supply them ({error}); "
                    "try again when it can be reached."
                ) from None

    @cached_property
    def _promisor(self) -> str | None:
        settings = self._settings
        for name, value in settings.items():
            if name.startswith("remote.") and name.endswith(".promisor") and value == "true":
                return name.removeprefix("remote.").removesuffix(".promisor")
        return settings.get("extensions.partialclone")

    @cached_property
    def _settings(self) -> dict[str, str]:
        records = (os.fsdecode(record).partition("\n") for record in split(self.git("config", "--list", "-z")))
        return {name: value for name, _, value in records}

    def _converted(self, tree: str) -> dict[str, Entry]:
        """The files of `tree` that differ once they are checked out."""
        files = {path: entry for path, entry in self.objects.entries(tree).items() if entry.is_file}
        with tempfile.TemporaryDirectory(dir=self.objects.folder) as folder:
            variables = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_ATTR_SOURCE": tree}
            self.git("read-tree", tree, variables=variables)
            wanted = [(path, files[path], found) for path, found in self._attributes(files, variables).items()]
            if new := [key for key in wanted if key not in self._files]:
                paths = [path for path, _, _ in new]
                with suppress(GitError):  # A filter lacks a key or a download. Its files stay as committed.
                    checking_out = ("checkout-index", f"--prefix={folder}/files/", "-z", "--stdin")
                    self.git(*checking_out, stdin=join(list(map(os.fsencode, paths))), variables=variables)
                written = self.objects.from_disk(f"{folder}/files", paths)
                for key in new:
                    path, committed, _ = key
                    self._files[key] = committed._replace(oid=written.get(path, committed).oid)
        return {key[0]: self._files[key] for key in wanted if self._files[key] != key[1]}

    def _attributes(self, paths: Iterable[str], variables: dict[str, str]) -> dict[str, Attributes]:
        """Of the paths that git may convert."""
        asked = join(list(map(os.fsencode, paths)))
        fields = split(
            self.git("check-attr", "--cached", "-z", "--stdin", *_ATTRIBUTES, stdin=asked, variables=variables)
        )
        prefers_crlf = self._settings.get("core.autocrlf") == "true" or self._settings.get("core.eol") == "crlf"
        found, size = {}, 3 * len(_ATTRIBUTES)
        for start in range(0, len(fields), size):
            values = tuple(fields[start + 2 : start + size : 3])
            *converters, eol, text = values
            gets_crlf = text != b"unset" and (eol == b"crlf" or (prefers_crlf and eol != b"lf"))
            if gets_crlf or any(value not in (b"unspecified", b"unset") for value in converters):
                found[os.fsdecode(fields[start])] = values
        return found


def with_submodules(objects: Objects, tree: str) -> str:
    """A commit names its submodules' commits. A run needs their files."""
    overlay: dict[str, Entry | None] = {}
    for path, entry in objects.entries(tree).items():
        if entry.mode == SUBMODULE:
            try:
                inner = objects.entries(with_submodules(objects, entry.oid))
            except GitError:  # Not fetched, so it stays empty, as in the user's checkout.
                continue
            overlay |= {path: None} | {f"{path}/{name}": file for name, file in inner.items()}
    return objects.overlay(tree, overlay)
