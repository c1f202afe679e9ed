"""Names on a disk that ignores case, or whether an accent is composed. There, many spellings open one file."""

import os
import sys


def folded(path: bytes) -> bytes:
    """Equal for the spellings that such a disk takes for one."""
    if path.isascii():
        return path.lower()
    import unicodedata

    return os.fsencode(unicodedata.normalize("NFD", os.fsdecode(path).casefold()))


class Spelling:
    """How the disk itself spells paths. Each folder is read once."""

    def __init__(self, root: str) -> None:
        self._root = os.fsencode(root) + b"/"
        # Even a case-sensitive disk of Apple's ignores how accents are composed.
        self.is_loose = sys.platform == "darwin" or os.path.lexists(f"{root}/.GIT")  # Several spellings open one file.
        self._names: dict[bytes, set[bytes]] = {}  # What each folder lists.
        self._folded: dict[bytes, dict[bytes, bytes]] = {}  # The same names, by their folded form.
        self._folders: dict[bytes, bytes] = {b"": b""}  # The disk's spelling of each folder that was asked about.

    def of(self, path: bytes) -> bytes:
        """`path`, from the root, with each part that exists spelled as its folder lists it."""
        if not self.is_loose:
            return path
        start, slash, name = path.rpartition(b"/")
        folder = self._folders.get(start + slash)
        if folder is None:
            folder = b""
            for part in start.split(b"/"):
                folder += self._name_in(folder, part) + b"/"
            self._folders[start + slash] = folder
        return folder + self._name_in(folder, name)

    def of_text(self, path: str) -> str:
        return os.fsdecode(self.of(os.fsencode(path)))

    def of_entries(self, entries: bytes) -> bytes:
        """A listing with its paths respelled. The user's git lists tracked files as they were spelled when added."""
        if not self.is_loose:
            return entries
        return b"".join(entry[:2] + self.of(entry[2:]) + b"\0" for entry in entries.split(b"\0")[:-1])

    def _name_in(self, folder: bytes, name: bytes) -> bytes:
        if folder not in self._names:
            try:
                self._names[folder] = set(os.listdir(self._root + folder))
            except OSError:
                self._names[folder] = set()
        if name in self._names[folder] or not os.path.lexists(self._root + folder + name):
            return name
        if folder not in self._folded:
            self._folded[folder] = {folded(other): other for other in self._names[folder]}
        return self._folded[folder].get(folded(name), name)
