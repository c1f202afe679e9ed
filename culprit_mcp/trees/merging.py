"""Three-way merges of any number of files, as one merge of three made-up commits."""

from typing import NamedTuple

from culprit_mcp.trees.objects import FILE, Objects
from culprit_mcp.trees.raw_objects import NewObjects, TreeItem
from shadow.errors import GitError
from shadow.git import split

_SIGNATURES = "author a <a> 0 +0000\ncommitter a <a> 0 +0000\n"
_MERGED, _CONFLICTED = 0, 1  # The exit codes of `git merge-tree`.


class MergeSides(NamedTuple):
    """Three versions of a file. The merge makes in `today` the change that leads from `base` to `wanted`."""

    today: bytes
    base: bytes
    wanted: bytes


class Merged(NamedTuple):
    """The result of merging one file."""

    oid: str | None  # None after a conflict.
    regions: str = ""  # Those in conflict, with markers. A binary file has none.


def merge_all(objects: Objects, merges: list[MergeSides]) -> list[Merged]:
    if not merges:
        return []
    names = [f"{index:09}" for index in range(len(merges))]  # Padded, so that they are in git's order.
    new = NewObjects(objects.git, objects.object_format)

    def commit(message: str, contents: list[bytes], parent: str | None = None) -> str:
        items = [
            TreeItem(FILE.encode(), name.encode(), new.add("blob", content))
            for name, content in zip(names, contents, strict=True)
        ]
        header = f"tree {new.add_tree(items)}\n"
        if parent:
            header += f"parent {parent}\n"
        return new.add("commit", f"{header}{_SIGNATURES}\n{message}\n".encode())

    base = commit("base", [sides.base for sides in merges])
    today = commit("today", [sides.today for sides in merges], base)
    wanted = commit("wanted", [sides.wanted for sides in merges], base)
    new.store()

    tree, conflicting = _merge_commits(objects, today, wanted)
    entries = objects.entries(tree)
    marked = objects.read_many(entries[name].oid for name in conflicting)
    results = []
    for name in names:
        oid = entries[name].oid
        if name in conflicting:
            results.append(Merged(None, _marked_regions(marked[oid], today, wanted)))
        else:
            results.append(Merged(oid))
    return results


def _merge_commits(objects: Objects, today: str, wanted: str) -> tuple[str, set[str]]:
    """The merged tree, and the names of its files that hold conflicts."""
    process = objects.git.start("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", today, wanted)
    output, complaint = process.communicate()
    if process.returncode not in (_MERGED, _CONFLICTED) or not output:
        raise GitError(complaint.decode(errors="replace").strip())
    tree, *conflicting = (field.decode() for field in split(output))
    return tree, set(conflicting)


def _marked_regions(content: bytes, today: str, wanted: str) -> str:
    """Git labels its conflict markers with the two commits' ids. They are replaced by words."""
    kept = []
    is_inside = False
    for number, line in enumerate(content.decode(errors="replace").split("\n"), 1):
        if line.startswith(f"<<<<<<< {today}"):
            is_inside = True
            kept.append(f"line {number}:")
        if is_inside:
            kept.append(line.replace(today, "today").replace(wanted, "before the edit"))
        if line.startswith(f">>>>>>> {wanted}"):
            is_inside = False
    return "\n".join(kept)
