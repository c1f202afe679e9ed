"""Which edit wrote a line. The hook asks too, so this needs only git and the standard library.

`walk` carries lines back through the edits, whose diffs `patches` reads. Where an edit added a line, `sources` lists
the removed code that it may have come from, and `matching` compares the two by their words.
"""
