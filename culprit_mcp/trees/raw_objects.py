"""Reads and writes any number of git objects with one process. The formats are those of gitformat-pack(5)."""

import hashlib
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shadow.errors import GitError
from shadow.git import Git, objects_named
from shadow.loose import object_id

_PACK_VERSION = 2
_PACKED_KINDS = {"commit": 1, "tree": 2, "blob": 3}
_SMALLEST_KEPT_PACK = 100  # Objects. Fewer are stored loose, since many small packs slow git down.


class TreeItem(NamedTuple):
    """One name in a tree object, which lists a single folder."""

    mode: bytes
    name: bytes
    oid: str

    @property
    def is_folder(self) -> bool:
        return self.mode == b"40000"


def read_objects(git: Git, oids: Iterable[str]) -> dict[str, bytes]:
    wanted = list(dict.fromkeys(oids))
    found = dict(objects_named(git, wanted))
    for oid in wanted:
        if oid not in found:
            raise GitError(f"object {oid} is missing")
    return found


def tree_items(content: bytes, id_length: int) -> Iterator[TreeItem]:
    """Parses a tree object. `id_length` is in hexadecimal digits."""
    start = 0
    while start < len(content):
        name_end = content.index(b"\0", start)
        end = name_end + 1 + id_length // 2
        mode, _, name = content[start:name_end].partition(b" ")
        yield TreeItem(mode, name, content[name_end + 1 : end].hex())
        start = end


class NewObjects:
    """A batch of objects to write. Their ids are known at once, but git has them only after `store`."""

    def __init__(self, git: Git, object_format: str) -> None:
        self._git = git
        self._format = object_format
        self._packed: dict[str, bytes] = {}

    def add(self, kind: str, content: bytes) -> str:
        oid = object_id(kind, content, self._format)
        if oid not in self._packed:
            self._packed[oid] = _packed_header(kind, len(content)) + zlib.compress(content, zlib.Z_BEST_SPEED)
        return oid

    def add_tree(self, items: Iterable[TreeItem]) -> str:
        """`items` must be in git's order."""
        return self.add("tree", b"".join(b"%b %b\0%b" % (mode, name, bytes.fromhex(oid)) for mode, name, oid in items))

    def store(self) -> None:
        if not self._packed:
            return
        header = b"PACK" + struct.pack(">II", _PACK_VERSION, len(self._packed))
        pack = b"".join([header, *self._packed.values()])
        store_pack(self._git, pack + hashlib.new(self._format, pack).digest())


def store_pack(git: Git, pack: bytes) -> None:
    count = int.from_bytes(pack[8:12])  # It follows "PACK" and the version.
    if count >= _SMALLEST_KEPT_PACK:
        git("index-pack", "--stdin", stdin=pack)
    else:
        git("unpack-objects", "-q", stdin=pack)


def _packed_header(kind: str, size: int) -> bytes:
    """The kind and four bits of the size, then seven bits to a byte. A high bit says that more follow."""
    header = bytearray([(_PACKED_KINDS[kind] << 4) | (size & 0x0F)])
    size >>= 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header)
