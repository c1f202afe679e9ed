"""Files that a search took from the disk, kept in the ledger so that resuming and verifying see the same ones."""

import base64
import os
from pathlib import Path

from culprit_mcp.histories.objects import Entry, Objects, Overlay
from culprit_mcp.running.ledger import Ledger
from culprit_mcp.running.supplies import is_by_product
from shadow.errors import UserError

MAX_FILES, MAX_BYTES = 5000, 100 << 20
Packed = dict[str, tuple[str, str] | None]


def pack(objects: Objects, overlay: Overlay) -> Packed:
    return {
        path: entry and (entry.mode, base64.b64encode(objects.read(entry.oid)).decode())
        for path, entry in overlay.items()
    }


def unpack(objects: Objects, packed: Packed) -> dict[str, Entry | None]:
    return {
        path: Entry(file[0], objects.write(base64.b64decode(file[1]))) if file else None
        for path, file in packed.items()
    }


def frozen_files(ledger: Ledger, search: str, objects: Objects, source: Path, place: str) -> dict[str, Entry]:
    """The file or folder `source` as the search first saw it, with paths that begin at `place`."""
    kind = f"files {place}"
    if not ledger.notes(search, kind):
        names = _names(source) if source.is_dir() else [""] * source.is_file()
        entries = objects.from_disk(str(source.resolve()), names)
        ledger.note(
            search, kind, pack(objects, {os.path.normpath(f"{place}/{name}"): entry for name, entry in entries.items()})
        )
    return {path: entry for path, entry in unpack(objects, ledger.notes(search, kind)[0]).items() if entry}


def _names(folder: Path) -> list[str]:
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
