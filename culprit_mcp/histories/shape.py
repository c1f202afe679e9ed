"""What a check asks of the states that it runs on."""

from dataclasses import dataclass, field

from culprit_mcp.histories.late_tests import LateTests
from culprit_mcp.search.evidence import Run
from culprit_mcp.trees.objects import Entry, is_within


@dataclass(frozen=True)
class Shape:
    """How the states are to differ from what was recorded, and what is known about the check."""

    named: tuple[str, ...] = ()  # Paths that the command names.
    pinned_roots: frozenset[str] = frozenset()  # Below these, every state has `pinned` and nothing else.
    pinned: dict[str, Entry] = field(default_factory=dict)
    file: str | None = None  # The changes to this path are the suspects.
    earlier_names: tuple[str, ...] = ()  # Of `file`, latest first.
    file_alone: bool = False  # Nothing but `file` matters in a tree, as for a prompt.
    seen_passing: int | None = None  # The latest node at which the agent saw the check pass.
    seen_failing: dict[int, Run] = field(default_factory=dict)  # The agent's failures since then, by node.
    has_flaked: bool = False  # The agent saw it both pass and fail on the same files.
    late_tests: LateTests | None = None  # Every state gets these tests.
    late_tests_failed: bool = False  # They failed as soon as they came.

    @property
    def names_of_the_file(self) -> tuple[str, ...]:
        return (self.file, *self.earlier_names) if self.file else ()

    def lets_vary(self, path: str) -> bool:
        """Whether a change to `path` shows in the trees that are run."""
        if self.file_alone:
            return path in self.names_of_the_file
        return not self.pinned_roots or not is_within(path, self.pinned_roots)

    def has_late_tests_from(self, node: int) -> bool:
        return self.late_tests is not None and self.late_tests.node == node
