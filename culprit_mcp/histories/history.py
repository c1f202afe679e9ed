"""A history: states, and the changes between them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from culprit_mcp.histories.checkout import Checkout
from culprit_mcp.results import Change
from culprit_mcp.trees.objects import Objects
from shadow.timeline import Snapshot


@dataclass(frozen=True)
class Node:
    """A state of the project, and the change that led to it."""

    commit: str
    tree: str  # Equal for equal states. With `checkout` or `make` it is only a key, and `state()` gives the tree.
    parents: tuple[int, ...]  # Their places in the history's `nodes`.
    before: str | None  # The commit that its change is relative to. None when that lies outside the range.
    # Files that entered or left the snapshots while they stayed on disk. They are no part of the change.
    revealed: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    only: frozenset[str] | None = None  # If set, no other file is part of the change.
    after: str | None = None  # The commit at which its change ends, when that is less than all that was recorded.
    checkout: Checkout | None = None  # Set for one of the user's commits.
    make: Callable[[], str | None] | None = None  # Builds a state that was never on disk, if it can.

    @property
    def end(self) -> str:
        """The commit at which its change ends."""
        return self.after or self.commit

    def changes(self, path: str) -> bool:
        """Whether a difference in `path` is part of its change."""
        if path in self.revealed or path in self.hidden:
            return False
        return self.only is None or path in self.only

    def state(self) -> str | None:
        """Its tree, or None if that cannot be built."""
        if self.make:
            return self.make()
        if self.checkout:
            return self.checkout.tree_of(self.commit)
        return self.tree


class History(ABC):
    """The states that a search looks through. Its methods take a node by its place in `nodes`."""

    nodes: list[Node]  # Parents first. The first is the old end and the last is today.

    @abstractmethod
    def describe(self, node: int) -> Change:
        """Who made the change that led to `node`, when and why."""

    @abstractmethod
    def label(self, node: int) -> str:
        """Such as "edit 13" or "commit 1a2b3c4d"."""

    @abstractmethod
    def further_back(self) -> str:
        """What to try when nothing in this range passes."""

    def snapshot(self, node: int) -> Snapshot | None:
        """The recorded edit that led to `node`, if one did."""
        return None

    def node_of(self, snapshot: int) -> int | None:
        """The node whose state was on disk at that snapshot."""
        return None

    def head(self, node: int) -> str | None:
        """The user's HEAD in that state, when it is known."""
        return self.nodes[node].commit

    def not_before(self, node: int) -> float:
        """A time before which the change that led to `node` was not on disk."""
        return 0


def tree_after(node: Node) -> str:
    """The tree at which the node's change ends."""
    return node.checkout.tree_of(node.end) if node.checkout else node.end


def tree_before(objects: Objects, node: Node) -> str:
    """The tree that differs from `tree_after` by exactly the node's change."""
    assert node.before
    before = node.checkout.tree_of(node.before) if node.checkout else node.before
    if not (node.revealed or node.hidden or node.only):
        return before
    files = objects.changes(before, tree_after(node), renames=False)
    return objects.overlay(before, {file.path: file.new for file in files if not node.changes(file.path)})


def fetch_commits(nodes: list[Node], *, contents: bool) -> None:
    """Before these nodes' changes are read in bulk, get what a partial clone lacks of them."""
    checkout = None  # The nodes of one history share it.
    commits: set[str] = set()
    for node in nodes:
        if node.checkout and node.before:
            checkout = node.checkout
            commits |= {node.before, node.end}
    if checkout:
        checkout.fetch(commits, contents=contents)


def fetch_files(nodes: list[Node], oids: Iterable[str]) -> None:
    """Get what a partial clone lacks of these contents, which belong to some of the nodes."""
    checkout = next((node.checkout for node in nodes if node.checkout), None)
    if checkout:
        checkout.fetch_files(oids)
