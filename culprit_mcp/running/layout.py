"""Where a worker keeps its stand-in for each live place."""

import os
import re
from contextlib import suppress
from pathlib import Path

from culprit_mcp.running.environment import Surroundings
from culprit_mcp.running.installs import Installs
from culprit_mcp.running.relocation import Relocation
from culprit_mcp.running.siblings import MAX_LEVELS


class Layout:
    """The project lies under `at`, as deep as it must for `../lib` to lead to the copy of the live ../lib."""

    def __init__(self, surroundings: Surroundings, private: Path) -> None:
        supplies, self.private = surroundings.supplies, private
        self._live_root = live_root = Path(supplies.root or "/project")
        build_folders = [
            folder.path for folder in supplies.configured if not Path(folder.path).is_relative_to(live_root)
        ]
        self._top = live_root.parent
        for above in live_root.parents[:MAX_LEVELS]:
            outside = [
                path for path in (*supplies.siblings, *build_folders) if not Path(path).is_relative_to(self._top)
            ]
            if any(Path(path).is_relative_to(above) for path in outside):
                self._top = above
        self.root = self._stand_in(live_root)
        environments = {
            live: f"{private}/env{index}" for index, live in enumerate(surroundings.outer_environments.values())
        }
        siblings = {live: str(self._stand_in(Path(live))) for live in supplies.siblings}
        self.outer_copies = {copy: live for live, copy in (environments | siblings).items()}  # Of each, its source.
        self.installs = Installs(surroundings, private / "installs")
        places = {spelling: str(self.root / inner) for spelling, inner in surroundings.spellings.items()}
        places = self.installs.places | environments | siblings | places
        places |= {spelling: places[live] for spelling, live in surroundings.outer_environments.items()}
        for index, live in enumerate(build_folders):
            is_beside = Path(live).is_relative_to(self._top)
            places[live] = str(self._stand_in(Path(live)) if is_beside else private / f"build{index}")
        self.relocation = Relocation(places)

    def make_folders(self) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        for live in self.relocation.places:
            self._link_real_names(Path(live))

    def with_live_paths(self, output: str) -> str:
        """People know the live paths, and those are the same in every run."""
        output = output.replace(str(self.root), str(self._live_root))
        output = output.replace(f"{self.private}/outward", "")
        for live, own in sorted(self.installs.places.items(), key=lambda place: -len(place[1])):
            output = output.replace(own, live)
        output = output.replace(f"{self.private}/at", str(self._top).rstrip("/"))
        return output.replace(str(self.private), "<scratch>")

    def _stand_in(self, live: Path) -> Path:
        """It has the live names, which some tools use, in characters that need no quoting."""
        return Path(self.private, "at", *map(_plain, live.relative_to(self._top).parts))

    def _link_real_names(self, live: Path) -> None:
        """A relative path spells a name as it really is."""
        for place in (live, *live.parents):
            if place.parent.is_relative_to(self._top) and place != self._top and _plain(place.name) != place.name:
                with suppress(FileExistsError, FileNotFoundError):
                    os.symlink(_plain(place.name), self._stand_in(place.parent) / place.name)


def _plain(name: str) -> str:
    return re.sub(r"[^\w.-]", "-", name, flags=re.ASCII)
