"""The recorded edits to one file or folder, under all the names that it has had."""

from culprit_mcp.trees.objects import is_within
from shadow.blame.patches import Patches
from shadow.timeline import Snapshot


def names_of(patches: Patches, edits: list[Snapshot], path: str) -> set[str]:
    names = {path}
    for edit in reversed(edits):
        may_rename_it = len(edit.files) > 1 and changes(edit, names)
        if may_rename_it:
            if not patches.has(edit):
                patches.load(
                    own for own in edits if own.number <= edit.number and len(own.files) > 1 and changes(own, names)
                )
            names |= {file.old_path for file in patches.of(edit) if file.old_path and is_within(file.path, names)}
    return names


def changes(edit: Snapshot, names: set[str]) -> bool:
    return any(is_within(path, names) for path in edit.files)
