"""Where in the recorded files a secret of the agent's environment stands.

Some hosts keep those variables from the MCP server, which would then show the value in a diff. So the hook notes
the place, which tells nothing that the store does not hold already, and whoever shows a diff reads the value there.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress

from shadow.errors import GitError
from shadow.git import objects_named
from shadow.json_files import write_whole
from shadow.known_secrets import known
from shadow.store import Store
from shadow.timeline import Snapshot

_FORMAT = 1
# Limits on the work after each edit.
_MAX_FILES = 100
_MAX_BYTES = 1 << 20
_KEPT_PLACES = 100
Place = tuple[str, int, int]  # A blob's id, and where the secret starts and ends in it.


def note_exposed(store: Store, edits: list[Snapshot]) -> None:
    """Look through the files that these edits changed, as they were before and after."""
    if not known():
        return
    names = []
    for edit in edits:
        if not edit.before:
            continue
        for path in _small_files(store, edit):
            names += [f"{edit.before}:{path}", f"{edit.commit}:{path}"]
    found = []
    for blob, content in _blobs(store, names):
        for value in known().values_in(content.decode(errors="surrogateescape")):
            secret = value.encode(errors="surrogateescape")
            start = content.index(secret)
            found.append((blob, start, start + len(secret)))
    if found:
        _add_places(store, found)


def learn_exposed(store: Store) -> None:
    """Read the secrets at the noted places, so that this process hides them too."""
    places = _places(store)
    contents = dict(_blobs(store, sorted({blob for blob, _, _ in places})))
    for blob, start, end in places:
        if blob in contents:
            known().learn(contents[blob][start:end].decode(errors="replace"))


def _add_places(store: Store, new: list[Place]) -> None:
    with store.locked():
        places = list(dict.fromkeys([*_places(store), *new]))
        write_whole(_path(store), [_FORMAT, places[-_KEPT_PLACES:]])


def _small_files(store: Store, edit: Snapshot) -> Iterator[str]:
    for path in edit.files[:_MAX_FILES]:
        full = os.path.join(store.project.root, path)
        is_large = os.path.isfile(full) and os.path.getsize(full) > _MAX_BYTES
        if not is_large and "\n" not in path:  # Git reads one name on each line.
            yield path


def _blobs(store: Store, names: list[str]) -> Iterator[tuple[str, bytes]]:
    with suppress(GitError):  # Damage is for the recorder to find and mend.
        yield from objects_named(store.git, names)


def _places(store: Store) -> list[Place]:
    with suppress(OSError, ValueError, TypeError), open(_path(store)) as file:
        version, places = json.load(file)
        if version == _FORMAT:
            return [(blob, start, end) for blob, start, end in places]
    return []


def _path(store: Store) -> str:
    return f"{store.folder}/exposed"
