"""What runs inside a Dask worker. Its state lasts from one task to the next, for each search.

Dask finds the public functions by their path, so their names and arguments must not change.
"""

import os
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import anyio

from culprit_mcp.running.environment.surroundings import Surroundings
from culprit_mcp.running.supplies.survey import Supplies
from culprit_mcp.running.worker import Execution, LocalWorkers, Order, Worker
from culprit_mcp.trees.objects import Objects
from culprit_mcp.workspace.scratch import scratch_folder
from shadow.git import scrubbed

_ABANDONED_AFTER = 6 * 3600  # Seconds. A client that was killed never says that it is done.
_CANCEL_POLL = 0.05


class _RemoteSearch:
    """What this Dask worker holds for one search: the objects that it was sent, and worktrees."""

    def __init__(self, object_format: str, root: str) -> None:
        """`root` is the project's path on the client, which commands and scripts may name."""
        self.cleanup = ExitStack()
        self.last_used = time.monotonic()
        self.runs: set[str] = set()  # Those that are going on.
        claims = Path(tempfile.gettempdir(), f"culprit-mcp-worker-{os.getuid()}")
        claims.mkdir(mode=0o700, exist_ok=True)
        folder = self.cleanup.enter_context(scratch_folder(str(claims)))
        self.objects = Objects(folder, object_format, [])
        self.workers = LocalWorkers(
            self.objects, lambda: Surroundings(scrubbed(os.environ), Supplies(root), aliases={root: "."})
        )
        self.cleanup.callback(self.workers.close)


_lock = threading.Lock()  # Dask runs tasks in threads.
_searches: dict[str, _RemoteSearch] = {}
_cancelled: set[str] = set()


def receive(name: str, object_format: str, root: str, pack: bytes) -> None:
    """Store a pack of git objects for the search `name`, which may be a new one."""
    _release_abandoned()
    with _lock:
        if name not in _searches:
            _searches[name] = _RemoteSearch(object_format, root)
    _searches[name].objects.git("index-pack", "--stdin", stdin=pack)


def run(name: str, run_id: str, order: Order) -> Execution | None:
    """None if the run was cancelled."""
    search = _searches[name]
    with _lock:
        worker = search.workers.take(order.tree)
        search.runs.add(run_id)
    try:
        return anyio.run(_carry_out_unless_cancelled, worker, order, name, run_id)
    finally:
        with _lock:
            search.workers.give_back(worker)
            search.runs.discard(run_id)
            _cancelled.discard(run_id)
            search.last_used = time.monotonic()
            if name not in _searches and not search.runs:
                search.cleanup.close()


def cancel(run_id: str) -> None:
    _cancelled.add(run_id)


def release(name: str) -> None:
    """End a search. Runs that are still going notice this, and the last of them cleans up."""
    with _lock:
        search = _searches.pop(name, None)
        if search and not search.runs:
            search.cleanup.close()


def _release_abandoned() -> None:
    for name, search in list(_searches.items()):
        if not search.runs and time.monotonic() - search.last_used > _ABANDONED_AFTER:
            release(name)


async def _carry_out_unless_cancelled(worker: Worker, order: Order, name: str, run_id: str) -> Execution | None:
    async def watch(scope: anyio.CancelScope) -> None:
        while run_id not in _cancelled and name in _searches:
            await anyio.sleep(_CANCEL_POLL)
        scope.cancel()

    execution = None
    async with anyio.create_task_group() as group:
        group.start_soon(watch, group.cancel_scope)
        execution = await worker.carry_out(order)
        group.cancel_scope.cancel()
    return execution
