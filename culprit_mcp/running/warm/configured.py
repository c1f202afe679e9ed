"""A build folder that CMake or Meson configured for a state.

Both tools know which headers each object needs. So between states that differ only in edits to code, the objects stay,
with the configuration. All else is made again: programs, libraries, generated files, and what the tests wrote.
"""

import os
import re
import stat
import time

from culprit_mcp.running.supplies.inventory import take_inventory, version_of
from culprit_mcp.running.warm.pruning import keep_only
from culprit_mcp.running.warm.step import Step

_OBJECT = re.compile(r"(?:/CMakeFiles/[^/]*\.dir|\.p)/.*\.(?:c|cc|cpp|cxx|m|mm)\.(?:o|o\.d|gcno|dwo)$")
# What the tools know of the objects. They change these as they build.
_BOOKKEEPING = re.compile(
    r"/\.ninja_(?:log|deps)$|^/CMakeCache\.txt$|^/meson-private/[^/]*\.dat$"
    r"|/CMakeFiles/.*\.(?:make|internal|ts|includecache)$"
)


class ConfiguredFolder:
    """The copy's stand-in at `path`, right after it was configured."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._configured = take_inventory(path, of_everything=True).entries

    def cool(self, step: Step) -> bool:
        """Remove all that the next state cannot trust. Returns whether the rest may stay."""
        if not step.only_edits_code:
            return False
        present = take_inventory(self.path, of_everything=True).entries
        # CMake's file(COPY) compares times in whole seconds, and would leave the last state's copy.
        edited = {os.path.basename(change.path) for change in step.changes}
        if any(os.path.basename(name) in edited for name in present):
            return False
        kept = {name: status for name, status in present.items() if self._may_stay(name, status)}
        folders = [name[1:] for name, status in self._configured.items() if stat.S_ISDIR(status.st_mode)]
        keep_only(self.path, [name[1:] for name in kept], folders)
        if "/Makefile" in present and step.changes:
            _wait_for_the_second_after(
                max((kept[name].st_mtime_ns for name in kept if _OBJECT.search(name)), default=0)
            )
        return True

    def _may_stay(self, name: str, status: os.stat_result) -> bool:
        if stat.S_ISDIR(status.st_mode):
            return False
        is_as_configured = name in self._configured and version_of(self._configured[name]) == version_of(status)
        return is_as_configured or bool(_OBJECT.search(name) or _BOOKKEEPING.search(name))


def _wait_for_the_second_after(nanoseconds: int) -> None:
    """The make that macOS ships compares times in whole seconds."""
    slack = 0.02  # The disk's clock lags by up to a tick.
    time.sleep(min(max(nanoseconds // 10**9 + 1 + slack - time.time(), 0), 1 + slack))
