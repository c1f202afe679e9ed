"""The log of the recorder's own failures. It is a plain file, so that it works when the store does not."""

import errno
import json
import os
import time
from contextlib import suppress
from typing import NamedTuple

from shadow.errors import FULL_DISK
from shadow.redact import excerpt

_MAX_BYTES = 64 << 10
_FULL_DISK_MARK = "disk-was-full"  # An empty file still fits where a line does not. Its time is the gap's.


class Gap(NamedTuple):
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
    kept = read_gaps(state_dir)[-20:] if os.path.exists(path) and os.path.getsize(path) > _MAX_BYTES else None
    with open(path, "w" if kept else "a") as log:
        log.writelines(json.dumps(gap._asdict()) + "\n" for gap in [*(kept or []), Gap(time.time(), excerpt(reason))])


def read_gaps(state_dir: str, since: float = 0) -> list[Gap]:
    gaps = []
    if os.path.exists(path := f"{state_dir}/gaps.log"):
        with open(path, errors="replace") as log:
            for line in log:
                try:
                    gaps.append(Gap(**json.loads(line)))
                except (ValueError, TypeError):  # A line cut short by a crash.
                    continue
    with suppress(FileNotFoundError):
        gaps.append(Gap(os.path.getmtime(f"{state_dir}/{_FULL_DISK_MARK}"), FULL_DISK))
    return sorted(gap for gap in gaps if gap.time >= since)
