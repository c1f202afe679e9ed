"""Git objects, and changes to them. Nothing here knows of searches or of the user's working tree.

- `objects` is the scratch repository in which trees are read and made. `raw_objects` does that in bulk.
- `hunks` cuts a change into pieces.
- `undo` takes a change back out of a later tree, with the three-way merges of `merging`.
- Where those are not enough, `fine` tries again word by word. `words` finds a passage in the later text for it.
- `following` tells which later changes rewrote a change, by what `passages` says has become of its words.
- `erasing` rewrites the recorded history without some files.
"""
