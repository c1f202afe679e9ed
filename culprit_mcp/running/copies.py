"""Runs commands on a search's states, in temporary copies of the project here or on a cluster."""

import os
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from culprit_mcp.histories.states import States
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.running.cluster import cluster_workers
from culprit_mcp.running.environment.surroundings import Surroundings
from culprit_mcp.running.guard import stop_if_it_left_the_copy
from culprit_mcp.running.provisions import Provisioner
from culprit_mcp.running.supplies.survey import Supplies
from culprit_mcp.running.worker import Execution, LocalWorkers, Order, Workers
from culprit_mcp.workspace.scratch import other_parents, scratch_folder, short_parent
from culprit_mcp.workspace.shelf import Shelf
from culprit_mcp.workspace.workspace import Workspace
from shadow.settings import recorder_settings

# Measured trees are run in turns, and in one copy each turn would begin with a set-up or a build.
_TREES_KEPT_FOR_MEASURING = 3


class Copies:
    """The copies of one search. `follow` says what is run in them, and `execute` works within `open`."""

    _states: States
    _commands: list[str]
    _workers: Workers

    def __init__(self, workspace: Workspace, plan: SearchPlan) -> None:
        self.provisioner = Provisioner(workspace, plan)
        self.scheduler = plan.request.scheduler
        self.cluster_slots: int | None = None  # How many runs the cluster takes at once, after `open`.
        self._root = workspace.root
        self._state_dir = workspace.store.folder
        self._shelf = Shelf(self._state_dir)
        self._plan = plan
        self._surroundings: Surroundings | None = None
        self._cleanup = ExitStack()

    def follow(self, states: States, commands: list[str]) -> None:
        """It may be called again while they are open. Copies whose supplies still fit are kept."""
        self._states = states
        self._commands = commands
        self._surroundings = None

    @property
    def surroundings(self) -> Surroundings:
        """Of a copy on this machine."""
        if not self._surroundings:
            surroundings = self.provisioner.surroundings(self._states, self._commands, self._temporary)
            has_dependencies = surroundings.supplies.inventories or surroundings.copied_environments
            if has_dependencies and self._near_the_shelf:
                surroundings = replace(surroundings, shelf=self._shelf, workers_folder=self._near_the_shelf)
            self._surroundings = surroundings
        return self._surroundings

    @property
    def supplies(self) -> Supplies:
        """What a run gets besides its state. A cluster's workers get nothing."""
        return Supplies() if self.scheduler else self.surroundings.supplies

    @property
    def fingerprint(self) -> str | None:
        """Changes with the environment and the dependencies. Those of a cluster are unknown."""
        return None if self.scheduler else self.surroundings.fingerprint

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        if not self.scheduler:
            with closing(self.local_workers()) as self._workers:
                yield
            return
        space = self._states.space
        # What was left out at any time must not travel inside a carried or pinned file either.
        withheld = {path for _, path, _ in space.trees.carried} | space.shape.pinned.keys()
        async with cluster_workers(self.scheduler, self._states.objects, self._root, withheld) as cluster:
            self._workers = cluster
            self.cluster_slots = max(1, sum(cluster.slots().values()))
            yield

    def local_workers(self) -> LocalWorkers:
        trees_kept = _TREES_KEPT_FOR_MEASURING if self._plan.request.measure else 1
        return LocalWorkers(self._states.objects, lambda: self.surroundings, trees_kept)

    def order(self, tree: str, command: str) -> Order:
        """To run `command` on `tree`, with the search's folder, set-up and time limit."""
        request = self._plan.request
        commit = self._states.commit_of(tree)
        order = Order(tree, commit, command, self._plan.folder, request.timeout, request.setup)
        return replace(order, watched=self._watched(tree), apart=bool(request.measure))

    async def execute(self, order: Order) -> Execution:
        execution = await self._workers.execute(order)
        if execution.trespasses:
            stop_if_it_left_the_copy(order, execution, self._root, self._varying_paths())
        return execution

    def close(self) -> None:
        self._cleanup.close()

    @cached_property
    def _temporary(self) -> Path:
        return self._cleanup.enter_context(scratch_folder(self._state_dir, short_parent()))

    @cached_property
    def _near_the_shelf(self) -> Path | None:
        """A folder for the workers, to which copies can be moved from the shelf. None if they cannot be kept."""
        cap = recorder_settings(self._root).max_copies_size
        self._cleanup.callback(self._trim_the_shelf, cap)
        if not cap:
            return None
        if self._shelf.reaches(self._states.objects.folder):
            return self._states.objects.folder
        for parent in other_parents():
            if not Path(parent).resolve().is_relative_to(self._root) and self._shelf.reaches(parent):
                return self._cleanup.enter_context(scratch_folder(self._state_dir, parent))
        return None

    def _trim_the_shelf(self, cap: int) -> None:
        with suppress(OSError):  # That is no reason to lose an answer.
            self._shelf.trim(cap)

    def _watched(self, tree: str) -> tuple[str, ...]:
        """The files of which it is a clue whether today's run reads them."""
        if tree != self._states.today:
            return ()
        return (*self._states.space.diffs.changed_paths, *self.supplies.generated)

    def _varying_paths(self) -> set[str]:
        """What is not the same in every state: edited files, and what is built from them."""
        supplies = self.supplies
        build_folders = [os.path.relpath(folder.path, supplies.root) for folder in supplies.configured]
        return {*self._states.space.diffs.changed_paths, *supplies.build_output, *build_folders}
