"""Takes the measured number from a run."""

import math
import re
from dataclasses import replace
from typing import NamedTuple

from culprit_mcp.checks.metrics import metrics_in
from culprit_mcp.checks.printed_json import objects_in
from culprit_mcp.running.worker import Execution
from culprit_mcp.search.evidence import Run
from culprit_mcp.search.judges.number import COLD, UNIT, VALUE
from culprit_mcp.text import printable

TIME, MEMORY, OUTPUT = "time", "memory", "output"
OF_THE_PROCESS = {TIME: "s", MEMORY: "MB"}  # With their units.
_ENDING = 20_000  # Characters in which the last number is looked for.
_SECONDS = {"ns": 1e-9, "nsec": 1e-9, "µs": 1e-6, "μs": 1e-6, "us": 1e-6, "usec": 1e-6, "ms": 1e-3, "msec": 1e-3}
_SECONDS |= {"s": 1, "sec": 1, "secs": 1, "seconds": 1, "min": 60}
_BYTES = {"B": 1, "bytes": 1, "kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_BYTES |= {"K": 2**10, "M": 2**20, "G": 2**30}  # As `du -h` prints them.
_UNITS = _SECONDS | _BYTES
# Digits within a word, a version, a date or a time of day are none.
_NUMBER = re.compile(
    r"(?<![\w.])(?<!\w-)(?<!\d:)(?P<digits>-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:[eE][-+]?\d+)?)"
    r"(?![\d]|[.:-]\d|[A-Za-z]+\d) ?(?P<unit>[A-Za-zµμ]*)"
)


class PrintedNumber(NamedTuple):
    """A number in a run's output."""

    value: float
    unit: str = ""  # Only one of time or of size.


def with_its_number(run: Run, execution: Execution, measure: str | None) -> Run:
    """The run as it is, if it has no such number."""
    if not measure or not gives_a_number(run):
        return run
    ended = execution.exit
    if measure == TIME:
        number: PrintedNumber | None = PrintedNumber(ended.seconds)
    elif measure == MEMORY:
        number = PrintedNumber(ended.peak_memory / 1e6) if ended.peak_memory else None
    else:
        number = printed_number(ended.stdout, measure) or printed_number(ended.output, measure)
    if number is None:
        return run
    metrics = {VALUE: number.value, COLD: float(execution.is_cold)}
    if number.unit:
        metrics[UNIT] = _UNITS[number.unit]
    return replace(run, metrics=run.metrics | metrics)


def gives_a_number(run: Run) -> bool:
    """Not if it tested nothing or crashed. A failing test or a linter's exit code leaves its number sound."""
    has_crashed = run.kind.endswith(("Error", "Exception")) and not run.failed_tests
    return not (run.outcome == "skip" or run.mistake or run.unrunnable or has_crashed)


def printed_number(output: str, measure: str) -> PrintedNumber | None:
    output = printable(output)
    if measure == OUTPUT:
        numbers = [
            PrintedNumber(float(found["digits"].replace(",", "")), found["unit"] if found["unit"] in _UNITS else "")
            for found in _NUMBER.finditer(output[-_ENDING:])
        ]
    else:
        values = (_value_at(printed.fields, measure) for printed in objects_in(output))
        numbers = [PrintedNumber(value) for value in values if value is not None]
    return numbers[-1] if numbers and math.isfinite(numbers[-1].value) else None


def _value_at(fields: dict[str, object], key: str) -> float | None:
    """A key may be a path, as in `results.0.mean`."""
    if key in (usual := metrics_in(fields)):
        return usual[key]
    value: object = fields
    for step in [key] if key in fields else key.split("."):
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    try:
        return float(value) if isinstance(value, int | float | str) and not isinstance(value, bool) else None
    except (ValueError, OverflowError):
        return None
