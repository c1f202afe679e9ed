"""One reusable checkout. Before each run it holds exactly a state, and nothing of the run before."""

import os
import stat
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from culprit_mcp.running.environment.surroundings import Surroundings
from culprit_mcp.running.environment.variables import keeping_sitecustomize, variables_for, write_sitecustomize
from culprit_mcp.running.isolation import cargo
from culprit_mcp.running.isolation.bytecode import source_of
from culprit_mcp.running.isolation.compose import ComposeProject
from culprit_mcp.running.isolation.rewritten_files import RewrittenFiles
from culprit_mcp.running.supplies.kinds import is_by_product
from culprit_mcp.running.supplies.scanning import entries_of
from culprit_mcp.running.warm import jest
from culprit_mcp.running.warm.configured import ConfiguredFolder
from culprit_mcp.running.warm.install_commands import Install
from culprit_mcp.running.warm.pruning import keep_only
from culprit_mcp.running.warm.step import Step
from culprit_mcp.running.worktree.files import WorktreeFiles
from culprit_mcp.running.worktree.layout import WorkerLayout
from culprit_mcp.running.worktree.repository import write_repository
from culprit_mcp.running.worktree.trackers import ChangeTracker, ReadTracker
from culprit_mcp.trees.objects import Objects, is_within
from culprit_mcp.workspace.scratch import remove


class _AfterSetUp(NamedTuple):
    """The paths that existed once the set-up had run."""

    paths: set[str]
    temporary: set[str]  # Those directly in TMPDIR.


class Worktree:
    """A copy of the project at `root`, with all that a command needs to run there. `private` is the worker's folder."""

    def __init__(self, objects: Objects, surroundings: Surroundings, private: Path) -> None:
        self.surroundings = surroundings
        self.private = private
        self._objects = objects
        self._layout = WorkerLayout(surroundings, private)
        self.root = self._layout.root
        self._temporary = Path(tempfile.mkdtemp(prefix="", dir=surroundings.temporary or private))
        self._compose = ComposeProject()

        write_sitecustomize(private)
        self._variables = variables_for(surroundings, self._layout.paths, self.root, private, self._temporary)
        self._variables |= self._layout.installs.variables(self._layout.paths)
        self._variables["COMPOSE_PROJECT_NAME"] = self._compose.name

        self.changes = ChangeTracker(self._layout)
        self._files = WorktreeFiles(objects, surroundings, self._layout, self._compose, self.changes)
        self.reads = ReadTracker(self._layout, surroundings.supplies.generated)
        self._after_set_up: _AfterSetUp | None = None

    @property
    def tree(self) -> str | None:
        """The state that is checked out."""
        return self._files.tree

    @property
    def rewritten_files(self) -> RewrittenFiles:
        return self._files.rewritten

    def check_out(self, tree: str, commit: str, install: Install | None = None) -> None:
        """Hold `tree`, with HEAD at `commit`. What `install` did for the last state stays, if that fits this one."""
        step = self._files.check_out(tree, install)
        write_repository(
            self.root,
            commit,
            objects=self._objects,
            surroundings=self.surroundings,
            index=self._files.index,
            altered=self._files.altered(),
        )
        self._files.seed_build_folders()
        self._after_set_up = None
        self._empty_temporary(step)
        self.changes.mark_checkout()

    @property
    def is_installed(self) -> bool:
        return self._files.warmth.installation is not None

    def keep_install(self, install: Install) -> None:
        self._files.keep_install(install)

    def watch_reads(self, paths: Collection[str]) -> None:
        self.reads.watch(paths, renew=bool(self._files.warmth.builds))

    def configure_command(self) -> str:
        """For the state's build folders. Call `keep_configuration` once it has succeeded."""
        warm = self._files.warmth.builds
        folders = self.surroundings.supplies.configured
        return " && ".join(
            folder.configure_command(again=self._layout.paths.translate(folder.path) in warm) for folder in folders
        )

    def keep_configuration(self) -> None:
        folders = [self._layout.paths.translate(folder.path) for folder in self.surroundings.supplies.configured]
        self._files.warmth.configured = [ConfiguredFolder(folder) for folder in folders]

    def close(self) -> None:
        """Its processes must have ended."""
        self._files.put_away()
        self.changes.watch.close()

    def begin_run(self) -> None:
        """Mark the moment from which changes are the run's."""
        self._temporary.mkdir(exist_ok=True)
        self.changes.mark_run()

    def keep_set_up(self) -> None:
        self._after_set_up = _AfterSetUp(self.changes.all_paths(), self._temporary_paths())

    def forget_set_up(self) -> None:
        self._after_set_up = None

    def return_to_set_up(self, tree: str) -> bool:
        """Spare a repeat its set-up, if the last run did no more than add files. Returns whether that worked."""
        kept = self._after_set_up
        if tree != self.tree or kept is None:
            return False
        if any(path in kept.paths and not os.path.isdir(path) for path in self.changes.touched_by_last_run()):
            return False
        present = self.changes.all_paths()
        for path in [*(present - kept.paths), *(self._temporary_paths() - kept.temporary)]:
            is_bytecode = source_of(path) in kept.paths or path.endswith("/__pycache__")
            if not is_bytecode and not _is_socket(path):  # The set-up's daemon may have made that a moment later.
                remove(path)
        return kept.paths <= present

    def variables_in(self, folder: str) -> dict[str, str]:
        """For a run of the state that is checked out."""
        for_cargo = cargo.overruling_variables(self.root, folder, self._variables, self._files.cargo_configs)
        return self._variables | for_cargo

    def command_for_the_copy(self, command: str, home: str) -> str:
        """`command` as the user wrote it, with all that would lead to the live project turned to the copy."""
        command = self._layout.paths.translate_command(command, home)
        command = os.fsdecode(self._compose.renamed(os.fsencode(command)))
        return keeping_sitecustomize(command, self.private)

    def output_for_the_user(self, output: str) -> str:
        """A run's `output`, without the paths that differ from one worker to the next."""
        return self._layout.with_live_paths(output).replace(str(self._temporary), "<scratch>/tmp")

    def changed_files(self) -> list[str]:
        """The project's files that the last run touched, made or deleted, from the root."""
        touched = set(self.changes.touched_by_last_run())
        supplied = {*self.surroundings.supplies.copied, *self.surroundings.supplies.linked}
        changed = []
        for path in self._files.unignored():
            if is_within(path, supplied) or is_by_product(path):
                continue
            if f"{self.root}/{path}" in touched or not os.path.lexists(self.root / path):
                changed.append(path)
        return changed

    def _empty_temporary(self, step: Step) -> None:
        settings = [self.root / path for path in self._files.jest_settings]
        lasting = jest.lasting_caches(self._temporary, settings, step)
        if lasting and not self._temporary.is_symlink():
            keep_only(str(self._temporary), lasting)
        else:
            remove(self._temporary)

    def _temporary_paths(self) -> set[str]:
        return {entry.path for entry in entries_of(str(self._temporary))}


def _is_socket(path: str) -> bool:
    try:
        return stat.S_ISSOCK(os.lstat(path).st_mode)
    except OSError:
        return False
