"""Temporary folders that are removed on any exit, or by the next search after a crash."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

_PREFIX = "culprit-"
_SHORT_PARENT = "/tmp"


@contextmanager
def scratch_folder(state_dir: str, parent: str | None = None) -> Iterator[Path]:
    """Outside the project, so that no tool finds the live tree by walking up. A locked claim marks it as in use."""
    sweep(state_dir)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).resolve()
    claim = Path(state_dir, "scratch", folder.name)
    with ExitStack() as stack:
        try:
            claim.parent.mkdir(exist_ok=True)
            file = stack.enter_context(claim.open("wb", buffering=0))
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(os.fsencode(folder))
            yield folder
        finally:
            remove(folder)
            claim.unlink(missing_ok=True)


def short_parent() -> str | None:
    """For the runs' temporary folders. A Unix socket's path may have 104 bytes, and macOS's TMPDIR takes 56."""
    return _SHORT_PARENT if os.access(_SHORT_PARENT, os.W_OK | os.X_OK) else None


def other_parents() -> list[str]:
    """For when the temporary folder is on another disk than the project, as it is where /tmp is held in memory."""
    return ["/var/tmp", os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")]


def sweep(state_dir: str) -> None:
    for claim in Path(state_dir, "scratch").glob(f"{_PREFIX}*"):
        with suppress(BlockingIOError, FileNotFoundError), claim.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            folder = Path(os.fsdecode(file.read()))
            if folder.name == claim.name:
                remove(folder)
                claim.unlink()


def remove(path: str | Path) -> None:
    """Remove a file, a link or a tree, even if a run made parts of it read-only. Links are not followed."""
    if os.path.islink(path) or not os.path.isdir(path):
        if os.path.lexists(path):
            Path(path).unlink(missing_ok=True)
        return
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if os.path.exists(path):  # These two programs go to any depth.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, os.path.abspath(path)], stderr=subprocess.DEVNULL, process_group=0)


def make_folder(path: Path) -> None:
    """`mkdir -p`, to any depth."""
    missing = takewhile(lambda folder: not folder.is_dir(), (path, *path.parents))
    for folder in reversed(list(missing)):
        folder.mkdir(exist_ok=True)
