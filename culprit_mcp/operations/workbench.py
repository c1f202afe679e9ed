"""Puts a stored search's history, check and workers together."""

import hashlib
import json
import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from culprit_mcp.checks.check import Bench, Check
from culprit_mcp.checks.command import CommandCheck
from culprit_mcp.checks.suite import OUTSIDE_SUITE, SuiteCheck
from culprit_mcp.histories.commits import Repository
from culprit_mcp.histories.space import GitSpace
from culprit_mcp.histories.testfiles import places_named, words_of
from culprit_mcp.operations.frozen import frozen_files
from culprit_mcp.operations.ranges import open_history, open_repository
from culprit_mcp.operations.seen import Seen
from culprit_mcp.operations.trespasses import GuardedWorkers
from culprit_mcp.operations.workspace import Workspace
from culprit_mcp.running.cluster import cluster_workers
from culprit_mcp.running.driver import Runner
from culprit_mcp.running.environment import Surroundings, describe_surroundings
from culprit_mcp.running.ledger import SearchPlan, StoredRun
from culprit_mcp.running.redirects import paths_in_scripts
from culprit_mcp.running.siblings import find_siblings, sibling_holding
from culprit_mcp.running.supplies import Needs, Survey
from culprit_mcp.running.worker import LocalWorkers, Workers
from culprit_mcp.search.evidence import Job, Run
from culprit_mcp.trees.objects import Entry, is_within
from culprit_mcp.workspace.scratch import scratch_folder, short_parent
from shadow.errors import UserError
from shadow.git import split
from shadow.listing import UNTRACKED, Listing
from shadow.settings import recorder_settings
from shadow.shell.verdict import has_a_build_step

_WORKERS_FOR_EVALS = 4


class Workbench:
    def __init__(self, workspace: Workspace, plan: SearchPlan, repository: Repository, temporary: Path) -> None:
        self.workspace, self.plan, self.repository, self.temporary = workspace, plan, repository, temporary
        self.objects, self.request = repository.objects, plan.request
        self.workers = self.request.workers or (1 if self.request.kind == "command" else _WORKERS_FOR_EVALS)
        self._began = time.time()
        self.follow_plan()

    def follow_plan(self) -> None:
        """Build the history and the check that the plan asks for now. Workers whose supplies still fit are kept."""
        request = self.request
        self.history = open_history(self.workspace, self.plan, self.repository)
        self.check = self._check()
        self.seen = Seen(self.workspace.store.timeline, self.plan)
        shape = self.check.shape
        pinned = {path: entry for pin in request.pin for path, entry in self._pinned(pin).items()}
        shape = replace(
            shape,
            pinned_roots=shape.pinned_roots | set(request.pin),
            pinned=shape.pinned | pinned,
            seen_passing=self.seen.passing_node(self.history),
        )
        self.space = GitSpace(self.objects, self.history, shape)
        self.old, self.today = self.space.tree(0) or "", self.space.tree(self.space.graph.today) or ""
        self._commits: dict[str, str] = {}
        for name in ("surroundings", "scope"):
            self.__dict__.pop(name, None)

    def require_changed_file(self) -> None:
        file = self.request.file
        if file and not any(is_within(path, {file}) for path in self.space.changed_paths):
            raise UserError(f"Nothing in this range changed {file}; check the path, or widen the range.")

    def commit_of(self, tree: str) -> str:
        """What HEAD is while `tree` is run: the commit that the user was at, or one on top of the commit under test."""
        if tree not in self._commits:
            node = self.space.origin_of(tree)
            state = self.history.nodes[node]
            if state.checkout and not state.make:
                head = state.commit if state.tree == tree else self.objects.commit(tree, state.commit)
            else:
                heads = filter(None, (self.history.head(node), self.plan.head))
                head = next(filter(self.repository.has, heads), None) or self.objects.commit(tree)
            self._commits[tree] = head
        return self._commits[tree]

    @cached_property
    def untracked(self) -> list[str]:
        """Files that no commit holds, such as a script written to reproduce the bug."""
        return self._unrecorded[1]

    @cached_property
    def survey(self) -> Survey:
        return Survey(self.workspace.root, [*self._unrecorded[0], *self.untracked])

    @cached_property
    def surroundings(self) -> Surroundings:
        root, plan, commands = self.workspace.root, self.plan, self.check.commands
        for path in self.request.link:
            if not os.path.lexists(f"{root}/{path}"):
                raise UserError(f"--link {path} does not exist; name an ignored path that the check needs.")
            if self.objects.entries(self.today, [path]):
                raise UserError(f"--link {path} is part of the history; use --pin to give every state today's version.")
        named = [os.path.join(root, plan.folder), *plan.missed]
        named += [path for command in commands for path in places_named(command, named[0])]
        siblings = {*self._siblings, *filter(None, (sibling_holding(root, path) for path in plan.missed))}
        builds = any(map(has_a_build_step, commands))
        may_build = builds or bool(self.request.setup)
        supplies = self.survey.supplies(Needs(self._edited(), self.request.link, may_build, named, sorted(siblings)))
        surroundings = describe_surroundings(
            supplies, self.workspace.environment, commands, plan.folder, self._paths_in_scripts
        )
        objects = f"{self.workspace.project.common_dir}/objects"
        return replace(
            surroundings,
            branch=plan.branch,
            user_objects=objects,
            builds=builds,
            temporary=self.temporary,
            began=self._began,
        )

    @cached_property
    def scope(self) -> str:
        """Runs of one tree are alike, and can be reused, when this is equal."""
        local = self.request.kind != "prompt" and not self.request.scheduler
        facts = [self.check.identity, self.plan.folder, self.request.link, self.request.scheduler]
        return hashlib.sha256(json.dumps([*facts, local and self.surroundings.fingerprint]).encode()).hexdigest()

    def stored_runs(self, scope: str, purposes: tuple[str, ...], *, others: bool) -> list[StoredRun]:
        stored = self.workspace.ledger.stored_runs(self.plan, scope, purposes, others=others)
        return list(filter(self.check.can_compare, stored))

    @asynccontextmanager
    async def runner(self) -> AsyncIterator[Runner]:
        async with self._open_workers() as workers:
            guarded = GuardedWorkers(workers, self.workspace.root, self._varying)
            bench = Bench(self.objects, guarded, self.plan.folder, self.commit_of, self._watched)

            async def run(job: Job, repeat: int) -> Run:
                return await self.check.run(bench, job, repeat)

            try:
                yield run
            finally:
                await self.check.close()

    def _watched(self, tree: str) -> tuple[str, ...]:
        if tree != self.today:
            return ()
        return (*self.space.changed_paths, *([] if self.request.scheduler else self.surroundings.supplies.generated))

    def _varying(self) -> set[str]:
        """What is not the same in every state: edited files, and what is built from them."""
        if self.request.scheduler:
            return {*self.space.changed_paths}
        supplies = self.surroundings.supplies
        built = [os.path.relpath(folder.path, supplies.root) for folder in supplies.configured]
        return {*self.space.changed_paths, *supplies.build_output, *built}

    def _edited(self) -> dict[str, float]:
        edited: dict[str, float] = {}
        for node, files in enumerate(self.space.changes):
            moment = self.history.not_before(node) if files else 0
            for file in files:
                edited[file.path] = min(moment, edited.get(file.path, moment))
        return edited

    @cached_property
    def _siblings(self) -> list[str]:
        words = [word for command in self.check.commands for word in words_of(command)]
        return find_siblings(self.objects, self.today, self.workspace.root, self.plan.folder, words)

    @cached_property
    def _paths_in_scripts(self) -> list[str]:
        return paths_in_scripts(self.objects, self.today, self.workspace.environment.get("HOME", ""))

    @asynccontextmanager
    async def _open_workers(self) -> AsyncIterator[Workers]:
        if not self.request.scheduler:
            with closing(LocalWorkers(self.objects, lambda: self.surroundings)) as workers:
                yield workers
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
            return CommandCheck(self.plan, workspace.root)
        place = OUTSIDE_SUITE if os.path.isabs(request.suite) else request.suite
        if self.plan.suite_tree and request.suite_ref and not request.suite_ref.startswith("edit:"):
            files = self.objects.entries(self.repository.checkout.tree_of(self.plan.suite_tree), [place])
        else:
            files = self.objects.entries(self.plan.suite_tree or self._last_state, [place])
        if not files and not self.plan.suite_tree:
            files = self._from_disk(request.suite, place)
        if not files or place in files:
            at = f" at {request.suite_ref}" if request.suite_ref else ""
            raise UserError(f"{request.suite} is not a folder of tasks{at}; check the path given as --suite.")
        return SuiteCheck(request, workspace.root, self.plan.folder, place, files)

    def _pinned(self, path: str) -> dict[str, Entry]:
        recorded = self.objects.entries(self._last_state, [path])
        if files := (recorded if self.plan.edits else {}) or self._from_disk(path, path) or recorded:
            return files
        raise UserError(f"--pin {path} does not exist today; check the path.")

    @property
    def _last_state(self) -> str:
        last = self.history.nodes[-1]
        return last.state() or last.tree

    def _from_disk(self, path: str, place: str) -> dict[str, Entry]:
        return frozen_files(self.workspace.ledger, self.plan.id, self.objects, Path(self.workspace.root, path), place)


@contextmanager
def open_workbench(workspace: Workspace, plan: SearchPlan) -> Iterator[Workbench]:
    with open_repository(workspace) as repository, scratch_folder(workspace.store.folder, short_parent()) as temporary:
        yield Workbench(workspace, plan, repository, temporary)
