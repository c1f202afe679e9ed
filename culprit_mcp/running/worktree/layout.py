"""Where a worker keeps its stand-in for each live place."""

import os
import re
from contextlib import suppress
from pathlib import Path

from culprit_mcp.running.environment.surroundings import Surroundings
from culprit_mcp.running.installs.private import PrivateInstalls
from culprit_mcp.running.isolation.path_map import PathMap
from culprit_mcp.running.supplies.siblings import MAX_LEVELS


class WorkerLayout:
    """The places within `private`, the folder of one worker:

    - `at/`: the project, as deep as it must lie for `../lib` to lead to the copy of the live ../lib, and its siblings.
    - `env0/`, ...: copies of Python environments that lie outside the project.
    - `build0/`, ...: stand-ins for build folders that lie far from the project.
    - `outward/`: copies of what symbolic links lead to.
    - `installs/`: what runs install globally.
    """

    def __init__(self, surroundings: Surroundings, private: Path) -> None:
        supplies = surroundings.supplies
        self.private = private
        self.link_targets = private / "outward"
        self.installs = PrivateInstalls(surroundings, private)
        self._live_root = Path(supplies.root or "/project")
        outside_builds = [
            folder.path for folder in supplies.configured if not Path(folder.path).is_relative_to(self._live_root)
        ]
        # The live folder for which `at/` stands.
        self._top = _folder_that_holds(self._live_root, [*supplies.siblings, *outside_builds])
        self.root = self._stand_in(self._live_root)

        environments = surroundings.copied_environments
        copies = {live: f"{private}/env{index}" for index, live in enumerate(environments.values())}
        copies |= {live: str(self._stand_in(Path(live))) for live in supplies.siblings}
        self.outside_copies = {copy: live for live, copy in copies.items()}  # From each to its live source.

        stand_ins = self.installs.stand_ins | copies
        stand_ins |= {live: str(self.root / inner) for live, inner in surroundings.aliases.items()}
        stand_ins |= {spelling: stand_ins[live] for spelling, live in environments.items()}
        for index, live in enumerate(outside_builds):
            if Path(live).is_relative_to(self._top):
                stand_ins[live] = str(self._stand_in(Path(live)))
            else:
                stand_ins[live] = f"{private}/build{index}"
        self.paths = PathMap(stand_ins)

    @property
    def places_to_reset(self) -> list[str]:
        """The folders in which a run's changes must be taken back, besides the links' targets."""
        return [str(self.root), *self.outside_copies, str(self.installs.folder)]

    def make_folders(self) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        for live in self.paths.stand_ins:
            self._link_real_names(Path(live))

    def with_live_paths(self, output: str) -> str:
        """People know the live paths, and those are the same in every run."""
        output = output.replace(str(self.root), str(self._live_root))
        output = output.replace(str(self.link_targets), "")
        # The longest first, since one may hold another.
        for live, own in sorted(self.installs.stand_ins.items(), key=lambda pair: len(pair[1]), reverse=True):
            output = output.replace(own, live)
        output = output.replace(f"{self.private}/at", str(self._top).rstrip("/"))
        return output.replace(str(self.private), "<scratch>")

    def _stand_in(self, live: Path) -> Path:
        """It keeps the live names, which some tools use, but in characters that need no quoting."""
        names = [_plain(name) for name in live.relative_to(self._top).parts]
        return Path(self.private, "at", *names)

    def _link_real_names(self, live: Path) -> None:
        """A path such as `../my lib` is not rewritten, so each name that was made plain gets a link."""
        for place in (live, *live.parents):
            is_below_top = place != self._top and place.parent.is_relative_to(self._top)
            if is_below_top and _plain(place.name) != place.name:
                with suppress(FileExistsError, FileNotFoundError):
                    os.symlink(_plain(place.name), self._stand_in(place.parent) / place.name)


def _folder_that_holds(root: Path, others: list[str]) -> Path:
    """The lowest folder above `root` that holds all of `others`. Those that are too far away do not count."""
    top = root.parent
    for above in root.parents[:MAX_LEVELS]:
        if any(Path(path).is_relative_to(above) and not Path(path).is_relative_to(top) for path in others):
            top = above
    return top


def _plain(name: str) -> str:
    return re.sub(r"[^\w.-]", "-", name, flags=re.ASCII)
