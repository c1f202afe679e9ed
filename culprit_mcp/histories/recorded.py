"""The recorded edits as a history, with what git did made plain, and perhaps the commits that came before them."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from culprit_mcp.histories.commits import CommitHistory, Repository
from culprit_mcp.histories.edits import describe_edit, edit_node, snapshots_between
from culprit_mcp.histories.history import History, Node
from culprit_mcp.histories.incoming import Incoming
from culprit_mcp.histories.round_trips import RoundTrips
from culprit_mcp.histories.uncommitted import describe_uncommitted, head_at, uncommitted_node
from culprit_mcp.results import UNCOMMITTED, Change
from shadow.store import Store
from shadow.timeline import AGENT, Snapshot


class EditHistory(History):
    def __init__(
        self,
        store: Store,
        repository: Repository,
        span: tuple[int, int],
        base: str | None = None,
        followed: Collection[int] = (),
    ) -> None:
        """With `base`, it begins at that commit, and leads through the uncommitted changes to the first snapshot."""
        self.timeline, self.repository, self.objects = store.timeline, repository, repository.objects
        self.start, *edits = self._snapshots = snapshots_between(self.timeline, *span)
        self.last = span[1]
        self.nodes = []
        self._edits: dict[int, Snapshot] = {}  # By node: the edit that led to it,
        self._bringers: dict[int, Snapshot] = {}  # or that brought its commit.
        self._on_disk: dict[int, int] = {}  # By snapshot: the node with its state.
        self._uncommitted: int | None = None
        # What an edit in the range brought back may have left before the range began.
        earlier = [edit for edit in self.timeline.edits() if edit.number <= self.last] if _git_acted(edits) else []
        self.trips = RoundTrips(self.objects, earlier, followed)
        self._add_start(store, base)
        for edit in edits:
            self._add_edit(edit)

    def describe(self, node: int) -> Change:
        if node == self._uncommitted:
            return describe_uncommitted(self.start)
        if edit := self._edits.get(node):
            return describe_edit(edit, self.last)
        change = self.repository.describe(self.nodes[node].commit)
        if bringer := self._bringers.get(node):
            change.came_with, change.command = bringer.number, bringer.command
        return change

    def label(self, node: int) -> str:
        if node == self._uncommitted:
            return UNCOMMITTED
        if edit := self._edits.get(node):
            return f"edit {edit.number}" if node else f"snapshot {edit.number}"
        return f"commit {self.nodes[node].commit[:8]}"

    def further_back(self) -> str:
        earlier = [session.id for session in self.timeline.sessions() if session.start < self.start.number]
        if self.nodes[0].checkout or not earlier:
            return "If you know a commit at which it passed, name it with --good."
        return f"Start earlier with --session {earlier[0]}, or name a commit at which it passed with --good."

    def snapshot(self, node: int) -> Snapshot | None:
        return self._edits.get(node)

    def node_of(self, snapshot: int) -> int | None:
        return self._on_disk.get(snapshot)

    def head(self, node: int) -> str | None:
        edit = self.start if node == self._uncommitted else self._edits.get(node)
        return edit.head if edit else self.nodes[node].commit

    def not_before(self, node: int) -> float:
        edit = self._edits.get(node) or self._bringers.get(node)
        if not edit:
            return 0
        if edit.by == AGENT and edit.calls and not edit.command:  # An editing tool does nothing else.
            return edit.time
        return max((other.time for other in self._snapshots if other.number < edit.number), default=0)

    def _add_start(self, store: Store, base: str | None) -> None:
        start = self.start
        if base and (head := head_at(self.repository, start)):
            self.nodes += CommitHistory(self.repository, base, head).nodes
            if node := uncommitted_node(self.repository, store, start, head):
                self._uncommitted = len(self.nodes)
                self.nodes.append(replace(node, parents=(len(self.nodes) - 1,)))
        else:
            self._edits[0] = start
            self.nodes.append(self._straightened(Node(start.commit, start.tree, (), None), start))
        self._note_on_disk(start)

    def _add_edit(self, edit: Snapshot) -> None:
        assert edit.before
        node = self._straightened(edit_node(edit, (len(self.nodes) - 1,)), edit)
        was, now = self.trips.overlay(edit.number - 1), self.trips.overlay(edit.number)
        if was != now or not was.keys().isdisjoint(edit.files):
            node = self._between(node, self.objects.overlay(edit.before, was))
        if edit.brought and node.before:
            node = self._after_its_commits(node, edit)
        if node.before:
            self._edits[len(self.nodes)] = edit
            self.nodes.append(node)
        self._note_on_disk(edit)

    def _straightened(self, node: Node, snapshot: Snapshot) -> Node:
        if not (overlay := self.trips.overlay(snapshot.number)):
            return node
        make = partial(self.objects.overlay, node.tree, overlay)
        return replace(node, tree=f"{node.tree}+{sorted(overlay.items())}", make=make)

    def _between(self, node: Node, before: str) -> Node:
        """The node, with only the change from the tree `before` to its state. It has no `before` if that is none."""
        old, new = (self.objects.tree_of(tree) for tree in (before, node.state() or node.tree))
        if old == new:
            return replace(node, before=None)
        return replace(node, before=self.objects.commit(old), after=self.objects.commit(new))

    def _after_its_commits(self, node: Node, edit: Snapshot) -> Node:
        """Add the commits that the edit brought. What they do not explain remains the edit's own."""
        assert node.before
        paths = frozenset(file.path for file in self.objects.changes(node.before, node.end, renames=False))
        incoming = Incoming(self.repository.checkout, edit, self.objects.tree_of(node.before), paths)
        if not (commits := incoming.nodes(len(self.nodes) - 1, len(self.nodes))):
            return node
        self._bringers |= dict.fromkeys(range(len(self.nodes), len(self.nodes) + len(commits)), edit)
        self.nodes += commits
        rest = self._between(node, incoming.explained(commits[-1].commit))
        if not rest.before:  # Then the last commit's state is the edit's, even where merging it met conflicts.
            self.nodes[-1] = replace(self.nodes[-1], tree=node.tree, make=node.state)
        return replace(rest, parents=(len(self.nodes) - 1,))

    def _note_on_disk(self, snapshot: Snapshot) -> None:
        if not self.trips.overlay(snapshot.number):
            self._on_disk[snapshot.number] = len(self.nodes) - 1


def _git_acted(edits: list[Snapshot]) -> bool:
    return any(edit.by_git for edit in edits)
