"""Runs only the tests that fail, in place of the whole command.

`failures` reads which tests those are, and lists the selections to try. `rewriting` turns a command and a selection
into a narrower command, with `steps` and `scripts`; it does so for each state, from that state's own files.
`choosing` takes a selection once it fails as the whole does, and `doubts` gives it up if its answer needs more.
`needed` looks for what undoing the culprit would break in the tests that were not run.
"""
