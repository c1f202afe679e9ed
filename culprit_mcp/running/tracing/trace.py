"""What the tracers saw of one run."""

from collections import defaultdict
from dataclasses import dataclass, field

Line = tuple[str, int]  # A path from the root, and a line's number from 1.


@dataclass
class Activity:
    """What ran in one test, or in some other part of a run. Imports are left out."""

    ran: set[Line] = field(default_factory=set)
    maybe: set[Line] = field(default_factory=set)  # These were not watched to the end.
    hides_repeats: bool = False  # Any line that ran elsewhere may have run here too.
    is_cut: bool = False  # Any other line may have run too.

    def add(self, other: "Activity") -> None:
        self.ran |= other.ran
        self.maybe |= other.maybe
        self.hides_repeats |= other.hides_repeats
        self.is_cut |= other.is_cut


@dataclass
class Trace:
    """The lines that all of a run's processes executed."""

    loaded: set[Line] = field(default_factory=set)  # During imports.
    tests: defaultdict[str, Activity] = field(default_factory=lambda: defaultdict(Activity))  # By the test's id.
    between_tests: Activity = field(default_factory=Activity)  # In a test runner, as when it collects them.
    other_processes: Activity = field(default_factory=Activity)  # In those whose tests cannot be told apart.
    misses_tests: bool = False  # A tracer reached its limit, so that later tests are not in `tests`.
    lengths: dict[str, int] = field(default_factory=dict)  # In lines, of the files whose tracing can be cut short.

    def lines(self) -> set[Line]:
        """All that were seen to run."""
        activities = [*self.tests.values(), self.between_tests, self.other_processes]
        return self.loaded.union(*(activity.ran for activity in activities))
