"""Counts a search's paid calls, and holds them to the number that the user was told."""

from typing import NamedTuple

from culprit_mcp.ledger.records import CALL_MADE, Records
from culprit_mcp.running.stops import Stop


class CallEstimate(NamedTuple):
    """Of a whole search."""

    usual: int
    most: int


class CallsUsedUp(Stop):
    """The next call would be one too many."""


class CallMeter:
    """Retries count too, and so do the calls that were made before a resume."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self.made = len(records.read(CALL_MADE))
        self.limit: int | None = None  # A search sets it. Until then, as in verifying a repair, nothing is counted.

    def count_one(self) -> None:
        if self.limit is None:
            return
        if self.made >= self.limit:
            raise CallsUsedUp(f"it has made the {self.limit} provider calls that were allowed")
        self.made += 1
        self._records.add(CALL_MADE, self.made)
