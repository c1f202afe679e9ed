"""The changes to one file or folder, under all the names that it has had."""

from pathlib import PurePosixPath

from culprit_mcp.histories.history import Node, fetch_commits
from culprit_mcp.trees.objects import Objects, is_within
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


def earlier_names(objects: Objects, nodes: list[Node], path: str) -> tuple[str, ...]:
    """What one file was called before the renames in this history, latest first."""
    if objects.entries(nodes[0].state() or nodes[0].tree, [path]):
        return ()
    changed = [node for node in reversed(nodes) if node.before]
    fetch_commits(changed, contents=False)
    ends = [(str(node.before), node.end) for node in changed]
    names = [path]
    for (before, after), files in zip(ends, objects.changes_of_many(ends), strict=True):
        deleted = [file.path for file in files if not file.new]
        if deleted and any(file.path == names[-1] and not file.old for file in files):
            renames = {file.path: file.old_path for file in objects.changes(before, after) if file.is_rename}
            # A short file that was edited as it moved is too unlike itself for git.
            others = [name for name in deleted if name not in renames.values() and _is_named_alike(name, names[-1])]
            if earlier := renames.get(names[-1]) or (len(others) == 1 and others[0]):
                names.append(earlier)
    return tuple(names[1:])


def _is_named_alike(one: str, other: str) -> bool:
    first, second = PurePosixPath(one), PurePosixPath(other)
    return first.suffix == second.suffix or first.stem == second.stem
