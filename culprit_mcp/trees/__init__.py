"""Git objects, and changes to them: hunks, merging and undoing."""
