"""Runs a check on a state of the project, and keeps it from harming the real one.

The user's own files are called *live*. A run sees only a worker's *copy*, and each live place that it needs has a
*stand-in* there.

`worker` carries out one order on this machine, and `cluster` and `remote` do so through Dask. A worker starts commands
with `process` and `keeper`, and `trespass` notices one that reaches the live project all the same. Dask pickles by
module path, so `remote`, `worker`, `process` and `trespass` must keep their names.

The subpackages build the copy. Each uses only those before it:

- `supplies`: what a run needs from the live project that no state holds.
- `isolation`: turns every path and link that leads to a live place towards its stand-in.
- `environment`: the variables of a run.
- `installs`: private places for what a run installs globally.
- `worktree`: the copy itself, put right before each run.
"""
