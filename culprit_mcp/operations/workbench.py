"""Puts a stored search's history, check and workers together."""

import hashlib
import json
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from culprit_mcp.checks.check import Bench, Check
from culprit_mcp.checks.command import CommandCheck
from culprit_mcp.checks.suite import OUTSIDE_SUITE, SuiteCheck
from culprit_mcp.histories.edits import EditHistory
from culprit_mcp.histories.history import History
from culprit_mcp.histories.objects import Entry, Objects, is_within
from culprit_mcp.histories.space import GitSpace
from culprit_mcp.operations.frozen import frozen_files
from culprit_mcp.operations.workspace import Workspace
from culprit_mcp.running.cluster import cluster_workers
from culprit_mcp.running.driver import Runner
from culprit_mcp.running.environment import Site, describe_site
from culprit_mcp.running.ledger import SearchPlan
from culprit_mcp.running.supplies import survey
from culprit_mcp.running.worker import LocalWorkers, Workers
from culprit_mcp.search.evidence import Job, Run
from shadow.errors import UserError
from shadow.git import split
from shadow.listing import UNTRACKED, Listing
from shadow.settings import recorder_settings

_WORKERS_FOR_EVALS = 4


class Workbench:
    def __init__(self, workspace: Workspace, plan: SearchPlan, objects: Objects, history: History) -> None:
        self.workspace, self.plan, self.objects, self.history = workspace, plan, objects, history
        self.request = request = plan.request
        self.workers = request.workers or (1 if request.kind == "command" else _WORKERS_FOR_EVALS)
        self.check = self._check()
        shape = self.check.shape
        pinned = {path: entry for pin in request.pin for path, entry in self._pinned(pin).items()}
        shape = replace(shape, pinned_roots=shape.pinned_roots | set(request.pin), pinned=shape.pinned | pinned)
        self.space = GitSpace(objects, history, shape)
        if request.file and not any(is_within(path, {request.file}) for path in self.space.changed_paths):
            raise UserError(f"Nothing in this range changed {request.file}; check the path, or widen the range.")
        self.old, self.today = self.space.tree(0) or "", self.space.tree(self.space.graph.today) or ""

    @cached_property
    def untracked(self) -> list[str]:
        """Files that no commit holds, such as a script written to reproduce the bug."""
        return self._unrecorded[1]

    @cached_property
    def site(self) -> Site:
        for path in self.request.link:
            if not os.path.lexists(f"{self.workspace.root}/{path}"):
                raise UserError(f"--link {path} does not exist; name an ignored path that the check needs.")
            if self.objects.entries(self.today, [path]):
                raise UserError(f"--link {path} is part of the history; use --pin to give every state today's version.")
        supplies = survey(self.workspace.root, [*self._unrecorded[0], *self.untracked], self.request.link)
        return describe_site(supplies, self.workspace.environment, self.check.commands, self.plan.folder)

    @cached_property
    def scope(self) -> str:
        """Runs of one tree are alike, and can be reused, when this is equal."""
        local = self.request.kind != "prompt" and not self.request.scheduler
        facts = [self.check.identity, self.plan.folder, self.request.link, self.request.scheduler]
        return hashlib.sha256(json.dumps([*facts, local and self.site.fingerprint]).encode()).hexdigest()

    @asynccontextmanager
    async def runner(self) -> AsyncIterator[Runner]:
        async with self._open_workers() as workers:
            watched = tuple(self.space.changed_paths)
            bench = Bench(
                self.objects,
                workers,
                self.plan.folder,
                self.space.commit_of,
                lambda tree: watched * (tree == self.today),
            )

            async def run(job: Job, repeat: int) -> Run:
                return await self.check.run(bench, job, repeat)

            try:
                yield run
            finally:
                await self.check.close()

    @asynccontextmanager
    async def _open_workers(self) -> AsyncIterator[Workers]:
        if not self.request.scheduler:
            yield LocalWorkers(self.objects, lambda: self.site)
            return
        # What was left out at any time must not travel inside a carried or pinned file either.
        withheld = {path for _, path, _ in self.space.carried} | self.space.shape.pinned.keys()
        async with cluster_workers(self.request.scheduler, self.objects, self.workspace.root, withheld) as cluster:
            self.workers = self.request.workers or max(1, sum(cluster.slots().values()))
            yield cluster

    @cached_property
    def _unrecorded(self) -> tuple[list[str], list[str]]:
        if self.plan.edits:
            memory = self.workspace.store.memory()
            left_out = [path for path, why in memory.left_out.items() if why != "another work tree"]
            return list(map(os.fsdecode, [*memory.ignored, *left_out])), []
        listing = Listing(self.workspace.root)
        entries = split(listing.entries(recorder_settings(self.workspace.root).max_files))
        untracked = [os.fsdecode(entry[2:]) for entry in entries if entry.startswith(UNTRACKED)]
        return list(map(os.fsdecode, listing.ignored())), untracked

    def _check(self) -> Check:
        request, workspace = self.request, self.workspace
        if request.eval_set:
            from culprit_mcp.checks.prompt import PromptCheck  # YAML is slow to import.

            if not (entry := self._from_disk(request.eval_set, "eval-set").get("eval-set")):
                raise UserError(f"{request.eval_set} is not a file; check the path given as --eval-set.")
            content = self.objects.read(entry.oid)
            return PromptCheck(request, content, workspace.environment, workspace.ledger, self.plan.id)
        if not request.suite:
            return CommandCheck(request, workspace.root, self.plan.folder)
        place = OUTSIDE_SUITE if os.path.isabs(request.suite) else request.suite
        files = self.objects.entries(self.plan.suite_tree or self.history.nodes[-1].tree, [place])
        if not files and not self.plan.suite_tree:
            files = self._from_disk(request.suite, place)
        if not files or place in files:
            at = f" at {request.suite_ref}" if request.suite_ref else ""
            raise UserError(f"{request.suite} is not a folder of tasks{at}; check the path given as --suite.")
        return SuiteCheck(request, workspace.root, self.plan.folder, place, files)

    def _pinned(self, path: str) -> dict[str, Entry]:
        recorded = self.objects.entries(self.history.nodes[-1].tree, [path])
        if files := (recorded if self.plan.edits else {}) or self._from_disk(path, path) or recorded:
            return files
        raise UserError(f"--pin {path} does not exist today; check the path.")

    def _from_disk(self, path: str, place: str) -> dict[str, Entry]:
        return frozen_files(self.workspace.ledger, self.plan.id, self.objects, Path(self.workspace.root, path), place)


@contextmanager
def open_workbench(workspace: Workspace, plan: SearchPlan) -> Iterator[Workbench]:
    if plan.edits and not plan.suite_tree:
        with workspace.objects() as objects:
            yield Workbench(workspace, plan, objects, EditHistory(workspace.store.timeline, *plan.edits))
        return
    from culprit_mcp.histories.commits import CommitHistory, Repository  # GitPython is slow to import.

    repository = Repository(workspace.project)
    with workspace.objects(repository.object_folders()) as objects:
        history: History
        if plan.commits:
            history = CommitHistory(repository, *plan.commits)
            repository.lend_tags(objects.folder)
        else:
            history = EditHistory(workspace.store.timeline, *(plan.edits or (0, 0)))
        yield Workbench(workspace, plan, objects, history)
