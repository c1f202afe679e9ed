"""Works out what a copy on this machine needs besides the files of its state."""

import os
import time
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from culprit_mcp.histories.command_paths import places_named, words_of
from culprit_mcp.histories.states import States
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.running.environment.surroundings import Surroundings, describe_surroundings
from culprit_mcp.running.isolation.rewritten_files import paths_in_scripts
from culprit_mcp.running.supplies.siblings import find_siblings, sibling_holding
from culprit_mcp.running.supplies.survey import CheckNeeds, Supplies, UnrecordedPaths
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError
from shadow.git import split
from shadow.listing import UNTRACKED, Listing
from shadow.settings import recorder_settings
from shadow.shell.verdict import has_a_build_step


class Unrecorded(NamedTuple):
    """Paths on disk that no state of the history holds."""

    ignored: list[str]
    untracked: list[str]  # In a search of commits, such as a script that was written to reproduce the bug.


class Provisioner:
    """Looks at the project's disk once, and then describes the surroundings for any range and commands."""

    def __init__(self, workspace: Workspace, plan: SearchPlan) -> None:
        self._workspace = workspace
        self._root = workspace.root
        self._plan = plan
        self._began = time.time()
        # Both are found by reading today's files, which stay the same when the range is widened.
        self._siblings: list[str] | None = None
        self._paths_in_scripts: list[str] | None = None

    @cached_property
    def unrecorded(self) -> Unrecorded:
        if self._plan.edits:
            memory = self._workspace.store.memory()
            left_out = [path for path, why in memory.left_out.items() if why != "another work tree"]
            return Unrecorded(list(map(os.fsdecode, [*memory.ignored, *left_out])), [])
        listing = Listing(self._root)
        entries = split(listing.entries(recorder_settings(self._root).max_files))
        untracked = [os.fsdecode(entry.removeprefix(UNTRACKED)) for entry in entries if entry.startswith(UNTRACKED)]
        return Unrecorded(list(map(os.fsdecode, listing.ignored())), untracked)

    @cached_property
    def survey(self) -> UnrecordedPaths:
        return UnrecordedPaths(self._root, [*self.unrecorded.ignored, *self.unrecorded.untracked])

    def surroundings(self, states: States, commands: list[str], temporary: Path) -> Surroundings:
        self._require_linkable_paths(states)
        environment = self._workspace.environment
        builds = any(map(has_a_build_step, commands))
        supplies = self._supplies(states, commands, may_build=builds or bool(self._plan.request.setup))
        if self._paths_in_scripts is None:
            self._paths_in_scripts = paths_in_scripts(states.objects, states.today, environment.get("HOME", ""))
        return replace(
            describe_surroundings(supplies, environment, commands, self._plan.folder, self._paths_in_scripts),
            branch=self._plan.branch,
            user_objects=f"{self._workspace.project.common_dir}/objects",
            builds=builds,
            temporary=temporary,
            began=self._began,
        )

    def _require_linkable_paths(self, states: States) -> None:
        for path in self._plan.request.link:
            if not os.path.lexists(f"{self._root}/{path}"):
                raise UserError(f"--link {path} does not exist; name an ignored path that the check needs.")
            if states.objects.entries(states.today, [path]):
                raise UserError(f"--link {path} is part of the history; use --pin to give every state today's version.")

    def _supplies(self, states: States, commands: list[str], *, may_build: bool) -> Supplies:
        plan = self._plan
        here = os.path.join(self._root, plan.folder)
        named = [here, *plan.missed, *(path for command in commands for path in places_named(command, here))]
        if self._siblings is None:
            words = [word for command in commands for word in words_of(command)]
            self._siblings = find_siblings(states.objects, states.today, self._root, plan.folder, words)
        missed_siblings = filter(None, (sibling_holding(self._root, path) for path in plan.missed))
        siblings = sorted({*self._siblings, *missed_siblings})
        runs_cargo = any("cargo" in command for command in commands)
        return self.survey.supplies(
            CheckNeeds(states.first_edit_times(), plan.request.link, may_build, named, siblings, runs_cargo)
        )
