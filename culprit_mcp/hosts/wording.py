"""The results of `install`, `uninstall` and `doctor`, as lines for a terminal."""

import time
from collections.abc import Iterator
from pathlib import Path

from rich.filesize import decimal

from culprit_mcp.hosts.doctor import Diagnosis, HostHealth
from culprit_mcp.hosts.installer import Change

_DONE = {"create": "Created", "update": "Updated", "delete": "Deleted"}
_LEFT_OUT_SHOWN = 10


def change_lines(changes: list[Change], root: Path | None, dry_run: bool) -> Iterator[str]:
    for change in changes:
        path = change.path.relative_to(root) if root and change.path.is_relative_to(root) else change.path
        if change.action == "keep":
            yield f"Kept your own {path} in place of ours"
        else:
            yield f"Would {change.action} {path}" if dry_run else f"{_DONE[change.action]} {path}"


def diagnosis_lines(diagnosis: Diagnosis) -> Iterator[str]:
    snapshot, failure = diagnosis.last_snapshot, diagnosis.last_failure
    rows = [(health.host, _host_summary(health)) for health in diagnosis.hosts]
    rows += [("watch", "running")] if diagnosis.watching else []
    rows += [
        ("Last snapshot", f"{snapshot.number}, {_ago(snapshot.time)}" if snapshot else "none"),
        ("Last failure", f"{_ago(failure.time)}: {failure.reason}" if failure else "none"),
        ("Store", decimal(diagnosis.store_bytes)),
    ]
    left_out = [f"{path} ({why})" for path, why in sorted(diagnosis.left_out.items())] or ["nothing"]
    if len(left_out) > _LEFT_OUT_SHOWN:
        left_out[_LEFT_OUT_SHOWN:] = [f"and {len(left_out) - _LEFT_OUT_SHOWN} more; --json lists them"]
    rows += [("" if index else "Left out", line) for index, line in enumerate(left_out)]
    yield from (f"{label:<15}{value}" for label, value in rows)
    yield ""
    yield from [f"Problem: {problem}" for problem in diagnosis.problems] or ["No problems found."]


def _host_summary(health: HostHealth) -> str:
    if not health.wired:
        return f"not wired; `culprit-mcp install {health.host}` does that"
    trust = {True: "trusted", False: "not trusted", None: "trust not known"}[health.trusted]
    recording = f"last recorded {_ago(health.last_event)}" if health.last_event else "nothing recorded yet"
    return f"wired ({', '.join(health.wired)}), {trust}, {recording}"


def _ago(moment: float) -> str:
    seconds = max(time.time() - moment, 0)
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"
