"""The tests that one change brought, and how to give them to states from before it."""

from collections.abc import Callable
from dataclasses import dataclass

from culprit_mcp.trees.fine.undoer import undo_finely
from culprit_mcp.trees.hunks import Hunk, reversal
from culprit_mcp.trees.objects import Entry, FileChange, Objects


@dataclass(frozen=True)
class LateTests:
    """The tests that came with the change at `node`."""

    node: int
    after: str  # The tree at which that change ends.
    files: dict[str, Entry]  # Test files, which are given whole.
    inline: list[FileChange]  # Tests in source files, as changes whose undoing adds them.

    @classmethod
    def of(
        cls, objects: Objects, node: int, after: str, tests: list[Hunk], is_test_file: Callable[[str], bool]
    ) -> "LateTests":
        files = objects.entries(after, {hunk.file.path for hunk in tests if is_test_file(hunk.file.path)})
        inline = reversal(objects, [hunk for hunk in tests if not is_test_file(hunk.file.path)])
        removals = [file._replace(old=file.new, new=file.old) for file in inline]
        return cls(node, after, files, removals)

    def added_to(self, tree: str, objects: Objects) -> str | None:
        """`tree` with these tests. None if the code in which the inline ones live is not there."""
        tree = objects.overlay(tree, self.files)
        if not self.inline:
            return tree
        added = undo_finely(objects, self.inline, self.after, tree)
        return None if added.conflicts else objects.overlay(tree, added.overlay)
