"""Finds what runs did in a worker's folders, from the times of the files."""

import os
import stat
import subprocess
from collections.abc import Collection, Container
from contextlib import suppress
from pathlib import Path

from culprit_mcp.running.isolation.bytecode import remove_bytecode
from culprit_mcp.running.worktree.layout import WorkerLayout
from culprit_mcp.running.worktree.watching import FolderWatch
from shadow.git import split
from shadow.listing import glob_escaped

_KILLED = 128  # From here on, a shell's exit code means that a signal ended a program.


class ChangeTracker:
    """Tells which paths runs have touched: those whose change time is later than that of a marker file.

    A folder is touched when something is created or deleted in it. All paths are absolute.
    """

    def __init__(self, layout: WorkerLayout) -> None:
        self.watch = FolderWatch()  # What it covers need not be walked.
        self._layout = layout
        self._checkout_mark = layout.private / "checked-out"
        self._run_mark = layout.private / "begun"
        self._runs = 0  # Since the checkout. A set-up counts as one.
        self._ended = 0  # Of those, the ones that were not killed.
        self._touched: list[str] | None = None  # By the last run, once that has been asked.

    def mark_checkout(self) -> None:
        self._runs = 0
        self._ended = 0
        self.watch.clear()
        self._checkout_mark.touch()

    def mark_run(self) -> None:
        self._run_mark.touch()
        self.wait_for_a_tick()
        self._touched = None
        self._runs += 1

    def mark_exit(self, code: int | None) -> None:
        if code is not None and 0 <= code < _KILLED:
            self._ended += 1

    @property
    def all_runs_ended(self) -> bool:
        return self._ended == self._runs

    def touched_by_last_run(self) -> list[str]:
        if self._touched is None:
            self._touched = self._touched_since(self._run_mark)
        return self._touched

    def touched_since_checkout(self) -> list[str]:
        """Sorted, so that a folder comes before what it holds."""
        if self._runs == 0:
            return []
        if self._runs == 1:
            return self.touched_by_last_run()
        return self._touched_since(self._checkout_mark)

    def all_paths(self) -> set[str]:
        return set(self._find([]))

    def wait_for_a_tick(self) -> None:
        """File times move in ticks. Waiting for the next one puts all that follows after all that went before."""
        tick = self._layout.private / "tick"
        tick.touch()
        began = tick.stat().st_mtime_ns
        while tick.stat().st_mtime_ns == began:
            tick.touch()

    def _touched_since(self, mark: Path) -> list[str]:
        suspects = self.watch.suspects()
        newer = ("-cnewer", str(mark))
        touched = self._find(self.watch.tops, *newer)
        # A watch does not see a write through a hard link that lies elsewhere.
        if self.watch.tops and any(map(_has_other_names, touched)):
            return sorted(self._find([], *newer))
        marked = mark.stat().st_mtime_ns
        for path in suspects:
            with suppress(OSError):
                if os.lstat(path).st_ctime_ns > marked:
                    touched.append(path)
        return sorted(set(touched))

    def _find(self, skipped: list[str], *tests: str) -> list[str]:
        """find(1) walks a large tree several times faster than Python does."""
        layout = self._layout
        places = [*layout.places_to_reset, str(layout.link_targets)]
        command = ["find", *places]
        for folder in (f"{layout.root}/.git", *skipped):
            command += ["-path", glob_escaped(folder), "-prune", "-o"]
        command += [*tests, "-print0"]
        output = subprocess.run(command, capture_output=True, process_group=0).stdout
        return [os.fsdecode(path) for path in split(output)]


def _has_other_names(path: str) -> bool:
    try:
        status = os.lstat(path)
    except OSError:
        return False
    return status.st_nlink > 1 and stat.S_ISREG(status.st_mode)


class ReadTracker:
    """Tells which of some files a run has read, by their access times. Paths start at the copy's root."""

    def __init__(self, layout: WorkerLayout, generated: Container[str]) -> None:
        self._root = layout.root
        self._generated = generated
        self._written: dict[str, int] = {}  # For each watched file, when it was last written before the run.

    def watch(self, paths: Collection[str], *, renew: bool) -> None:
        """Set their access times to 0, so that a read moves them. `renew` has a warm build compile them again."""
        self._written = {}
        for path in paths:
            file = self._root / path
            with suppress(OSError):
                if renew and path not in self._generated:
                    os.utime(file, follow_symlinks=False)
                self._written[path] = os.lstat(file).st_mtime_ns
                os.utime(file, ns=(0, self._written[path]), follow_symlinks=False)
                remove_bytecode(str(file))  # Otherwise only that would be read.

    def read_among(self, paths: Collection[str]) -> list[str] | None:
        """None if none was read, since the mount may not keep access times.

        A generated file counts only if the run did not make it again, and so read it as it is today.
        """
        read = []
        for path in paths:
            with suppress(OSError):
                status = os.lstat(self._root / path)
                was_remade = path in self._generated and status.st_mtime_ns != self._written.get(path)
                if status.st_atime_ns != 0 and not was_remade:
                    read.append(path)
        return read or None
