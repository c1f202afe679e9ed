"""The commits that a pull, merge, rebase or checkout brought, as states between two snapshots."""

from functools import partial

from culprit_mcp.histories.checkout import Checkout
from culprit_mcp.histories.history import Node
from culprit_mcp.trees.undo import Undone, undo
from shadow.errors import GitError
from shadow.timeline import Snapshot

_MAX_COMMITS = 5000  # An edit that brought more stays one change, so that a huge pull cannot swamp the search.
_ALREADY_THERE = "="  # How `git log --cherry-mark` marks a commit whose change the other side has too.


class IncomingCommits:
    """The commits that one edit brought.

    The state at each is the working tree as it was before the edit, with the changes up to that commit merged in.
    So a commit that only breaks the agent's own work is found too.
    """

    def __init__(self, checkout: Checkout, edit: Snapshot, onto: str, paths: frozenset[str]) -> None:
        """`onto` is the tree before the edit, and `paths` are the files that the edit changed."""
        assert edit.brought
        self._checkout = checkout
        self._objects = checkout.objects
        self._edit = edit
        self._onto = onto
        self._paths = paths
        self._old_head, self._new_head = edit.brought

    def nodes(self, parent: int, first: int) -> list[Node]:
        """They follow the node `parent`, and will be numbered from `first`. The last one holds all their changes."""
        nodes: list[Node] = []
        # For each commit, its own node, or the nearest ones before it if it has none.
        nodes_of: dict[str, tuple[int, ...]] = {}
        for mark, commit, *parents in self._log():
            above = tuple(dict.fromkeys(node for other in parents for node in nodes_of.get(other, ())))
            # A rebase's copy of the agent's own commit brings nothing, and a pull's merge is the edit itself.
            is_the_pulls_merge = len(parents) > 1 and self._old_head in parents
            if mark == _ALREADY_THERE or not parents or is_the_pulls_merge:
                nodes_of[commit] = above
                continue
            nodes_of[commit] = (first + len(nodes),)
            node = Node(
                commit,
                tree=f"{self._onto}+{commit}",
                parents=above or (parent,),
                before=parents[0],
                only=self._paths,
                checkout=self._checkout,
                make=partial(self._state, commit),
            )
            nodes.append(node)
        if len(nodes) <= 1 and not self._edit.by_git:  # One commit of a person's own tells no more than their edit.
            return []
        last = first + len(nodes) - 1
        if nodes_of.get(self._new_head) != (last,):
            return []
        return nodes

    def explained(self, commit: str) -> str:
        """The state at `commit`, in which files that conflict stay as they were."""
        return self._objects.overlay(self._onto, self._merged(commit).overlay)

    def _log(self) -> list[list[str]]:
        """Parents first. Each row holds a mark, the commit and its parents."""
        options = ["--topo-order", "--reverse", "--cherry-mark", "--right-only", "--no-show-signature"]
        options += [f"--max-count={_MAX_COMMITS + 1}", "--format=%m %H %P"]
        try:
            self._checkout.git("merge-base", self._old_head, self._new_head)
            output = self._checkout.git("log", *options, f"{self._old_head}...{self._new_head}", "--")
        except GitError:  # They are unrelated, or the user's gc has dropped one.
            return []
        rows = output.decode().splitlines()
        if len(rows) > _MAX_COMMITS:
            return []
        return [row.split() for row in rows]

    def _state(self, commit: str) -> str | None:
        try:
            merged = self._merged(commit)
        except GitError:  # It is from an unrelated history that was merged in.
            return None
        if merged.conflicts:
            return None
        return self._objects.overlay(self._onto, merged.overlay)

    def _merged(self, commit: str) -> Undone:
        fork = self._checkout.git("merge-base", self._old_head, commit).decode().strip()
        base = self._checkout.tree_of(fork)
        theirs = self._checkout.tree_of(commit)
        # To apply a change is to undo its reverse.
        reverse = [file for file in self._objects.changes(theirs, base) if {file.path, file.old_path} & self._paths]
        return undo(self._objects, reverse, base, self._onto)
