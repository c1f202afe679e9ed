"""The bytecode of the state's own Python files, which would otherwise be compiled in every run."""

import os
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from culprit_mcp.running.isolation.bytecode import source_of
from culprit_mcp.running.supplies.scanning import entries_of
from culprit_mcp.workspace.scratch import remove

_HEADER = struct.Struct("<4sIII")  # Python's version, flags, and the source's time and size. See PEP 552.
_LOW_BITS = 0xFFFFFFFF
_MAX_BORROWED = 3000  # Each costs about a fiftieth of compiling it, and most are never imported.


class _Compiled(NamedTuple):
    """A bytecode file of the copy."""

    source: str
    version: tuple[int, int]  # Of the source that it was compiled from.
    is_borrowed: bool


class ProjectBytecode:
    """Keeps a bytecode file for as long as nothing has written its source. Paths are absolute."""

    def __init__(self, root: Path, live_root: str) -> None:
        self._root = str(root)
        self._live_root = live_root
        self._files: dict[str, _Compiled] = {}

    @property
    def folders(self) -> set[str]:
        return {os.path.dirname(path) for path in self._files}

    def adopt(self, touched: list[str]) -> list[str]:
        """Take over what runs have compiled from files that they did not touch. Returns the rest of `touched`."""
        is_touched = set(touched).__contains__
        rest = []
        for path in touched:
            source = source_of(path)
            version = _version(source) if source and not is_touched(source) else None
            if source and version and path.startswith(f"{self._root}/") and not os.path.islink(path):
                self._files[path] = _Compiled(source, version, is_borrowed=False)
            else:
                self._files.pop(path, None)
                rest.append(path)
        return rest

    def drop_outdated(self, *, settings_changed: bool) -> None:
        """After a checkout. Settings can change how pytest rewrites a file, and which warnings stop the compiler."""
        for path, compiled in list(self._files.items()):
            if _version(compiled.source) == compiled.version and (compiled.is_borrowed or not settings_changed):
                continue
            del self._files[path]
            folder = os.path.dirname(path)
            if os.path.realpath(folder) == folder:
                remove(path)
                with suppress(OSError):  # An empty folder could still be imported, as a namespace package.
                    os.removedirs(folder)

    def borrow(self, written: Iterable[str]) -> None:
        """Give those of the `written` files that are as they are today the user's own bytecode."""
        sources = {f"{self._live_root}/{path}" for path in written if path.endswith(".py")}
        for folder in sorted({os.path.dirname(source) for source in sources}):
            for entry in entries_of(f"{folder}/__pycache__"):
                source = source_of(entry.path)
                # pytest's holds the live path, which Python puts right only in its own.
                if source and source in sources and "-pytest-" not in entry.name and len(self._files) < _MAX_BORROWED:
                    with suppress(OSError, struct.error):
                        self._borrow(entry.path, source)

    def _borrow(self, live_path: str, live_source: str) -> None:
        path = self._root + live_path.removeprefix(self._live_root)
        source = self._root + live_source.removeprefix(self._live_root)
        if os.path.realpath(source) != source or Path(source).read_bytes() != Path(live_source).read_bytes():
            return
        compiled_at = os.stat(live_path).st_mtime_ns
        bytecode = Path(live_path).read_bytes()
        python, *claims = _HEADER.unpack_from(bytecode)
        live = os.stat(live_source)
        if claims != _claims(live) or compiled_at <= live.st_ctime_ns:  # The header alone misses a quick edit.
            return
        own = os.stat(source)
        Path(path).parent.mkdir(exist_ok=True)
        if not Path(path).parent.is_symlink():
            with open(path, "xb") as file:
                self._files[path] = _Compiled(source, (own.st_ino, own.st_ctime_ns), is_borrowed=True)
                file.write(_HEADER.pack(python, *_claims(own)) + bytecode[_HEADER.size :])


def _claims(source: os.stat_result) -> list[int]:
    """What the header of valid bytecode says after Python's version."""
    return [0, int(source.st_mtime) & _LOW_BITS, source.st_size & _LOW_BITS]


def _version(source: str) -> tuple[int, int] | None:
    """A link has none, since its target may change without it."""
    with suppress(OSError):
        status = os.lstat(source)
        if not os.path.islink(source):
            return status.st_ino, status.st_ctime_ns
    return None
