"""Git objects, and changes to them. Nothing here knows of searches or of the user's working tree.

- `objects` is the scratch repository in which trees are read and made. `raw_objects` does that in bulk.
- `hunks` cuts a change into pieces.
- `undo` takes a change back out of a later tree, with the three-way merges of `merging`.
- Where those conflict, `following` tries again word by word: `words` finds a passage in the later text, `passages`
  says what has become of it, and `splices` takes it out.
- `erasing` rewrites the recorded history without some files.
"""
