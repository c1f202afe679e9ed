"""The form in which a run stores the lines that it executed: for each file, the lines that ran in each way."""

from collections.abc import Iterable
from enum import StrEnum


class Ran(StrEnum):
    """How a line ran. The ledger stores these texts."""

    IN_FAILURES_MOSTLY = "mostly"  # In every failing test, and in few of those that passed.
    IN_EVERY_FAILURE = "every"  # Where tests cannot be told apart, this is all that ran outside imports.
    IN_SOME_FAILURES = "some"
    MAYBE = "maybe"  # The tracer cannot say.
    WHILE_LOADING = "loaded"  # During imports, or while tests were collected.
    IN_PASSES = "passes"  # Only in tests that passed.


def packed(numbers: Iterable[int]) -> str:
    """Such as "1-3,7"."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def unpacked(ways: dict[str, str]) -> dict[int, Ran]:
    """How each line of one file ran, by its number from 1."""
    lines: dict[int, Ran] = {}
    for way in Ran:
        for run in filter(None, ways.get(way, "").split(",")):
            first, _, last = run.partition("-")
            lines |= dict.fromkeys(range(int(first), int(last or first) + 1), way)
    return lines
