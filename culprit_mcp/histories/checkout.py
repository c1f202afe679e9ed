"""The user's commits as their own git would check them out: fetched, filtered, and with their line endings."""

import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from culprit_mcp.trees.objects import SUBMODULE, Entry, Objects
from shadow.errors import GitError, UserError
from shadow.git import Git, join, split

_VARIABLES_FOR_FETCHING = ("GIT_SSH", "GIT_ASKPASS", "GIT_SSL_", "GIT_PROXY_", "GIT_LFS_")
# Left on, these would write to the user's git directory, or leave files out.
_OVERRIDES = (
    *("-c", "core.splitIndex=false"),
    *("-c", "core.sparseCheckout=false"),
    *("-c", "maintenance.auto=false"),
    *("-c", "gc.auto=0"),
)
# Fetches just the objects that it reads from standard input, and changes no ref.
_FETCH_OBJECTS = (
    *("-c", "fetch.negotiationAlgorithm=noop", "fetch", "--no-tags", "--no-write-fetch-head"),
    *("--recurse-submodules=no", "--filter=blob:none", "--stdin", "--end-of-options"),
)
_ATTRIBUTES = ("filter", "ident", "working-tree-encoding", "eol", "text")


class _Conversion(NamedTuple):
    """All that decides what a file becomes when it is checked out."""

    path: str
    committed: Entry
    attributes: tuple[bytes, ...]  # The values of `_ATTRIBUTES`.


class Checkout:
    """Turns the user's commits into the trees that a checkout would put on disk.

    Their git does the work, since it has their settings and keys. What it fetches goes to the scratch repository.
    """

    def __init__(self, objects: Objects, root: str) -> None:
        self.objects = objects
        self._git = fetching_git(root)
        self._git.environment["GIT_OBJECT_DIRECTORY"] = str(objects.store)
        self._trees: dict[str, str] = {}  # By commit.
        self._converted: dict[_Conversion, Entry] = {}

    def git(self, *args: str, stdin: bytes = b"", variables: dict[str, str] | None = None) -> bytes:
        return self._git(*_OVERRIDES, *args, stdin=stdin, variables=variables)

    def tree_of(self, commit: str) -> str:
        if commit not in self._trees:
            self.fetch([commit])
            tree = self.objects.tree_of(commit)
            self._trees[commit] = self.objects.overlay(tree, self._converted_files(tree))
        return self._trees[commit]

    def fetch(self, commits: Iterable[str], *, contents: bool = True) -> None:
        """Get what a partial clone lacks of these commits: their folders, and with `contents` their files."""
        remote = self._promisor
        if not remote:
            return
        asked = "".join(f"{commit}\n" for commit in commits).encode()
        tried = b""
        # A fetched folder may turn out to hold more that is missing.
        while missing := self._missing_objects(asked, contents):
            if missing == tried:
                raise _cannot_fetch(remote, "it did not send them")
            tried = missing
            self._fetch_objects(remote, missing)

    def fetch_files(self, oids: Iterable[str]) -> None:
        """Get those of these contents that a partial clone lacks."""
        remote = self._promisor
        if not remote:
            return
        asked = "".join(f"{oid}\n" for oid in oids).encode()
        answers = self.objects.git("cat-file", "--batch-check", stdin=asked).splitlines()
        missing = [answer.split()[0] + b"\n" for answer in answers if answer.endswith(b" missing")]
        if missing:
            self._fetch_objects(remote, b"".join(missing))

    def _fetch_objects(self, remote: str, oids: bytes) -> None:
        try:
            self.git(*_FETCH_OBJECTS, remote, stdin=oids)
        except GitError as error:
            raise _cannot_fetch(remote, str(error)) from None

    def _missing_objects(self, commits: bytes, contents: bool) -> bytes:
        """Their ids, one on a line, as `commits` are."""
        options = ["--objects", "--no-walk", "--missing=print", "--quiet", "--stdin"]
        if not contents:
            options.append("--filter=blob:none")
        return self.objects.git("rev-list", *options, stdin=commits).replace(b"?", b"")

    @cached_property
    def _promisor(self) -> str | None:
        """The remote from which a partial clone gets what it lacks."""
        for name, value in self._settings.items():
            if name.startswith("remote.") and name.endswith(".promisor") and value == "true":
                return name.removeprefix("remote.").removesuffix(".promisor")
        return self._settings.get("extensions.partialclone")

    @cached_property
    def _settings(self) -> dict[str, str]:
        settings = {}
        for record in split(self.git("config", "--list", "-z")):
            name, _, value = os.fsdecode(record).partition("\n")
            settings[name] = value
        return settings

    def _converted_files(self, tree: str) -> dict[str, Entry]:
        """The files of `tree` that differ once they are checked out."""
        files = {path: entry for path, entry in self.objects.entries(tree).items() if entry.is_file}
        with tempfile.TemporaryDirectory(dir=self.objects.folder) as folder:
            variables = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_ATTR_SOURCE": tree}
            self.git("read-tree", tree, variables=variables)
            conversions = self._conversions(files, variables)
            unknown = [conversion for conversion in conversions if conversion not in self._converted]
            if unknown:
                self._convert(unknown, f"{folder}/files", variables)
        return {
            conversion.path: self._converted[conversion]
            for conversion in conversions
            if self._converted[conversion] != conversion.committed
        }

    def _conversions(self, files: dict[str, Entry], variables: dict[str, str]) -> list[_Conversion]:
        """Those of `files` that git may convert."""
        asked = join([os.fsencode(path) for path in files])
        output = self.git("check-attr", "--cached", "-z", "--stdin", *_ATTRIBUTES, stdin=asked, variables=variables)
        prefers_crlf = self._settings.get("core.autocrlf") == "true" or self._settings.get("core.eol") == "crlf"
        # For each file and each attribute, git gives three fields: the path, the attribute and its value.
        fields = split(output)
        paths = fields[0::3]
        values = fields[2::3]
        conversions = []
        for start in range(0, len(values), len(_ATTRIBUTES)):
            attributes = tuple(values[start : start + len(_ATTRIBUTES)])
            *converters, eol, text = attributes
            gets_crlf = text != b"unset" and (eol == b"crlf" or (prefers_crlf and eol != b"lf"))
            if gets_crlf or any(value not in (b"unspecified", b"unset") for value in converters):
                path = os.fsdecode(paths[start])
                conversions.append(_Conversion(path, files[path], attributes))
        return conversions

    def _convert(self, conversions: list[_Conversion], folder: str, variables: dict[str, str]) -> None:
        """Check these files out into `folder`, and remember what each became."""
        paths = [conversion.path for conversion in conversions]
        asked = join([os.fsencode(path) for path in paths])
        with suppress(GitError):  # A filter lacks a key or a download. Its files stay as committed.
            self.git("checkout-index", f"--prefix={folder}/", "-z", "--stdin", stdin=asked, variables=variables)
        written = self.objects.from_disk(folder, paths)
        for conversion in conversions:
            oid = written.get(conversion.path, conversion.committed).oid
            self._converted[conversion] = Entry(conversion.committed.mode, oid)


def fetching_git(root: str) -> Git:
    """The user's git, with what it needs to reach their remotes. It never asks for a password."""
    git = Git(root)
    git.environment |= {name: value for name, value in os.environ.items() if name.startswith(_VARIABLES_FOR_FETCHING)}
    git.environment["GIT_TERMINAL_PROMPT"] = "0"
    return git


def with_submodules(objects: Objects, tree: str) -> str:
    """`tree` with its submodules' files. A commit only names their commits, which is not enough for a run."""
    overlay: dict[str, Entry | None] = {}
    for path, entry in objects.entries(tree).items():
        if entry.mode != SUBMODULE:
            continue
        try:
            files = objects.entries(with_submodules(objects, entry.oid))
        except GitError:  # Not fetched, so it stays empty, as in the user's checkout.
            continue
        overlay[path] = None
        for name, file in files.items():
            overlay[f"{path}/{name}"] = file
    return objects.overlay(tree, overlay)


def _cannot_fetch(remote: str, reason: str) -> UserError:
    return UserError(
        f"This partial clone lacks old files, and {remote} cannot supply them ({reason}); "
        "try again when it can be reached."
    )
