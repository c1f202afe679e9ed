"""The recorded edits, as a history."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from culprit_mcp.histories.commits import CommitHistory, Repository
from culprit_mcp.histories.edits import describe_edit, edit_node, snapshots_between
from culprit_mcp.histories.history import History, Node
from culprit_mcp.histories.incoming import IncomingCommits
from culprit_mcp.histories.round_trips import RoundTrips
from culprit_mcp.histories.uncommitted import describe_uncommitted, head_at, uncommitted_node
from culprit_mcp.results import UNCOMMITTED, Change
from shadow.store import Store
from shadow.timeline import AGENT, Snapshot


class EditHistory(History):
    """The edits between two snapshots, and perhaps the commits that came before them.

    Most edits are one node each, but not those that git made. What it only took away and brought back is left out
    (see `round_trips`), and each commit that it brought gets a node of its own (see `incoming`).
    """

    def __init__(
        self,
        store: Store,
        repository: Repository,
        span: tuple[int, int],
        base: str | None = None,
        followed: Collection[int] = (),
    ) -> None:
        """With `base`, it begins at that commit, and leads through the uncommitted changes to the first snapshot.

        `span` holds the numbers of the first and the last snapshot. `followed` is handed to `RoundTrips`.
        """
        self.timeline = store.timeline
        self.repository = repository
        self.objects = repository.objects
        first, self.last = span
        self._snapshots = snapshots_between(self.timeline, first, self.last)
        self.start, *edits = self._snapshots

        self.nodes = []
        self._edits: dict[int, Snapshot] = {}  # By node: the edit that led to it.
        self._brought_by: dict[int, Snapshot] = {}  # By node: the edit that brought its commit.
        self._on_disk: dict[int, int] = {}  # By snapshot: the node with its state.
        self._uncommitted: int | None = None  # The node of the uncommitted changes.

        all_edits = []
        if any(edit.by_git for edit in edits):
            # What an edit in the range brought back may have left before the range began.
            all_edits = [edit for edit in self.timeline.edits() if edit.number <= self.last]
        self.trips = RoundTrips(self.objects, all_edits, followed)

        self._add_start(store, base)
        for edit in edits:
            self._add_edit(edit)

    def describe(self, node: int) -> Change:
        if node == self._uncommitted:
            return describe_uncommitted(self.start)
        if node in self._edits:
            return describe_edit(self._edits[node], self.last)
        change = self.repository.describe(self.nodes[node].commit)
        if node in self._brought_by:
            change.came_with = self._brought_by[node].number
            change.command = self._brought_by[node].command
        return change

    def label(self, node: int) -> str:
        if node == self._uncommitted:
            return UNCOMMITTED
        if node not in self._edits:
            return f"commit {self.nodes[node].commit[:8]}"
        number = self._edits[node].number
        return f"snapshot {number}" if node == 0 else f"edit {number}"

    def further_back(self) -> str:
        earlier = [session.id for session in self.timeline.sessions() if session.start < self.start.number]
        begins_at_a_commit = self.nodes[0].checkout is not None
        if begins_at_a_commit or not earlier:
            return "If you know a commit at which it passed, name it with --good."
        return f"Start earlier with --session {earlier[0]}, or name a commit at which it passed with --good."

    def snapshot(self, node: int) -> Snapshot | None:
        return self._edits.get(node)

    def node_of(self, snapshot: int) -> int | None:
        return self._on_disk.get(snapshot)

    def head(self, node: int) -> str | None:
        if node == self._uncommitted:
            return self.start.head
        if node in self._edits:
            return self._edits[node].head
        return self.nodes[node].commit

    def not_before(self, node: int) -> float:
        edit = self._edits.get(node) or self._brought_by.get(node)
        if not edit:
            return 0
        if edit.by == AGENT and edit.calls and not edit.command:  # An editing tool writes, and is recorded at once.
            return edit.time
        # A command or a person may have written at any time since the snapshot before.
        return max((other.time for other in self._snapshots if other.number < edit.number), default=0)

    @property
    def _last_node(self) -> int:
        return len(self.nodes) - 1

    def _add_start(self, store: Store, base: str | None) -> None:
        start = self.start
        head = head_at(self.repository, start) if base else None
        if base and head:
            self.nodes += CommitHistory(self.repository, base, head).nodes
            uncommitted = uncommitted_node(self.repository, store, start, head)
            if uncommitted:
                self.nodes.append(replace(uncommitted, parents=(self._last_node,)))
                self._uncommitted = self._last_node
        else:
            self._edits[0] = start
            self.nodes.append(self._without_trips(Node(start.commit, start.tree, (), None), start))
        self._note_on_disk(start)

    def _add_edit(self, edit: Snapshot) -> None:
        """An edit gets no node if nothing of its change is left. Such a node has no `before`."""
        assert edit.before
        node = self._without_trips(edit_node(edit, (self._last_node,)), edit)
        away_before = self.trips.overlay(edit.number - 1)
        away_after = self.trips.overlay(edit.number)
        if away_before != away_after or any(path in away_before for path in edit.files):
            node = self._with_change_from(node, self.objects.overlay(edit.before, away_before))
        if edit.brought and node.before:
            node = self._add_incoming_commits(node, edit)
        if node.before:
            self.nodes.append(node)
            self._edits[self._last_node] = edit
        self._note_on_disk(edit)

    def _add_incoming_commits(self, node: Node, edit: Snapshot) -> Node:
        """Add the commits that the edit brought. Returns its node, with only the change that they do not explain."""
        assert node.before
        paths = frozenset(file.path for file in self.objects.changes(node.before, node.end, renames=False))
        incoming = IncomingCommits(self.repository.checkout, edit, self.objects.tree_of(node.before), paths)
        commits = incoming.nodes(parent=self._last_node, first=len(self.nodes))
        if not commits:
            return node
        for commit in commits:
            self.nodes.append(commit)
            self._brought_by[self._last_node] = edit
        rest = self._with_change_from(node, incoming.explained(commits[-1].commit))
        if not rest.before:  # Then the last commit's state is the edit's, even where merging it met conflicts.
            self.nodes[-1] = replace(self.nodes[-1], tree=node.tree, make=node.state)
        return replace(rest, parents=(self._last_node,))

    def _without_trips(self, node: Node, snapshot: Snapshot) -> Node:
        """The node, with the content that git had only taken away for a while put back into its state."""
        overlay = self.trips.overlay(snapshot.number)
        if not overlay:
            return node
        make = partial(self.objects.overlay, node.tree, overlay)
        return replace(node, tree=f"{node.tree}+{sorted(overlay.items())}", make=make)

    def _with_change_from(self, node: Node, before: str) -> Node:
        """The node, with only the change from the tree `before` to its state. It has no `before` if they are equal."""
        old = self.objects.tree_of(before)
        new = self.objects.tree_of(node.state() or node.tree)
        if old == new:
            return replace(node, before=None)
        return replace(node, before=self.objects.commit(old), after=self.objects.commit(new))

    def _note_on_disk(self, snapshot: Snapshot) -> None:
        if not self.trips.overlay(snapshot.number):
            self._on_disk[snapshot.number] = self._last_node
