"""A history: states, and the changes between them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from culprit_mcp.histories.objects import Objects
from culprit_mcp.results import Change


@dataclass(frozen=True)
class Node:
    commit: str
    tree: str
    parents: tuple[int, ...]
    before: str | None  # The commit that its change is relative to. None when it lies outside the range.
    # Files that entered or left the snapshots while they stayed on disk. They are no part of the change.
    revealed: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()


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

    def last_seen_passing(self, command: str) -> int | None:
        """The node at which the agent last saw `command` pass."""
        return None


def tree_before(objects: Objects, node: Node) -> str:
    """The tree that differs from the node's by exactly its change."""
    assert node.before
    unchanged = (*node.revealed, *node.hidden)
    present = objects.entries(node.tree, unchanged)
    return objects.overlay(node.before, {path: present.get(path) for path in unchanged})
