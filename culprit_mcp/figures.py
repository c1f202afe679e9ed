"""Measured numbers, as they are written in a sentence."""

from culprit_mcp.results import Measured, Shift

_NAMES = {"time": "the time", "memory": "the peak memory", "output": "the number"}
_TIMES_FROM = 2  # From this ratio on, "3.1 times" reads better than "+210%".


def shown(number: float) -> str:
    """With four digits, or all those before the point."""
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"


def amount(number: float, measured: Measured) -> str:
    return f"{shown(number)} {measured.unit}".rstrip()


def how_it_moved(shift: Shift, measured: Measured) -> str:
    """Such as "the time went from 1.2 s to 1.5 s (+25%, between +19% and +31%)"."""
    name = _NAMES.get(measured.name, measured.name)
    if shift.before == shift.after and shift.interval[0] == shift.interval[1]:
        return f"{name} stayed at {amount(shift.after, measured)}"
    return f"{name} went from {amount(shift.before, measured)} to {amount(shift.after, measured)} ({size_of(shift)})"


def size_of(shift: Shift) -> str:
    """With its interval, unless the number is exact."""
    change, (low, high) = shift.after - shift.before, shift.interval

    def written(difference: float) -> str:
        if shift.before <= 0:
            return f"{difference:+.4g}"
        if shift.after >= _TIMES_FROM * shift.before:
            return f"{1 + difference / shift.before:,.1f}×"
        share = difference / shift.before
        return f"{share:+.0%}" if abs(share) >= 0.1 else f"{100 * share:+.2g}%"

    return written(change) if low == high else f"{written(change)}, between {written(low)} and {written(high)}"
