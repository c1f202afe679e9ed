"""Files that a search took from the disk, kept in the ledger so that resuming and verifying see the same ones."""

import base64
import os
from pathlib import Path

from culprit_mcp.ledger.records import FROZEN_FILES, PRIVATE_FILES, PackedFiles, Records
from culprit_mcp.running.supplies.kinds import is_by_product
from culprit_mcp.trees.objects import Entry, Objects, Overlay
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError
from shadow.forgotten import forgotten_paths
from shadow.secret_files import holds_a_secret, is_secret_file

MAX_FILES = 5000
MAX_BYTES = 100 << 20


class DiskFiles:
    """The project's disk as one search first saw it."""

    def __init__(self, workspace: Workspace, records: Records, objects: Objects) -> None:
        self._root = workspace.root
        self._state_dir = workspace.store.folder
        self._records = records
        self._objects = objects

    def frozen(self, path: str, place: str) -> dict[str, Entry]:
        """The file or the folder at `path`, under names that begin with `place` instead."""
        source = Path(self._root, path)
        if not self._records.has(FROZEN_FILES.about(place)):
            self._freeze(source, place)
        stored = unpack(self._objects, self._records.read(FROZEN_FILES.about(place))[0])
        private = [name for names in self._records.read(PRIVATE_FILES.about(place)) for name in names]
        return {name: entry for name, entry in stored.items() if entry} | self._read(source, private, place)

    def _freeze(self, source: Path, place: str) -> None:
        names = _names_in(source)
        forgotten = forgotten_paths(self._state_dir)
        private = {name for name in names if _is_private(source / name, forgotten)}
        if private:
            self._records.add(PRIVATE_FILES.about(place), sorted(private))
        files = self._read(source, [name for name in names if name not in private], place)
        self._records.add(FROZEN_FILES.about(place), pack(self._objects, files))

    def _read(self, source: Path, names: list[str], place: str) -> dict[str, Entry]:
        entries = self._objects.from_disk(str(source.resolve()), names)
        return {os.path.normpath(f"{place}/{name}"): entry for name, entry in entries.items()}


def pack(objects: Objects, overlay: Overlay) -> PackedFiles:
    contents = objects.read_many(entry.oid for entry in overlay.values() if entry)
    return {
        path: (entry.mode, base64.b64encode(contents[entry.oid]).decode()) if entry else None
        for path, entry in overlay.items()
    }


def unpack(objects: Objects, packed: PackedFiles) -> dict[str, Entry | None]:
    overlay: dict[str, Entry | None] = dict.fromkeys(packed)
    for path, file in packed.items():
        if file:
            mode, content = file
            overlay[path] = Entry(mode, objects.write(base64.b64decode(content)))
    return overlay


def _is_private(file: Path, forgotten: list[str]) -> bool:
    """Of such a file only the name is kept, and it is read from the disk each time."""
    if any(f"/{path}/" in f"{file}/" for path in forgotten) or is_secret_file(os.fsencode(file)):
        return True
    return file.is_file() and holds_a_secret(os.fsencode(file))


def _names_in(source: Path) -> list[str]:
    """The files in a folder. A single file has one name, which is empty."""
    if not source.is_dir():
        return [""] if source.is_file() else []
    names = []
    size = 0
    for file in source.rglob("*"):
        name = str(file.relative_to(source))
        if file.is_dir() or is_by_product(name):
            continue
        names.append(name)
        size += file.lstat().st_size
        if len(names) > MAX_FILES or size > MAX_BYTES:
            raise UserError(
                f"{source} holds more than {MAX_FILES:,} files or {MAX_BYTES >> 20} MB; name a smaller folder."
            )
    return names
