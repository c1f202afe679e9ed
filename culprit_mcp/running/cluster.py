"""Workers on a Dask cluster. They share no files with the client, so each tree is sent as git objects."""

import os
import secrets
import threading
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

import anyio
from anyio import to_thread

from culprit_mcp.running import remote
from culprit_mcp.running.stops import Outage
from culprit_mcp.running.worker import Execution, Order
from culprit_mcp.trees.objects import Objects
from shadow.errors import UserError
from shadow.secret_files import is_secret_file

# All in seconds.
_CONNECT_TIMEOUT = 10
_WAIT_FOR_A_WORKER = 30  # A cluster may be starting its workers, or replacing one.
_WORKER_POLL = 0.5
_RESULT_POLL = 0.02
_LIVENESS_POLL = 1  # This one asks the scheduler.


class ClusterWorkers:
    """Carries out orders through a Dask `client`. Each Dask worker is known by its address."""

    def __init__(self, client: Any, objects: Objects, root: str, withheld: set[str]) -> None:
        """`withheld` are the paths at which a tree may hold a secret, which must not be sent."""
        self._client = client
        self._objects = objects
        self._root = root
        self._withheld = withheld
        self._search_name = secrets.token_hex(8)
        # By address:
        self._running: Counter[str] = Counter()
        self._sent: defaultdict[str, list[str]] = defaultdict(list)  # The commits that it has.
        self._sending: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        # By tree:
        self._sendable: dict[str, tuple[str, str]] = {}
        self._sendable_lock = threading.Lock()

    def slots(self) -> dict[str, int]:
        """How many orders each worker can carry out at once."""
        return dict(self._client.nthreads())

    async def execute(self, order: Order) -> Execution:
        """Run `order` on the least busy worker. If that one is lost, the run is an outage and never a failure."""
        address = await self._least_busy()
        self._running[address] += 1
        run_id = secrets.token_hex(8)
        try:
            tree, commit = await to_thread.run_sync(self._make_sendable, order.tree)
            await self._send(commit, address)
            order = replace(order, tree=tree, commit=commit)
            execution: Execution = await self._call(address, remote.run, self._search_name, run_id, order)
            return execution
        except anyio.get_cancelled_exc_class():
            # Cancelling a future does not stop its process.
            with suppress(OSError, KeyError):
                self._client.run(remote.cancel, run_id, workers=[address], on_error="ignore")
            raise
        finally:
            self._running[address] -= 1

    def close(self) -> None:
        with suppress(OSError):
            self._client.run(remote.release, self._search_name, on_error="ignore")

    async def _least_busy(self) -> str:
        deadline = time.monotonic() + _WAIT_FOR_A_WORKER
        slots = self.slots()
        while not slots:
            if time.monotonic() > deadline:
                raise Outage("the cluster has no workers", retry=False)
            await anyio.sleep(_WORKER_POLL)
            slots = self.slots()
        return min(slots, key=lambda address: self._running[address] / slots[address])

    def _make_sendable(self, tree: str) -> tuple[str, str]:
        """The tree without secrets that were carried into it, and a commit of it that drags no history along."""
        with self._sendable_lock:
            if tree not in self._sendable:
                present = self._objects.entries(tree, self._withheld)
                secret = [path for path in present if is_secret_file(os.fsencode(path))]
                clean = self._objects.overlay(tree, dict.fromkeys(secret))
                self._sendable[tree] = clean, self._objects.commit(clean)
            return self._sendable[tree]

    async def _send(self, commit: str, address: str) -> None:
        async with self._sending[address]:
            if commit in self._sent[address]:
                return
            pack = await to_thread.run_sync(self._pack, commit, self._sent[address])
            await self._call(address, remote.receive, self._search_name, self._objects.object_format, self._root, pack)
            self._sent[address].append(commit)

    def _pack(self, commit: str, known: list[str]) -> bytes:
        """The objects of `commit` that none of the `known` commits has."""
        # Their trees are named, since git does not look inside commits that are no ancestors of the wanted one.
        wanted = f"{commit}\n" + "".join(f"^{other}^{{tree}}\n" for other in known)
        listing = self._objects.git("rev-list", "--objects", "--stdin", stdin=wanted.encode())
        return self._objects.git("pack-objects", "--stdout", "-q", stdin=listing)

    async def _call(self, address: str, function: Any, *args: object) -> Any:
        # Without pure=False, Dask would take two repeats for one task.
        future = self._client.submit(function, *args, workers=[address], pure=False)
        try:
            await self._wait(future, address)
            return future.result()
        except ModuleNotFoundError as error:
            raise UserError(
                f"The worker at {address} lacks {error.name}; install culprit-mcp[dask] on every worker."
            ) from None
        except Outage:
            raise
        except Exception as error:
            self._sent.pop(address, None)  # It may have lost what it had.
            raise Outage(f"the worker at {address} failed ({type(error).__name__}: {error})") from None
        finally:
            future.release()

    async def _wait(self, future: Any, address: str) -> None:
        """Dask would wait for ever for a lost worker to come back."""
        checked = time.monotonic()
        while not future.done():
            await anyio.sleep(_RESULT_POLL)
            if time.monotonic() - checked > _LIVENESS_POLL:
                checked = time.monotonic()
                if address not in self.slots():
                    raise Outage(f"the worker at {address} was lost")


@asynccontextmanager
async def cluster_workers(
    address: str, objects: Objects, root: str, withheld: set[str]
) -> AsyncIterator[ClusterWorkers]:
    """`address` is the scheduler's."""
    client = await _connect(address)
    workers = ClusterWorkers(client, objects, root, withheld)
    try:
        yield workers
    finally:
        workers.close()
        client.close()


async def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise UserError("--scheduler needs Dask; install culprit-mcp with its `dask` extra.") from None
    dask: Any = distributed  # It has no annotations.
    try:
        if address.startswith("tls:") and not dask.Security().get_connection_args("client")["ssl_context"]:
            raise UserError(f"{address} needs a certificate; set Dask's distributed.comm.tls settings for the client.")
        return await to_thread.run_sync(lambda: dask.Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False))
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise UserError(
            f"The scheduler at {address} cannot be reached ({error}); check the address and TLS settings."
        ) from None
