"""Where copies of the project's dependencies rest between searches.

No run happens here: below `.git`, Jest finds no tests, and tools that look upwards find the live project. A search
renames a copy out of the shelf, and back when it is done. So two searches never hold the same one, and a search that
is killed leaves no half-changed copy behind.
"""

import hashlib
import json
import os
import secrets
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from culprit_mcp.workspace.scratch import remove
from shadow.upkeep import SHELF

_FORMAT = 1
_LABEL = "label.json"
_UNUSED_FOR = 30 * 24 * 3600  # Seconds after which a copy is dropped.
_LEAST_FREE_BYTES = 1 << 30  # On a disk with less room, the user needs the space more than a search needs speed.
# Backup programs pass over a folder with this file. See bford.info/cachedir.
_CACHE_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"


class _Label(NamedTuple):
    """What the shelf knows of one parcel."""

    source: str  # The live folder of which it is a copy.
    size: int  # Bytes.
    used: float


@dataclass(frozen=True)
class Shelf:
    """Holds *parcels*: folders with a copy of one live folder, and whatever notes their maker adds."""

    state_dir: str

    @property
    def folder(self) -> Path:
        return Path(self.state_dir, SHELF)

    def take(self, source: str, parcel: Path) -> bool:
        """Move the latest parcel for `source` to the new path `parcel`. Returns whether there was one."""
        for place, label in self._parcels(f"{_key(source)}-*"):
            if label and label.source == source:
                with suppress(OSError):  # Another search was quicker.
                    place.rename(parcel)
                    return True
        return False

    def put(self, source: str, parcel: Path, size: int) -> None:
        label = {"format": _FORMAT, "shelf": str(self.folder), "source": source, "size": size}
        (parcel / _LABEL).write_text(json.dumps(label))
        self.folder.mkdir(exist_ok=True)
        (self.folder / "CACHEDIR.TAG").write_text(_CACHE_TAG)
        parcel.rename(self.folder / f"{_key(source)}-{secrets.token_hex(4)}")

    def size(self) -> int:
        return sum(label.size for _, label in self._parcels() if label)

    def trim(self, cap: int) -> None:
        """Keep the latest parcels that fit into `cap` bytes, and of those only the ones that can still serve."""
        if not self.folder.is_dir():
            return
        if shutil.disk_usage(self.state_dir).free < _LEAST_FREE_BYTES:
            cap = 0
        kept = []
        spares = []  # Further workers' copies, which must not push out the only copy of another folder.
        sources = set()
        for place, label in self._parcels():
            if not label or not os.path.isdir(label.source) or time.time() - label.used > _UNUSED_FOR:
                self._drop(place)
            elif label.source in sources:
                spares.append((place, label))
            else:
                kept.append((place, label))
                sources.add(label.source)
        room = cap
        for place, label in kept + spares:
            if label.size < room:
                room -= label.size
            else:
                self._drop(place)

    def clear(self) -> None:
        self.trim(0)

    def reaches(self, folder: str | Path) -> bool:
        """Whether a parcel can be renamed into `folder`. Only trying tells, since one disk may be mounted twice."""
        with suppress(OSError), tempfile.TemporaryDirectory(prefix="culprit-", dir=folder) as there:
            probe = Path(self.state_dir, f"probe-{secrets.token_hex(4)}")
            Path(there, "probe").touch()
            Path(there, "probe").rename(probe)
            probe.unlink()
            return True
        return False

    def _parcels(self, pattern: str = "*-*") -> list[tuple[Path, _Label | None]]:
        """The latest first. One has no label if it is damaged, of another format, or came with a copied project."""
        parcels = [(place, _read_label(place)) for place in self.folder.glob(pattern)]
        return sorted(parcels, key=lambda parcel: parcel[1].used if parcel[1] else 0, reverse=True)

    def _drop(self, place: Path) -> None:
        """It first gets a name under which no search would take it."""
        dropped = self.folder / f"dropped-{secrets.token_hex(4)}"
        with suppress(FileNotFoundError):
            place.rename(dropped)
            remove(dropped / _LABEL)
            remove(dropped)


def _key(source: str) -> str:
    return hashlib.sha256(os.fsencode(source)).hexdigest()[:16]


def _read_label(parcel: Path) -> _Label | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        file = parcel / _LABEL
        fields = json.loads(file.read_bytes())
        if fields["format"] == _FORMAT and fields["shelf"] == str(parcel.parent):
            return _Label(str(fields["source"]), int(fields["size"]), file.stat().st_mtime)
    return None
