"""What runs inside a Dask worker. Its state lasts from one task to the next, for each search."""

import os
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import anyio

from culprit_mcp.running.environment import Surroundings
from culprit_mcp.running.supplies import Supplies
from culprit_mcp.running.worker import Execution, LocalWorkers, Order
from culprit_mcp.trees.objects import Objects
from culprit_mcp.workspace.scratch import scratch_folder
from shadow.git import scrubbed

# A client that was killed never says that it is done.
_ABANDONED_AFTER = 6 * 3600


class _Search:
    def __init__(self, object_format: str, root: str) -> None:
        self.cleanup, self.used, self.runs = ExitStack(), time.monotonic(), set[str]()
        claims = Path(tempfile.gettempdir(), f"culprit-mcp-worker-{os.getuid()}")
        claims.mkdir(mode=0o700, exist_ok=True)
        self.objects = Objects(self.cleanup.enter_context(scratch_folder(str(claims))), object_format, [])
        self.workers = LocalWorkers(
            self.objects, lambda: Surroundings(scrubbed(os.environ), Supplies(root), {root: "."})
        )
        self.cleanup.callback(self.workers.close)


_lock = threading.Lock()
_searches: dict[str, _Search] = {}
_cancelled: set[str] = set()


def receive(name: str, object_format: str, root: str, pack: bytes) -> None:
    for other, search in list(_searches.items()):
        if not search.runs and time.monotonic() - search.used > _ABANDONED_AFTER:
            release(other)
    with _lock:
        if name not in _searches:
            _searches[name] = _Search(object_format, root)
    _searches[name].objects.git("index-pack", "--stdin", stdin=pack)


def run(name: str, run_id: str, order: Order) -> Execution | None:
    search = _searches[name]

    async def until_cancelled() -> Execution | None:
        outcome = None

        async def watch() -> None:
            while run_id not in _cancelled and name in _searches:
                await anyio.sleep(0.05)
            group.cancel_scope.cancel()

        async with anyio.create_task_group() as group:
            group.start_soon(watch)
            outcome = await worker.carry_out(order)
            group.cancel_scope.cancel()
        return outcome

    with _lock:
        worker = search.workers.take(order.tree)
        search.runs.add(run_id)
    try:
        return anyio.run(until_cancelled)
    finally:
        with _lock:
            search.workers.give_back(worker)
            search.runs.discard(run_id)
            _cancelled.discard(run_id)
            search.used = time.monotonic()
            if name not in _searches and not search.runs:
                search.cleanup.close()


def cancel(run_id: str) -> None:
    _cancelled.add(run_id)


def release(name: str) -> None:
    """Runs that are still going notice this, and the last of them cleans up."""
    with _lock:
        if (search := _searches.pop(name, None)) and not search.runs:
            search.cleanup.close()
