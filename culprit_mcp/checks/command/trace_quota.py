"""Which of a search's runs are traced. Tracing costs time and may change timing, so few are."""

from collections import Counter
from dataclasses import replace

from culprit_mcp.histories.states import States
from culprit_mcp.running.worker import Order
from culprit_mcp.search.evidence import Run

# For each command. A check that fails on half of its runs then gives a trace 15 times in 16.
_MAX_TRACED_RUNS = 4


class TraceQuota:
    """The first runs of a command on today's state are traced, until one fails."""

    def __init__(self) -> None:
        self.is_open = False  # Only a search has a use for a trace.
        self._used: Counter[tuple[str, str]] = Counter()  # By tree and command.

    def applied_to(self, order: Order, states: States) -> Order:
        key = (order.tree, order.command)
        if not self.is_open or order.tree != states.today or self._used[key] >= _MAX_TRACED_RUNS:
            return order
        self._used[key] += 1
        return replace(order, traced=tuple(states.space.diffs.changed_paths))

    def note(self, order: Order, run: Run) -> None:
        if order.traced and run.outcome == "fail":
            self._used[order.tree, order.command] = _MAX_TRACED_RUNS
