"""What the search may ask about the history that it searches."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from culprit_mcp.search.evidence import Run
from culprit_mcp.search.graph import Floats, Graph, Mask


class Part(NamedTuple):
    """One hunk of the change that led to a node, or a piece of a hunk, or all of that change."""

    node: int
    hunk: int | None = None  # None for the whole change.


def whole_changes(nodes: Iterable[int]) -> list[Part]:
    return [Part(node) for node in nodes]


def nodes_of(parts: Iterable[Part]) -> list[int]:
    """The changes that the parts belong to, oldest first."""
    return sorted({part.node for part in parts})


def parts_of(node: int, parts: Iterable[Part]) -> list[Part]:
    return [part for part in parts if part.node == node]


def parts_except(nodes: Collection[int], parts: Iterable[Part]) -> list[Part]:
    return [part for part in parts if part.node not in nodes]


@dataclass(frozen=True)
class Clues:
    """What is known about each change before any state between the ends is run."""

    weights: Floats  # The prior. 0 only for a node that cannot be the culprit.
    inert: Mask  # Changes that only rewrote files which today's failing run did not read.
    seen_passing: int | None = None  # The latest node at which the agent saw the check pass.
    set_aside: int = 0  # How many changes the clues made unlikely.


class Space(Protocol):
    """A history, and the trees that can be made from it. `GitSpace` is the real one, and simulations bring theirs."""

    graph: Graph

    def identity(self, node: int) -> str:
        """Equal for nodes with equal trees. Cheap, unlike `tree`."""

    def tree(self, node: int, without: Collection[Part] = ()) -> str | None:
        """The state at `node`, less those of the parts that it holds. None when they do not undo cleanly."""

    def clues(self, failures: list[Run]) -> Clues:
        """How suspect each change is, given today's failing runs."""

    def likeliest_first(self, hunks: list[Part], failures: list[Run]) -> list[Part]:
        """Hunks of one change, in the order in which the same clues suspect them."""

    def hunks(self, node: int) -> list[Part]:
        """The hunks of a change that may be undone."""

    def pieces(self, part: Part) -> list[Part]:
        """The separate changes within a hunk, if it has several."""

    def repeated(self, parts: Collection[Part]) -> set[Part]:
        """Those of the hunks that swap the same words as another of them does, as in a rename."""

    def can_undo(self, node: int, part: Part) -> bool:
        """Whether the part comes out of that state without a conflict. Cheaper than `tree`."""

    def reverts_by_lines(self, parts: Collection[Part]) -> bool:
        """Whether the parts come out of today's state with no need to follow their words."""

    def is_in_a_test(self, part: Part) -> bool:
        """Whether it changes only test code."""

    def may_be_unfinished(self, node: int) -> bool:
        """Whether a change could leave the code half-finished, as one that only alters numbers cannot."""

    def rewriters(self, node: int) -> list[int]:
        """The later changes to the lines that `node` changed, and to theirs in turn."""

    def rewrites(self, parts: Collection[Part]) -> list[list[int]]:
        """For each passage of these parts of one change, the later changes to the very words that it wrote."""

    def taken_back(self, node: int, clues: Clues) -> list[range]:
        """Stretches after `node` that begin with some change and end just before it is taken back, latest first."""

    def possible_mends(self, node: int, clues: Clues) -> list[range]:
        """Stretches of later nodes in which `node`'s breakage may have been mended, likeliest first."""

    def arrival_of(self, tests: Collection[str]) -> int | None:
        """The change that most likely added the tests with these ids."""

    def adds_tests(self, parts: Collection[Part]) -> bool:
        """Whether these hunks bring new tests, rather than alter what an old one expects."""

    def with_tests_of(self, node: int, *, failed_at_once: bool = False) -> "Space":
        """The same history with the tests of that change carried back. They may be known to have failed there."""
