"""Small git trees, and the undoing of the change between two of them."""

from culprit_mcp.trees.fine.undoer import undo_finely
from culprit_mcp.trees.objects import FILE, Entry, Objects


class Trees:
    def __init__(self, folder):
        self.objects = Objects(folder / "objects", "sha1", [])

    def of(self, suffix=".py", /, **files):
        entries = {name + suffix: Entry(FILE, self.objects.write(text.encode())) for name, text in files.items()}
        return self.objects.overlay(self.objects.empty_tree, entries)

    def undone(self, before, after, today):
        """Every file's text, or None after a conflict."""
        undone = undo_finely(self.objects, self.objects.changes(before, after), after, today)
        if undone.conflicts:
            return None
        entries = self.objects.entries(today) | undone.overlay
        return {path: self.objects.read(entry.oid).decode() for path, entry in entries.items() if entry}
