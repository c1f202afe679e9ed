"""Reads the logs that `tracer.py.in` writes. That file describes their records."""

from functools import cache
from pathlib import Path

from culprit_mcp.running.tracing.trace import Activity, Line, Trace

_MAX_BYTES = 16 << 20  # Of all logs together. Reading that much takes about a second.
_CHUNK_BYTES = 64 << 10


def read_logs(logs: list[Path], paths: list[str], trace: Trace) -> None:
    """`paths` are the watched files, in the order in which the tracer got them."""

    @cache
    def line_at(place: bytes) -> Line:
        file, line = place.split(b":")
        return paths[int(file)], int(line)

    size = 0
    for log in logs:
        text = _written_part(log)
        size += len(text)
        if size > _MAX_BYTES:
            raise ValueError("The logs are too long.")
        activities: dict[str, Activity] = {}
        activity = Activity()
        # The last record is empty, or was cut off by the end of its process.
        for record in text.split(b"\n")[:-1]:
            kind, rest = record[:1], record[2:]
            if kind == b"r":
                activity.ran.add(line_at(rest))
            elif kind == b"i":
                trace.loaded.add(line_at(rest))
            elif kind == b"m":
                activity.maybe.add(line_at(rest))
            elif kind == b"T":
                activity = activities.setdefault(rest.decode(errors="replace"), Activity())
            elif kind == b"A":
                activity.hides_repeats = True
            elif kind == b"C":
                activity.is_cut = True
            elif kind == b"S":
                trace.misses_tests = True
        _add_process(activities, trace)


def _add_process(activities: dict[str, Activity], trace: Trace) -> None:
    outside_tests = activities.pop("", Activity())
    if activities:
        trace.between_tests.add(outside_tests)
    else:
        trace.other_processes.add(outside_tests)
    for test, activity in activities.items():
        trace.tests[test].add(activity)


def _written_part(log: Path) -> bytes:
    """A log has its full size from the start, and holds zeros after its records."""
    chunks = []
    with log.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            written, zero, _ = chunk.partition(b"\0")
            chunks.append(written)
            if zero:
                break
    return b"".join(chunks)
