"""The files that an eval set names, as in `tests: file://cases.csv`."""

import glob
import os
from collections.abc import Callable
from functools import cache
from typing import Any

from culprit_mcp.documents.files import MAX_BYTES, load_document
from culprit_mcp.documents.values import text_of
from culprit_mcp.other_tools.promptfoo import FILE_PREFIX
from shadow.errors import UserError
from shadow.secret_files import holds_a_secret, is_secret_file

_PROGRAMS = (".js", ".cjs", ".mjs", ".ts", ".py", ".rb")


class NamedFiles:
    """What they hold goes to a provider, so a cloned eval set may name no secret, and nothing outside its project."""

    def __init__(self, root: str, eval_set: str, read: Callable[[str], bytes | None]) -> None:
        """`read` takes a path from the root."""
        self._root = root
        self._eval_set = eval_set
        self._folder = os.path.dirname(os.path.join(root, eval_set))
        self._within = os.path.realpath(self._folder if os.path.isabs(eval_set) else root)
        self._read = cache(read)

    def is_named_by(self, value: str) -> bool:
        return value.startswith(FILE_PREFIX)

    def text(self, value: Any) -> Any:
        """A value that names no file stays as it is."""
        if not isinstance(value, str) or not self.is_named_by(value):
            return value
        return text_of(self._content(value), value).strip()

    def document(self, name: str) -> Any:
        return load_document(self._content(name), name.removeprefix(FILE_PREFIX))

    def matching(self, pattern: str) -> list[str]:
        """The pattern itself if nothing matches, so that the error names it."""
        pattern = pattern.removeprefix(FILE_PREFIX)
        self._require_inside(pattern)
        return sorted(glob.glob(pattern, root_dir=self._folder, recursive=True)) or [pattern]

    def _content(self, name: str) -> bytes:
        name = name.removeprefix(FILE_PREFIX)
        real = self._require_inside(name)
        if name.partition(":")[0].endswith(_PROGRAMS):
            raise self._refusal(name, "is a program, and none is run here; run promptfoo as the command instead")
        if not os.path.isfile(real):
            raise self._refusal(name, "is not a file; check the path")
        if is_secret_file(os.fsencode(real)) or holds_a_secret(os.fsencode(real)):
            raise self._refusal(name, "may hold a secret; name another file")
        if os.path.getsize(real) > MAX_BYTES:
            raise self._refusal(name, f"is larger than {MAX_BYTES >> 20} MB; use a part of it")
        return self._read(os.path.relpath(real, self._root)) or b""

    def _require_inside(self, name: str) -> str:
        real = os.path.realpath(os.path.join(self._folder, name.replace("\0", "")))
        if {"..", ".git"} & set(os.path.relpath(real, self._within).split("/")):
            raise self._refusal(name, "lies outside the project; copy it in")
        return real

    def _refusal(self, name: str, reason: str) -> UserError:
        return UserError(f"{self._eval_set} names {name!r}, which {reason}.")
