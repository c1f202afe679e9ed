"""Files that a search took from the disk, kept in the ledger so that resuming and verifying see the same ones."""

import base64
import os
from pathlib import Path

from culprit_mcp.running.ledger import Ledger
from culprit_mcp.running.supplies import is_by_product
from culprit_mcp.trees.objects import Entry, Objects, Overlay
from shadow.errors import UserError
from shadow.forgotten import forgotten_paths
from shadow.secret_files import holds_a_secret, is_secret_file

MAX_FILES, MAX_BYTES = 5000, 100 << 20
Packed = dict[str, tuple[str, str] | None]


def pack(objects: Objects, overlay: Overlay) -> Packed:
    contents = objects.read_many(entry.oid for entry in overlay.values() if entry)
    return {
        path: entry and (entry.mode, base64.b64encode(contents[entry.oid]).decode()) for path, entry in overlay.items()
    }


def unpack(objects: Objects, packed: Packed) -> dict[str, Entry | None]:
    return {
        path: Entry(file[0], objects.write(base64.b64decode(file[1]))) if file else None
        for path, file in packed.items()
    }


def frozen_files(ledger: Ledger, search: str, objects: Objects, source: Path, place: str) -> dict[str, Entry]:
    """The file or folder `source` as the search first saw it, with paths that begin at `place`."""
    kind, unfrozen_kind = f"files {place}", f"unfrozen files {place}"

    def from_disk(names: list[str]) -> dict[str, Entry]:
        entries = objects.from_disk(str(source.resolve()), names)
        return {os.path.normpath(f"{place}/{name}"): entry for name, entry in entries.items()}

    if not ledger.notes(search, kind):
        names, forgotten = _names(source), forgotten_paths(str(ledger.folder))
        private = {name for name in names if _is_private(source / name, forgotten)}
        if private:
            ledger.note(search, unfrozen_kind, sorted(private))
        ledger.note(search, kind, pack(objects, from_disk([name for name in names if name not in private])))
    frozen = {path: entry for path, entry in unpack(objects, ledger.notes(search, kind)[0]).items() if entry}
    return frozen | from_disk([name for names in ledger.notes(search, unfrozen_kind) for name in names])


def _is_private(file: Path, forgotten: list[str]) -> bool:
    """Of such a file only the name is kept, and it is read from the disk each time."""
    if any(f"/{path}/" in f"{file}/" for path in forgotten) or is_secret_file(os.fsencode(file)):
        return True
    return file.is_file() and holds_a_secret(os.fsencode(file))


def _names(folder: Path) -> list[str]:
    """A file has one name, which is empty."""
    if not folder.is_dir():
        return [""] if folder.is_file() else []
    names, size = [], 0
    for file in folder.rglob("*"):
        if not file.is_dir() and not is_by_product(name := str(file.relative_to(folder))):
            names.append(name)
            size += file.lstat().st_size
        if len(names) > MAX_FILES or size > MAX_BYTES:
            raise UserError(
                f"{folder} holds more than {MAX_FILES:,} files or {MAX_BYTES >> 20} MB; name a smaller folder."
            )
    return names
