"""Decides, at each checkout, which of the runs' leavings the next state may use."""

import os
from dataclasses import replace
from pathlib import Path

from culprit_mcp.running.isolation.copier import is_real_folder
from culprit_mcp.running.supplies.generated import is_compiler_input
from culprit_mcp.running.supplies.kinds import CARGO_MARKER
from culprit_mcp.running.supplies.survey import Supplies
from culprit_mcp.running.warm import cargo, tox
from culprit_mcp.running.warm.bytecode import ProjectBytecode
from culprit_mcp.running.warm.configured import ConfiguredFolder
from culprit_mcp.running.warm.install_commands import Install
from culprit_mcp.running.warm.installation import Installation
from culprit_mcp.running.warm.step import Step
from culprit_mcp.trees.objects import is_within, place_holding
from culprit_mcp.workspace.scratch import remove


class Warmth:
    """All that stays in the copy at `root` although it is neither the state's nor a supply. Paths are absolute."""

    def __init__(self, root: Path, supplies: Supplies) -> None:
        self.bytecode = ProjectBytecode(root, supplies.root)
        self.installation: Installation | None = None
        self.configured: list[ConfiguredFolder] = []
        self.builds: set[str] = set()  # The folders of build output that stayed at the last checkout.
        self._root = root
        self._supplies = supplies

    @property
    def folders(self) -> set[str]:
        """Those that a clean-up must pass over."""
        installed = self.installation.places if self.installation else set()
        return self.builds | installed | self.bytecode.folders

    def sort_out(self, touched: list[str], step: Step, install: Install | None) -> list[str]:
        """Before a checkout. Returns what is left to take back. `install` is what the next state would begin with."""
        if installation := self.installation:
            if installation.install == install and installation.serves(step) and installation.clean(touched):
                touched = sorted({*touched, *installation.touched_elsewhere})
            else:
                touched = sorted({*touched, *installation.touched})
                self.installation = None
        self._cool_builds(touched, step)
        spared = self.builds | (self.installation.places if self.installation else set())
        return [path for path in touched if not place_holding(path, spared)] if spared else touched

    def after_checkout(self, step: Step, *, is_first: bool) -> None:
        """Raises OSError if the copy must be made anew."""
        if self.installation and not all(map(is_real_folder, self.installation.places)):
            raise OSError("What was installed has gone with the folder above it.")
        self.bytecode.drop_outdated(settings_changed=not step.changes_only_code or _changes_a_conftest(step))
        if self._supplies.root:
            self.bytecode.borrow(change.path for change in step.changes if change.new)
        if not is_first:
            return
        for path in self._supplies.cargo_targets:
            own = self._root / path
            if _is_in_the_copy(own.parent) and not os.path.lexists(own):
                cargo.seed(Path(self._supplies.root, path), own)
                self.builds.add(str(own))

    def _cool_builds(self, touched: list[str], step: Step) -> None:
        supplied = {*self._supplies.copied, *self._supplies.linked}
        # A supply comes back with its old time, so a build would not notice that it has changed.
        if any(self._is_supplied(path, supplied) for path in touched if is_compiler_input(path)):
            step = replace(step, is_clean=False)
        verdicts = {folder.path: _is_in_the_copy(Path(folder.path)) and folder.cool(step) for folder in self.configured}
        self.configured = []
        found = {os.path.dirname(path) for path in touched if path.endswith(f"/{CARGO_MARKER}")}
        found |= {path for path in touched if path == f"{self._root}/{tox.FOLDER}"}
        for path in (self.builds | found) - verdicts.keys():
            folder = Path(path)
            if path not in self.builds and self._is_supplied(path, supplied):
                continue
            if not _is_in_the_copy(folder):
                verdicts[path] = False
            elif folder.name == tox.FOLDER:
                verdicts[path] = tox.may_stay(folder, step)
            else:
                verdicts[path] = cargo.cool(folder, step)
        self.builds = {path for path, stays in verdicts.items() if stays}
        for path in verdicts.keys() - self.builds:
            if _is_in_the_copy(Path(path).parent):
                remove(path)

    def _is_supplied(self, path: str, supplied: set[str]) -> bool:
        """All that lies outside the project's copy is."""
        inner = path.removeprefix(f"{self._root}/")
        return inner == path or is_within(inner, supplied)


def _changes_a_conftest(step: Step) -> bool:
    return any(change.path.endswith("conftest.py") for change in step.changes)


def _is_in_the_copy(folder: Path) -> bool:
    """A run may have put a link in its place, or in that of a folder above."""
    return is_real_folder(str(folder)) and folder.resolve() == folder
