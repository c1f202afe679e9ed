"""Tells a user that the recorder missed something."""

from culprit_mcp.text import one_line
from shadow.gaps import read_gaps

_MARGIN = 60  # Seconds. What was missed shortly before a snapshot is in that snapshot.


def latest_gap(state_dir: str, *, since: float) -> str | None:
    """Why recording last failed, if it has since that time."""
    gaps = read_gaps(state_dir, since - _MARGIN)
    return one_line(gaps[-1].reason) if gaps else None
