"""Brings a worker's files from one state to the next, and writes only those that differ or that a run touched."""

import errno
import os
import time
from contextlib import suppress
from pathlib import Path

from culprit_mcp.running.environment.surroundings import Surroundings
from culprit_mcp.running.isolation import cargo
from culprit_mcp.running.isolation.bytecode import source_of
from culprit_mcp.running.isolation.compose import ComposeProject
from culprit_mcp.running.isolation.copier import Copier, is_real_folder
from culprit_mcp.running.isolation.link_targets import LinkTargets
from culprit_mcp.running.isolation.rewritten_files import RewrittenFiles
from culprit_mcp.running.warm import jest
from culprit_mcp.running.warm.install_commands import Install
from culprit_mcp.running.warm.installation import Installation
from culprit_mcp.running.warm.step import Step
from culprit_mcp.running.warm.warmth import Warmth
from culprit_mcp.running.worktree.dependencies import DependencyCopies
from culprit_mcp.running.worktree.layout import WorkerLayout
from culprit_mcp.running.worktree.repository import git_with_index
from culprit_mcp.running.worktree.trackers import ChangeTracker
from culprit_mcp.trees.objects import LINK, FileChange, Objects, place_holding
from culprit_mcp.workspace.scratch import make_folder, remove
from shadow.errors import GitError
from shadow.git import split
from shadow.listing import glob_escaped

# Git reads again every file that is as new as its index. The files that a run changed are removed before git looks,
# so the index is dated this many seconds ahead to spare that.
_INDEX_HEAD_START = 5


class WorktreeFiles:
    """The files of the copy: a state's own, which git writes, and the supplies, which are copied or linked."""

    def __init__(
        self,
        objects: Objects,
        surroundings: Surroundings,
        layout: WorkerLayout,
        compose: ComposeProject,
        tracker: ChangeTracker,
    ) -> None:
        supplies = surroundings.supplies
        self._objects = objects
        self._supplies = supplies
        self._layout = layout
        self._shelf = surroundings.shelf
        self._tracker = tracker
        self._root = layout.root
        self.index = layout.private / "index"
        self._git = git_with_index(objects.git.git_dir, self._root, self.index)

        shared = [f"{supplies.root}/{path}" for path in supplies.linked]
        self._link_targets = LinkTargets(layout.paths, layout.link_targets, shared)
        self._dependency_folders = {*supplies.inventories, *surroundings.copied_environments.values()}
        self._copier = Copier(layout.paths, self._link_targets, compose, self._dependency_folders)
        self._dependencies = DependencyCopies(surroundings, self._copier, tracker.watch, layout.private)
        home = surroundings.variables.get("HOME", "")
        self.rewritten = RewrittenFiles(self._root, supplies.root, layout.paths, home, compose)

        self.tree: str | None = None  # The state that is checked out.
        self.cargo_configs: set[str] = set()  # Of any state so far.
        self.jest_settings: set[str] = set()  # Likewise.
        self.warmth = Warmth(self._root, supplies)
        self._links: list[str] = []  # The state's symbolic links.

    def check_out(self, tree: str, install: Install | None) -> Step:
        """`install` is what the state's first command begins with, if anything. Returns how the state differs."""
        try:
            touched = self._tracker.touched_since_checkout() if self.tree else []
            return self._update(tree, touched, install)
        except (GitError, OSError) as error:  # The last run left something that cannot be cleaned.
            self._remove_everything()
            if self._shelf and getattr(error, "errno", None) == errno.ENOSPC:
                self._shelf.clear()
            return self._update(tree, [], install)

    def keep_install(self, install: Install) -> None:
        """Note what `install` has just done. Changes count from here on."""
        assert self.tree
        touched = self._tracker.touched_since_checkout()
        folders = {copy for copy, source in self._copies().items() if source in self._dependency_folders}
        folders.add(str(self._layout.installs.folder))
        self.warmth.installation = Installation(install, touched, self._root, folders, self._objects, self.tree)
        self._tracker.mark_checkout()

    def put_away(self) -> None:
        """Keep the dependencies for the next search. The copy cannot be used afterwards."""
        if self.tree:
            installed = self.warmth.installation.touched if self.warmth.installation else []
            self._dependencies.put_away([*installed, *self._tracker.touched_since_checkout()])
            self.tree = None

    def seed_build_folders(self) -> None:
        """Leave in each build folder only what it is configured from, unless it is warm."""
        for folder in self._supplies.configured:
            own = self._layout.paths.translate(folder.path)
            if not _make_parent(Path(own)):
                continue
            if own not in self.warmth.builds:
                remove(own)
            for seed in folder.seeds():
                copy = own + seed.removeprefix(folder.path)
                os.makedirs(os.path.dirname(copy), exist_ok=True)
                self._copier.copy(seed, copy)

    def altered(self) -> list[str]:
        """The state's files and links that were turned towards stand-ins, from the root."""
        return self.rewritten.paths + [path for path in self._links if self._leads_to_a_stand_in(self._root / path)]

    def unignored(self) -> list[str]:
        """The state's files, and any others that the project's ignore rules let through, from the root."""
        listed = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return list(dict.fromkeys(os.fsdecode(path) for path in split(listed)))

    def _update(self, tree: str, touched: list[str], install: Install | None) -> Step:
        self._layout.make_folders()
        changes = []
        if tree != self.tree:
            changes = self._objects.changes(self.tree or self._objects.empty_tree, tree, renames=False)
        step = Step(changes, is_clean=self._tracker.all_runs_ended)
        is_untouched = not touched and not self.warmth.installation
        touched = self.warmth.sort_out(touched, step, install)
        if self.warmth.builds:  # Each file that changes must be newer than all that was built.
            self._tracker.wait_for_a_tick()
        installs = self._layout.installs
        outside_installs = [path for path in touched if not f"{path}/".startswith(f"{installs.folder}/")]
        if outside_installs != touched or not self.tree or not installs.folder.is_dir():
            installs.make_afresh(self._copier)
        outside_supplies = self._restore_supplies(outside_installs)
        if outside_supplies:
            self._remove_what_runs_left(self.warmth.bytecode.adopt(outside_supplies))
        if not is_untouched or tree != self.tree:
            self._write_state(tree, changes, is_untouched=is_untouched)
            self._add_supplies()
        self.warmth.after_checkout(step, is_first=self.tree is None)
        self.tree = tree
        return step

    def _remove_everything(self) -> None:
        for place in (*self._layout.places_to_reset, *self._link_targets.copies, str(self.index)):
            remove(place)
        self.tree = None
        self.warmth = Warmth(self._root, self._supplies)
        self._links = []

    def _copies(self) -> dict[str, str]:
        """From each copied supply to its live source."""
        in_project = {f"{self._root}/{path}": f"{self._supplies.root}/{path}" for path in self._supplies.copied}
        return in_project | self._layout.outside_copies | self._link_targets.copies

    def _restore_supplies(self, touched: list[str]) -> list[str]:
        """Copy again those of `touched` that lie in a supply. Returns the others."""
        copies = self._copies()
        others = []
        # The real folders met so far, each with the supply that holds it. Asking afresh for each path is slow at depth.
        supply_of: dict[str, str | None] = {}
        for path in touched:
            parent = os.path.dirname(path)
            if parent not in supply_of:
                if not os.path.isdir(parent) or os.path.realpath(parent) != parent:
                    continue  # Restoring a folder above has removed it, or put a link in its place.
                supply_of[parent] = place_holding(parent, copies)
            supply = path if path in copies else supply_of[parent]
            if not supply:
                others.append(path)
            elif not source_of(path) and not (path.endswith("/__pycache__") and is_real_folder(path)):
                self._copier.restore(copies[supply] + path.removeprefix(supply), path)
            if is_real_folder(path):
                supply_of[path] = supply
        return others

    def _remove_what_runs_left(self, touched: list[str]) -> None:
        """Remove the touched files, which git then writes again, and all that is neither the state's nor a supply."""
        for path in touched:
            if not is_real_folder(path) or path.endswith("/.git") or "/__pycache__/" in path:
                remove(path)
        kept = self._layout.private / "kept"
        warm = [folder.removeprefix(f"{self._root}/") for folder in self.warmth.folders]
        patterns = [f"/{glob_escaped(path)}\n" for path in (*self._supplies.copied, *self._supplies.linked, *warm)]
        kept.write_bytes(os.fsencode("".join(patterns)))
        for name in split(self._git("ls-files", "-z", "--others", "--directory", f"--exclude-from={kept}")):
            # A supply that goes with its folder is copied again.
            remove(os.path.join(self._root, os.fsdecode(name).rstrip("/")))

    def _write_state(self, tree: str, changes: list[FileChange], *, is_untouched: bool) -> None:
        if self.tree and is_untouched:  # Told the old tree too, git looks only at the files that differ.
            self._git("read-tree", "--reset", "-u", self.tree, tree)
        else:
            self._git("read-tree", "--reset", "-u", tree)
        soon = time.time() + _INDEX_HEAD_START
        os.utime(self.index, (soon, soon))

        self.jest_settings |= {file.path for file in changes if jest.SETTINGS.search(file.path)}
        self.cargo_configs |= {file.path for file in changes if file.path.endswith(cargo.CONFIG_FILES)}
        self._note_links(changes)
        if self._supplies.root:
            for path in self._links:
                self._repoint_link(path)
        self.rewritten.apply(file.path for file in changes if file.new)

    def _add_supplies(self) -> None:
        for path in self._supplies.linked:
            link = self._root / path
            if _make_parent(link) and not os.path.lexists(link):
                link.symlink_to(f"{self._supplies.root}/{path}")
        # The first time, a supply's folder may exist already because the state has files in it.
        is_first_checkout = self.tree is None
        for copy, source in self._copies().items():
            is_missing = not os.path.lexists(copy)
            if not (is_first_checkout or is_missing) or not _make_parent(Path(copy)):
                continue
            if is_first_checkout and is_missing and source in self._dependency_folders:
                self._dependencies.fill(source, copy)
            else:
                self._copier.copy(source, copy)

    def _note_links(self, changes: list[FileChange]) -> None:
        changed = {file.path for file in changes}
        self._links = [path for path in self._links if path not in changed]
        self._links += [file.path for file in changes if file.new and file.new.mode == LINK]

    def _repoint_link(self, path: str) -> None:
        """A recorded link may lead back into the live project, or out of it by a relative path."""
        link = self._root / path
        if not link.is_symlink() or self._leads_to_a_stand_in(link):
            return
        written = os.readlink(link)
        wanted = self._copier.link_target(f"{self._supplies.root}/{path}", written)
        if os.path.normpath(link.parent / written) != wanted:
            link.unlink()
            link.symlink_to(wanted)

    def _leads_to_a_stand_in(self, link: Path) -> bool:
        return link.is_symlink() and link.readlink().is_relative_to(self._layout.private)


def _make_parent(path: Path) -> bool:
    """Make the folder for `path`. Returns False if this state has a file or a link in the way."""
    with suppress(OSError):
        if path.parent.resolve() == path.parent:
            make_folder(path.parent)
            return True
    return False
