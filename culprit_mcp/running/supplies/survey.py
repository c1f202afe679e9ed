"""Decides which of a project's unrecorded paths each copy gets."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from culprit_mcp.running.supplies.build_folders import BuildFolder, find_build_folders, is_configured
from culprit_mcp.running.supplies.generated import Age, Edited, EditedSources, is_code
from culprit_mcp.running.supplies.inventory import Inventory, take_inventory
from culprit_mcp.running.supplies.kinds import (
    CARGO_MARKER,
    is_build_output,
    is_by_product,
    is_dependency,
    is_git_work_tree,
)
from culprit_mcp.running.supplies.scanning import FolderStats, files_below, fits_limits, measure
from culprit_mcp.trees.objects import is_within

_MAX_GENERATED = 5000  # Each is watched during a run, at the cost of a few system calls.


@dataclass
class Supplies:
    """What a copy gets from the live project besides a state's own files, and what it does not get.

    Paths start at the root, unless they are said to be absolute.
    """

    root: str = ""
    copied: list[str] = field(default_factory=list)
    linked: list[str] = field(default_factory=list)  # Shared with the live project, as --link asks.
    siblings: list[str] = field(default_factory=list)  # Absolute. They are copied too.
    configured: list[BuildFolder] = field(default_factory=list)  # Each state configures its own.
    generated: dict[str, Age] = field(default_factory=dict)  # Copied files that hold code which a tool made.
    cargo_targets: list[str] = field(default_factory=list)  # Withheld, but for the crates of others in them.

    # What is withheld, by the reason.
    build_output: list[str] = field(default_factory=list)  # It would serve today's code to every state.
    unused_build_folders: list[BuildFolder] = field(default_factory=list)
    too_large: list[str] = field(default_factory=list)
    by_products: list[str] = field(default_factory=list)

    fingerprint: str = ""  # Changes when any supplied file does.
    # Of the folders of dependencies, by their absolute paths.
    inventories: dict[str, Inventory] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class CheckNeeds:
    """What is known, before a check has run, of the files that it will need."""

    edited: Edited
    linked: list[str]
    may_build: bool  # The command has a build step, or there is a set-up.
    named: list[str]  # Absolute paths that the check names, runs in, or was found to miss.
    siblings: list[str]
    runs_cargo: bool = False


class UnrecordedPaths:
    """The paths of a project that no state holds. It keeps their measurements, for when the range is widened."""

    def __init__(self, root: str, unrecorded: list[str]) -> None:
        self.root = root
        self.paths = sorted({path.rstrip("/") for path in unrecorded})
        self._inventories: dict[str, Inventory] = {}
        self._measure = cache(self._measure_afresh)

    def supplies(self, needs: CheckNeeds) -> Supplies:
        supplies = Supplies(self.root, linked=needs.linked, inventories=self._inventories)
        sources = EditedSources(self.root, needs.edited)

        for folder in self._unlinked_build_folders(needs):
            if any(Path(path).is_relative_to(folder.path) for path in needs.named):
                supplies.configured.append(folder)
            else:
                supplies.unused_build_folders.append(folder)

        wanted = []
        for path in self._candidates(needs):
            if is_by_product(path):
                supplies.by_products.append(path)
            elif self._must_be_built_anew(path, sources, needs.may_build):
                supplies.build_output.append(path)
            else:
                wanted.append(path)
        if needs.runs_cargo:
            supplies.cargo_targets = [
                path for path in supplies.build_output if Path(self.root, path, CARGO_MARKER).exists()
            ]
        configured = {folder.path for folder in supplies.configured}
        siblings = [path for path in needs.siblings if path not in configured]

        fitting = self._fitting([*wanted, *siblings])
        supplies.too_large = [path for path in (*wanted, *siblings) if path not in fitting]
        supplies.copied = [path for path in wanted if path in fitting]
        supplies.siblings = [path for path in siblings if path in fitting]
        supplies.generated = self._generated(supplies.copied, sources)
        supplies.fingerprint = self._fingerprint({*wanted, *needs.linked, *siblings}, supplies.configured)
        return supplies

    def written(self, path: str) -> float:
        """When the newest file at or below `path` was written."""
        return self._stats(path).written

    @cached_property
    def _build_folders(self) -> list[BuildFolder]:
        """Those within the project."""
        places = {f"{self.root}/{path}" for path in self.paths if not self._is_dependency(path)}
        folders = {place for place in places if os.path.isdir(place)}
        # Meson ignores its folder from within, so git lists what the folder holds and not the folder.
        folders |= {os.path.dirname(place) for place in places if is_configured(os.path.dirname(place))}
        return find_build_folders(self.root, folders)

    def _unlinked_build_folders(self, needs: CheckNeeds) -> list[BuildFolder]:
        """Those within the project, and those outside it in which the check names something."""
        outside = [
            place
            for path in needs.named
            for place in (path, *map(str, Path(path).parents))
            if not Path(place).is_relative_to(self.root) and is_configured(place)
        ]
        folders = self._build_folders + find_build_folders(self.root, outside)
        linked = set(needs.linked)
        return [folder for folder in folders if not is_within(os.path.relpath(folder.path, self.root), linked)]

    def _candidates(self, needs: CheckNeeds) -> Iterator[str]:
        """The paths that are not linked, not part of a build folder, and not another checkout."""
        linked = set(needs.linked)
        for path in self.paths:
            live = Path(self.root, path)
            if is_within(path, linked) or is_git_work_tree(str(live)):
                continue
            if not any(live.is_relative_to(folder.path) for folder in self._build_folders):
                yield path

    def _must_be_built_anew(self, path: str, sources: EditedSources, may_build: bool) -> bool:
        """Whether a copy of `path` would serve today's code to every state. The command or --setup must make it."""
        live = Path(self.root, path)
        if any(Path(folder.path).is_relative_to(live) for folder in self._build_folders):
            return True
        if not (is_build_output(path) and live.is_dir()):
            return False
        if os.path.exists(live / "Makefile"):
            return False  # The command may start from there, and make renews what is older than the state.
        age = sources.age_of_folder(path, self.written(path))
        return age == "stale" or (age == "behind" and may_build)

    def _fitting(self, paths: list[str]) -> set[str]:
        """Every dependency, and of the rest the smallest that stay within the limits together."""
        fitting = {path for path in paths if self._is_dependency(path)}
        size = 0
        files = 0
        for path in sorted(set(paths) - fitting, key=lambda path: (self._stats(path), path)):
            stats = self._stats(path)
            if fits_limits(size + stats.size, files + stats.files):
                fitting.add(path)
                size += stats.size
                files += stats.files
        return fitting

    def _generated(self, copied: list[str], sources: EditedSources) -> dict[str, Age]:
        found: dict[str, Age] = {}
        for path in copied:
            folder_age = sources.age_of_folder(path, self.written(path)) if is_build_output(path) else None
            live = f"{self.root}/{path}"
            files = _installed_from_project(live, self.root) if self._is_dependency(path) else files_below(live)
            for file, status in files:
                if len(found) == _MAX_GENERATED:
                    return found
                name = os.path.relpath(file, self.root)
                if not is_code(name, status.st_mode):
                    continue
                age = folder_age or sources.age_of_file(name, status.st_mtime)
                if age:
                    found[name] = age
        return found

    def _fingerprint(self, paths: set[str], configured: list[BuildFolder]) -> str:
        stamps = [self._stats(path).stamp for path in sorted(paths)]
        for folder in configured:
            seeds = folder.seeds()
            if seeds:  # The first holds the chosen options.
                stamps.append(self._measure(seeds[0], is_dependency=False).stamp)
        stamps += [os.fsencode(folder.configure_command()) for folder in configured]
        return hashlib.sha256(b"".join(stamps)).hexdigest()

    def _stats(self, path: str) -> FolderStats:
        live = os.path.join(self.root, path)
        if os.path.islink(live):
            target = os.path.realpath(live)
            if not Path(target).is_relative_to(self.root):
                live = target  # That is what is copied.
        return self._measure(live, is_dependency=self._is_dependency(path))

    def _measure_afresh(self, live: str, *, is_dependency: bool) -> FolderStats:
        if not is_dependency or os.path.islink(live) or not os.path.isdir(live):
            return measure(live)
        self._inventories[live] = take_inventory(live)
        return self._inventories[live].stats()

    def _is_dependency(self, path: str) -> bool:
        return is_dependency(os.path.join(self.root, path))


def _installed_from_project(environment: str, root: str) -> Iterator[tuple[str, os.stat_result]]:
    """What an installer built or copied from the project into a Python environment."""
    for origin in Path(environment).glob("lib/*/site-packages/*.dist-info/direct_url.json"):
        with suppress(OSError):
            if Path(root).as_uri() not in origin.read_text(errors="replace"):
                continue
            packages = origin.parents[1]
            for line in origin.with_name("RECORD").read_text(errors="replace").splitlines():
                if line and not line.startswith(("..", "/", "__editable__")):
                    yield from files_below(f"{packages}/{line.partition(',')[0]}")
