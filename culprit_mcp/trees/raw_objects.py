"""Reads and writes any number of git objects with one process."""

import hashlib
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shadow.errors import GitError
from shadow.git import Git, objects_named
from shadow.swapping import object_id

_PACKED_KINDS = {"commit": 1, "tree": 2, "blob": 3}
_KEPT_AS_A_PACK = 100  # Objects. Fewer are stored loose, since many small packs slow git down.


class TreeItem(NamedTuple):
    mode: bytes
    name: bytes
    oid: str


def read_objects(git: Git, oids: Iterable[str]) -> dict[str, bytes]:
    wanted = list(dict.fromkeys(oids))
    found = dict(objects_named(git, wanted))
    if missing := [oid for oid in wanted if oid not in found]:
        raise GitError(f"object {missing[0]} is missing")
    return found


def tree_items(content: bytes, id_length: int) -> Iterator[TreeItem]:
    """`id_length` is in hexadecimal digits."""
    position = 0
    while position < len(content):
        end = content.index(b"\0", position)
        mode, _, name = content[position:end].partition(b" ")
        position = end + 1 + id_length // 2
        yield TreeItem(mode, name, content[end + 1 : position].hex())


class NewObjects:
    """Their ids are known at once, and they exist after `store`."""

    def __init__(self, git: Git, object_format: str) -> None:
        self._git, self._format = git, object_format
        self._packed: dict[str, bytes] = {}

    def add(self, kind: str, content: bytes) -> str:
        oid = object_id(kind, content, self._format)
        if oid not in self._packed:
            self._packed[oid] = _packed_header(kind, len(content)) + zlib.compress(content, 1)
        return oid

    def add_tree(self, items: Iterable[TreeItem]) -> str:
        """`items` are in git's order."""
        return self.add("tree", b"".join(b"%b %b\0%b" % (mode, name, bytes.fromhex(oid)) for mode, name, oid in items))

    def store(self) -> None:
        if self._packed:
            pack = b"".join([b"PACK", struct.pack(">II", 2, len(self._packed)), *self._packed.values()])
            store_pack(self._git, pack + hashlib.new(self._format, pack).digest())


def store_pack(git: Git, pack: bytes) -> None:
    count = int.from_bytes(pack[8:12])
    git(*(("index-pack", "--stdin") if count >= _KEPT_AS_A_PACK else ("unpack-objects", "-q")), stdin=pack)


def _packed_header(kind: str, size: int) -> bytes:
    """The kind and four bits of the size, then seven bits to a byte. A high bit says that more follow."""
    header = bytearray([_PACKED_KINDS[kind] << 4 | size & 0x0F])
    size >>= 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header)
