"""The log of the recorder's own failures. It is a plain file, so that it works when the store does not."""

import errno
import json
import os
import time
from contextlib import suppress
from typing import NamedTuple

from shadow.errors import FULL_DISK
from shadow.redact import excerpt

_MAX_BYTES = 64 << 10  # A longer log is cut to its latest gaps.
_KEPT_GAPS = 20
_FULL_DISK_MARK = "disk-was-full"  # An empty file still fits where a line does not. Its time is the gap's.


class Gap(NamedTuple):
    """A moment at which something could not be recorded, and why."""

    time: float
    reason: str


def log_gap(state_dir: str, reason: str) -> None:
    try:
        _append(state_dir, reason)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            with suppress(OSError), open(f"{state_dir}/{_FULL_DISK_MARK}", "w"):
                os.utime(f"{state_dir}/{_FULL_DISK_MARK}")


def _append(state_dir: str, reason: str) -> None:
    with suppress(FileExistsError):  # Never its parents: the project may have just been deleted.
        os.mkdir(state_dir, 0o700)
    path = f"{state_dir}/gaps.log"
    kept = []
    if os.path.exists(path) and os.path.getsize(path) > _MAX_BYTES:
        kept = read_gaps(state_dir)[-_KEPT_GAPS:]
    with open(path, "w" if kept else "a") as log:
        for gap in [*kept, Gap(time.time(), excerpt(reason))]:
            log.write(json.dumps(gap._asdict()) + "\n")


def read_gaps(state_dir: str, since: float = 0) -> list[Gap]:
    """Oldest first."""
    gaps = []
    path = f"{state_dir}/gaps.log"
    if os.path.exists(path):
        with open(path, errors="replace") as log:
            for line in log:
                try:
                    gaps.append(Gap(**json.loads(line)))
                except (ValueError, TypeError):  # A line cut short by a crash.
                    continue
    with suppress(FileNotFoundError):
        gaps.append(Gap(os.path.getmtime(f"{state_dir}/{_FULL_DISK_MARK}"), FULL_DISK))
    return sorted(gap for gap in gaps if gap.time >= since)
