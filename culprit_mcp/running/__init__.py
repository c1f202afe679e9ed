"""Runs a check on a state of the project, and keeps it from harming the real one.

The user's own files are called *live*. A run sees only a worker's *copy*, and each live place that it needs has a
*stand-in* there.

A search comes in at `driver`, which answers its jobs from the ledger or has the check run them. `attempt` ties a driver
to the engine, `stops` are the ways in which it stops short, and `clearance` and `crowding` can refuse its runs. A check
runs its commands through `copies`, for which `provisions` says what is needed, and `guard` whether a run left the copy.

`worker` carries out one order on this machine, and `cluster` and `remote` do so through Dask. A worker starts commands
with `process` and `keeper`, and `trespass` notices one that reaches the live project all the same. Dask pickles by
module path, so `remote`, `worker`, `process` and `trespass` must keep their names.

The subpackages build the copy. Each uses only those before it:

- `supplies`: what a run needs from the live project that no state holds.
- `isolation`: turns every path and link that leads to a live place towards its stand-in.
- `environment`: the variables of a run.
- `installs`: private places for what a run installs globally.
- `tracing`: which lines a run executes.
- `warm`: what a run has compiled or installed, and the next state may use too.
- `worktree`: the copy itself, put right before each run.
"""
