"""Three-way merges of any number of files, as one merge of three made-up commits."""

from typing import NamedTuple

from culprit_mcp.trees.objects import FILE, Objects
from culprit_mcp.trees.raw_objects import NewObjects, TreeItem
from shadow.errors import GitError
from shadow.git import split

_SIGNATURES = "author a <a> 0 +0000\ncommitter a <a> 0 +0000\n"


class Sides(NamedTuple):
    today: bytes
    base: bytes
    wanted: bytes


class Merged(NamedTuple):
    oid: str | None  # None after a conflict.
    regions: str = ""  # Those in conflict, with markers. A binary file has none.


def merge_all(objects: Objects, merges: list[Sides]) -> list[Merged]:
    if not merges:
        return []
    new, names = NewObjects(objects.git, objects.object_format), [f"{index:09}" for index in range(len(merges))]

    def commit(contents: list[bytes], header: str, message: str) -> str:
        blobs = (new.add("blob", content) for content in contents)
        tree = new.add_tree(TreeItem(FILE.encode(), name.encode(), oid) for name, oid in zip(names, blobs, strict=True))
        return new.add("commit", f"tree {tree}\n{header}{_SIGNATURES}\n{message}\n".encode())

    base = commit([sides.base for sides in merges], "", "base")
    today = commit([sides.today for sides in merges], f"parent {base}\n", "today")
    wanted = commit([sides.wanted for sides in merges], f"parent {base}\n", "wanted")
    new.store()
    process = objects.git.start("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", today, wanted)
    output, complaint = process.communicate()
    if process.returncode not in (0, 1) or not output:  # 1 means conflicts.
        raise GitError(complaint.decode(errors="replace").strip())
    tree, *conflicting = (field.decode() for field in split(output))
    entries = objects.entries(tree)
    texts = objects.read_many(entries[name].oid for name in conflicting)
    regions = {name: _marked_regions(texts[entries[name].oid], today, wanted) for name in conflicting}
    return [Merged(None, regions[name]) if name in regions else Merged(entries[name].oid) for name in names]


def _marked_regions(content: bytes, today: str, wanted: str) -> str:
    kept, inside = [], False
    for number, line in enumerate(content.decode(errors="replace").split("\n"), 1):
        if line.startswith(f"<<<<<<< {today}"):
            inside = True
            kept.append(f"line {number}:")
        if inside:
            kept.append(line.replace(today, "today").replace(wanted, "before the edit"))
        inside = inside and not line.startswith(f">>>>>>> {wanted}")
    return "\n".join(kept)
