"""A history: states, and the changes between them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from culprit_mcp.histories.checkout import Checkout
from culprit_mcp.results import Change
from culprit_mcp.trees.objects import Objects
from shadow.timeline import Snapshot


@dataclass(frozen=True)
class Node:
    """A state, and the change that led to it."""

    commit: str
    tree: str  # Equal for equal states. It is the state itself, unless `checkout` or `make` is set.
    parents: tuple[int, ...]
    before: str | None  # The commit that its change is relative to. None when it lies outside the range.
    # Files that entered or left the snapshots while they stayed on disk. They are no part of the change.
    revealed: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    only: frozenset[str] | None = None  # If set, no other file is part of the change.
    after: str | None = None  # The commit at which its change ends, when that is less than all that was recorded.
    checkout: Checkout | None = None  # For one of the user's commits.
    make: Callable[[], str | None] | None = None  # Builds a state that was never on disk, if it can.

    @property
    def end(self) -> str:
        return self.after or self.commit

    def changes(self, path: str) -> bool:
        """Whether a difference in `path` is part of its change."""
        return path not in self.revealed and path not in self.hidden and (self.only is None or path in self.only)

    def state(self) -> str | None:
        if self.make:
            return self.make()
        return self.checkout.tree_of(self.commit) if self.checkout else self.tree


class History(ABC):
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
    commits = [node for node in nodes if node.checkout and node.before]
    if commits and (checkout := commits[0].checkout):
        checkout.fetch({commit for node in commits for commit in (node.before, node.end) if commit}, contents=contents)
