"""The states that one search runs."""

from culprit_mcp.histories.commits import Repository
from culprit_mcp.histories.history import History
from culprit_mcp.histories.shape import Shape
from culprit_mcp.histories.space import GitSpace
from culprit_mcp.results import Change
from culprit_mcp.text import with_values
from culprit_mcp.trees.objects import is_within
from shadow.errors import UserError


class States:
    """A history in the shape that a check wants: its two ends, the trees between them, and each tree's HEAD."""

    def __init__(self, repository: Repository, history: History, shape: Shape, head: str | None) -> None:
        """`head` is the user's, when the search began."""
        self.history = history
        self.objects = repository.objects
        self.space = GitSpace(self.objects, history, shape)
        self.today_node = self.space.graph.today
        self.old = self._tree_of_end(0)
        self.today = self._tree_of_end(self.today_node)
        self._repository = repository
        self._head = head
        self._commits: dict[str, str] = {}

    def describe(self, node: int) -> Change:
        change = self.history.describe(node)
        return with_values(change, files=change.files or [file.path for file in self.space.diffs.files[node]])

    def nodes_by_commit(self) -> dict[str, int]:
        return {node.commit: index for index, node in enumerate(self.history.nodes)}

    def commit_of(self, tree: str) -> str:
        """What HEAD is while `tree` is run: the commit that the user was at, or one on top of the commit under test."""
        if tree not in self._commits:
            self._commits[tree] = self._find_commit(tree)
        return self._commits[tree]

    def first_edit_times(self) -> dict[str, float]:
        """For each changed path, a time before which none of its changes was on disk."""
        times: dict[str, float] = {}
        for node, files in enumerate(self.space.diffs.files):
            if not files:
                continue
            moment = self.history.not_before(node)
            for file in files:
                times[file.path] = min(moment, times.get(file.path, moment))
        return times

    def require_a_change_to(self, file: str | None) -> None:
        if file and not any(is_within(path, {file}) for path in self.space.diffs.changed_paths):
            raise UserError(f"Nothing in this range changed {file}; check the path, or widen the range.")

    def _tree_of_end(self, node: int) -> str:
        tree = self.space.tree(node)
        assert tree, "Only a state between the ends can fail to be made."
        return tree

    def _find_commit(self, tree: str) -> str:
        node = self.space.trees.origin_of(tree)
        state = self.history.nodes[node]
        is_a_users_commit = state.checkout and not state.make
        if is_a_users_commit:
            return state.commit if state.tree == tree else self.objects.commit(tree, state.commit)
        for head in (self.history.head(node), self._head):
            if head and self._repository.has(head):
                return head
        return self.objects.commit(tree)
