"""A worker's copy of the project. It is reused, yet each run finds exactly a state and nothing of the run before.

`worktree` is what a worker uses. Beneath it, `layout` says where everything lies, `trackers` finds what runs have
changed or read, `files` takes their changes back and checks out the next state, and `repository` gives the copy a .git.
`dependencies` keeps the copies of node_modules and the like between searches, and `watching` spares walking them.
"""
