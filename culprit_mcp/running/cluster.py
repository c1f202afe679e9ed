"""Workers on a Dask cluster. They share no files with the client, so each tree is sent as git objects."""

import os
import secrets
import threading
import time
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

_CONNECT_SECONDS, _WAIT_FOR_A_WORKER = 10, 30


class ClusterWorkers:
    def __init__(self, client: Any, objects: Objects, root: str, withheld: set[str]) -> None:
        self._client, self._objects, self._root, self._withheld = client, objects, root, withheld
        self._name = secrets.token_hex(8)
        self._busy: dict[str, int] = {}
        self._sent: dict[str, list[str]] = {}  # The commits that each worker has.
        self._sending: dict[str, anyio.Lock] = {}
        self._commits: dict[str, tuple[str, str]] = {}
        self._lock = threading.Lock()

    def slots(self) -> dict[str, int]:
        return dict(self._client.nthreads())

    async def execute(self, order: Order) -> Execution:
        """Run `order` on the least busy worker. If that one is lost, the run is an outage and never a failure."""
        address = await self._choose()
        self._busy[address] = self._busy.get(address, 0) + 1
        run = secrets.token_hex(8)
        try:
            tree, commit = await to_thread.run_sync(self._standalone, order.tree)
            async with self._sending.setdefault(address, anyio.Lock()):
                if commit not in self._sent.setdefault(address, []):
                    pack = await to_thread.run_sync(self._pack, commit, self._sent[address])
                    await self._call(address, remote.receive, self._name, self._objects.object_format, self._root, pack)
                    self._sent[address].append(commit)
            outcome: Execution = await self._call(
                address, remote.run, self._name, run, replace(order, tree=tree, commit=commit)
            )
            return outcome
        except anyio.get_cancelled_exc_class():
            # Cancelling a future does not stop its process.
            with suppress(OSError, KeyError):
                self._client.run(remote.cancel, run, workers=[address], on_error="ignore")
            raise
        finally:
            self._busy[address] -= 1

    def close(self) -> None:
        with suppress(OSError):
            self._client.run(remote.release, self._name, on_error="ignore")

    async def _choose(self) -> str:
        deadline = time.monotonic() + _WAIT_FOR_A_WORKER
        while not (slots := self.slots()):
            if time.monotonic() > deadline:
                raise Outage("the cluster has no workers", retry=False)
            await anyio.sleep(0.5)
        return min(slots, key=lambda address: self._busy.get(address, 0) / slots[address])

    async def _call(self, address: str, function: Any, *args: object) -> Any:
        # Without pure=False, Dask would take two repeats for one task.
        future = self._client.submit(function, *args, workers=[address], pure=False)
        try:
            checked = time.monotonic()
            while not future.done():
                await anyio.sleep(0.02)
                if time.monotonic() - checked > 1:
                    checked = time.monotonic()
                    if address not in self.slots():
                        raise Outage(f"the worker at {address} was lost")
            return future.result()
        except ModuleNotFoundError as error:
            raise UserError(
                f"The worker at {address} lacks {error.name}; install culprit-mcp[dask] on every worker."
            ) from None
        except Outage:
            raise
        except Exception as error:
            self._sent.pop(address, None)
            raise Outage(f"the worker at {address} failed ({type(error).__name__}: {error})") from None
        finally:
            future.release()

    def _standalone(self, tree: str) -> tuple[str, str]:
        """The tree without secrets that were carried into it, and a commit of it that drags no history along."""
        with self._lock:
            if tree not in self._commits:
                present = self._objects.entries(tree, self._withheld)
                clean = self._objects.overlay(
                    tree, {path: None for path in present if is_secret_file(os.fsencode(path))}
                )
                self._commits[tree] = clean, self._objects.commit(clean)
            return self._commits[tree]

    def _pack(self, commit: str, known: list[str]) -> bytes:
        # Trees are named too: git does not look inside commits that are no ancestors of the wanted one.
        wanted = "".join([f"{commit}\n", *(f"^{other}^{{tree}}\n" for other in known)])
        listing = self._objects.git("rev-list", "--objects", "--stdin", stdin=wanted.encode())
        return self._objects.git("pack-objects", "--stdout", "-q", stdin=listing)


@asynccontextmanager
async def cluster_workers(
    address: str, objects: Objects, root: str, withheld: set[str]
) -> AsyncIterator[ClusterWorkers]:
    try:
        import distributed
    except ImportError:
        raise UserError("--scheduler needs Dask; install culprit-mcp with its `dask` extra.") from None
    dask: Any = distributed  # It has no annotations.
    try:
        if address.startswith("tls:") and not dask.Security().get_connection_args("client")["ssl_context"]:
            raise UserError(f"{address} needs a certificate; set Dask's distributed.comm.tls settings for the client.")
        client = await to_thread.run_sync(lambda: dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise UserError(
            f"The scheduler at {address} cannot be reached ({error}); check the address and TLS settings."
        ) from None
    workers = ClusterWorkers(client, objects, root, withheld)
    try:
        yield workers
    finally:
        workers.close()
        client.close()
