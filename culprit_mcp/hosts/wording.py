"""The results of `install`, `uninstall` and `doctor`, as lines for a terminal."""

import time
from collections.abc import Iterator
from pathlib import Path

from rich.filesize import decimal

from culprit_mcp.hosts.doctor import Diagnosis, HostHealth
from culprit_mcp.hosts.installer import WiringChange

_DONE = {"create": "Created", "update": "Updated", "delete": "Deleted"}
_LEFT_OUT_SHOWN = 10
_LABEL_WIDTH = 15


def change_lines(changes: list[WiringChange], root: Path | None, dry_run: bool) -> Iterator[str]:
    for change in changes:
        path = change.path
        if root and path.is_relative_to(root):
            path = path.relative_to(root)
        if change.action == "keep":
            yield f"Kept your own {path} in place of ours"
        elif dry_run:
            yield f"Would {change.action} {path}"
        else:
            yield f"{_DONE[change.action]} {path}"


def diagnosis_lines(diagnosis: Diagnosis) -> Iterator[str]:
    for label, value in _rows(diagnosis):
        yield label.ljust(_LABEL_WIDTH) + value
    yield ""
    for note in diagnosis.notes:
        yield f"Note: {note}"
    for problem in diagnosis.problems:
        yield f"Problem: {problem}"
    if not diagnosis.problems:
        yield "No problems found."


def _rows(diagnosis: Diagnosis) -> Iterator[tuple[str, str]]:
    for health in diagnosis.hosts:
        yield health.host, _host_summary(health)
    if diagnosis.watching:
        yield "watch", "running"
    if diagnosis.tools:
        yield "Server", f"listed {len(diagnosis.tools)} tools in {diagnosis.server_seconds:.1f} s"
    automatic = [health.host for health in diagnosis.hosts if health.auto]
    yield "Auto search", f"on for {', '.join(automatic)}, outside the host's sandbox" if automatic else "off"
    snapshot = diagnosis.last_snapshot
    yield "Last snapshot", f"{snapshot.number}, {_ago(snapshot.time)}" if snapshot else "none"
    failure = diagnosis.last_failure
    yield "Last failure", f"{_ago(failure.time)}: {failure.reason}" if failure else "none"
    yield "Store", decimal(diagnosis.store_bytes)
    first, *others = _left_out_lines(diagnosis.left_out)
    yield "Left out", first
    for line in others:
        yield "", line


def _left_out_lines(left_out: dict[str, str]) -> list[str]:
    if not left_out:
        return ["nothing"]
    lines = [f"{path} ({why})" for path, why in sorted(left_out.items())[:_LEFT_OUT_SHOWN]]
    if len(left_out) > _LEFT_OUT_SHOWN:
        lines.append(f"and {len(left_out) - _LEFT_OUT_SHOWN} more; --json lists them")
    return lines


def _host_summary(health: HostHealth) -> str:
    if not health.wired:
        return f"not wired; `culprit-mcp install {health.host}` does that"
    trust = {True: "trusted", False: "not trusted", None: "trust not known"}[health.trusted]
    recording = f"last recorded {_ago(health.last_event)}" if health.last_event else "nothing recorded yet"
    return f"wired ({', '.join(health.wired)}), {trust}, {recording}"


def _ago(moment: float) -> str:
    seconds = max(time.time() - moment, 0)
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:  # "90 min" says more than "2 h".
            return f"{seconds / size:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"
