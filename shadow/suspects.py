"""The recent edits that wrote the lines which a failure's output names."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from shadow.blame.patches import Patches
from shadow.blame.walk import Place, origins
from shadow.sightings import Sighting
from shadow.store import Store

_MAX_EDITS = 500  # The agent is waiting, so only the latest are looked through.
_MAX_LINE = 10**6
# Such as `calc.py:12`, `calc.py", line 12` and `calc.ts(12`.
PLACE = re.compile(r'([^\s"\'():]+\.\w+)(?:", line |:|\()(\d{1,9})')


class Suspect(NamedTuple):
    """An edit, and the last of its lines that the output names."""

    edit: int
    path: str
    line: int  # From 1.


def suspects(store: Store, failure: Sighting, since: int) -> list[Suspect]:
    """Among the edits after the snapshot `since`, the latest first."""
    edits = store.timeline.edits(after=max(since, failure.snapshot - _MAX_EDITS))
    edits = [edit for edit in edits if edit.number <= failure.snapshot]
    named = _named_places(failure, store.project.root, {path for edit in edits for path in edit.files})
    found = origins(Patches(store.git), edits, named)
    by_edit = {}
    for path, line in named:
        edit, path_then, _ = found[path, line]
        if edit and path_then not in edit.revealed:
            by_edit[edit.number] = Suspect(edit.number, path, line + 1)
    return sorted(by_edit.values(), reverse=True)


def _named_places(failure: Sighting, root: str, paths: set[str]) -> list[Place]:
    places = []
    for match in PLACE.finditer(failure.output):
        path = _file_meant(match, root, failure.folder, paths)
        if path and 0 < int(match[2]) < _MAX_LINE:
            places.append((path, int(match[2]) - 1))
    return list(dict.fromkeys(places))


def _file_meant(match: re.Match[str], root: str, folder: str, paths: Iterable[str]) -> str | None:
    """A printed path may be absolute and hold spaces, or start from the command's folder or from a package's."""
    printed = os.path.normpath(match[1])
    alike = [path for path in paths if os.path.basename(path) == os.path.basename(printed)]
    text_up_to_it = match.string[: match.end(1)].replace("%20", " ")
    for path in alike:
        if text_up_to_it.endswith(f"{root}/{path}") or os.path.normpath(os.path.join(folder, printed)) == path:
            return path
    if os.path.exists(os.path.join(root, folder, printed)):  # It is a file that no edit changed.
        return None
    within_a_package = [path for path in alike if path.endswith(f"/{printed}")]
    return within_a_package[0] if len(within_a_package) == 1 else None
