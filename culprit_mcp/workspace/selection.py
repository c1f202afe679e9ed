"""What `show` and `revert` act on: one change or a range of edits, in all files or in one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from culprit_mcp.histories.edit_ranges import EditRange, find_range, is_a_range
from culprit_mcp.histories.edits import describe_edits, edit_node, time_of
from culprit_mcp.histories.file_history import changes, names_of
from culprit_mcp.histories.history import tree_after, tree_before
from culprit_mcp.results import Change
from culprit_mcp.text import with_values
from culprit_mcp.trees.fine.undoer import undo_finely
from culprit_mcp.trees.objects import FileChange, Objects, is_within
from culprit_mcp.trees.undo import Conflict
from culprit_mcp.workspace.references import open_change, with_respellings
from culprit_mcp.workspace.workspace import Workspace
from shadow.blame.patches import Patches
from shadow.errors import UserError
from shadow.timeline import Snapshot


@dataclass
class Selection:
    """A change to some files, which ends at the tree `after`."""

    change: Change
    name: str
    objects: Objects
    files: list[FileChange]
    after: str
    # Only a range has the rest.
    edits: list[Change] = field(default_factory=list)  # Those that it holds.
    spared: list[Change] = field(default_factory=list)  # Others' edits between them, which it does not hold.
    conflicts: list[Conflict] = field(default_factory=list)  # Where the two cannot be told apart. Then it has no files.
    merged_finely: list[str] = field(default_factory=list)  # To tell them apart.

    @property
    def before(self) -> str:
        gone = {file.path: None for file in self.files}
        return self.objects.overlay(self.after, gone | {file.old_path: file.old for file in self.files if file.old})


@contextmanager
def open_selection(
    workspace: Workspace, reference: str | int, file: str | None, *, with_others: bool | None
) -> Iterator[Selection]:
    """With `with_others` None, a range holds others' edits unless it is a turn."""
    store = workspace.store
    patches = Patches(store.git)
    path = None if file is None else workspace.path_from_root(file, option="file")
    if not is_a_range(str(reference)):
        with open_change(workspace, reference) as (change, node, objects):
            files = objects.changes(tree_before(objects, node), tree_after(node))
            selection = Selection(change, change.name, objects, files, tree_after(node))
            yield _in_one_file(selection, path, names_of(patches, store.timeline.edits(), path)) if path else selection
        return
    with workspace.objects() as objects:
        latest = workspace.snapshot()
        found = find_range(store.timeline, str(reference))
        if with_others or (with_others is None and not found.is_a_turn):
            found = found._replace(own=found.edits)
        names = names_of(patches, store.timeline.edits(after=found.edits[0].number - 1), path) if path else {"."}
        selection = _of_a_range(objects, patches, found, names, latest)
        yield _in_one_file(selection, path, names) if path else selection


def _in_one_file(selection: Selection, path: str, names: set[str]) -> Selection:
    files = _within(selection.files, names)
    if not (files or selection.edits or selection.spared):
        raise UserError(
            f"{selection.name.capitalize()} did not change {path}; `culprit-mcp log` with --file lists what did."
        )
    paths = sorted({own for file in files for own in (file.old_path, file.path)})
    return replace(selection, files=files, change=with_values(selection.change, files=paths))


def _within(files: list[FileChange], names: set[str]) -> list[FileChange]:
    return [file for file in files if is_within(file.path, names) or is_within(file.old_path, names)]


def _of_a_range(objects: Objects, patches: Patches, found: EditRange, names: set[str], latest: Snapshot) -> Selection:
    """Its own edits are taken out of its last state, newest first. What differs then is their net change."""
    first, last = found.edits[0], found.edits[-1]
    own = {edit.number for edit in found.own}
    described = describe_edits(patches, [edit for edit in found.edits if changes(edit, names)], latest.number)
    change = Change(
        commit=last.commit,
        range=f"{first.number}-{last.number}",
        time=time_of(last),
        edits_ago=latest.number - last.number,
        revealed=[path for edit in found.own for path in edit.revealed],
    )
    selection = Selection(change, change.name, objects, [], last.commit)
    selection.edits = [edit for edit in described if edit.edit in own]
    selection.spared = [edit for edit in described if edit.edit not in own]

    before = last.commit
    for run in reversed(_runs(found.own)):
        node = replace(edit_node(with_respellings(run[-1])), before=run[0].before)
        files = _within(objects.changes(tree_before(objects, node), node.end), names)
        undone = undo_finely(objects, files, node.end, before)
        if undone.conflicts:
            return replace(selection, conflicts=undone.conflicts)
        selection.merged_finely += undone.merged_finely
        before = objects.overlay(before, undone.overlay)
    selection.files = objects.changes(before, last.commit)
    paths = {path for file in selection.files for path in (file.old_path, file.path)}
    selection.change = with_values(change, files=sorted(paths))
    return selection


def _runs(edits: list[Snapshot]) -> list[list[Snapshot]]:
    """Edits with none between them. One that brought files into view or out of it stands alone."""
    runs: list[list[Snapshot]] = []
    for edit in edits:
        previous = runs[-1][-1] if runs else None
        is_plain = previous and not any(own.revealed or own.hidden for own in (previous, edit))
        if previous and is_plain and previous.number + 1 == edit.number:
            runs[-1].append(edit)
        else:
            runs.append([edit])
    return runs
