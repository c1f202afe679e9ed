"""The commits that a pull, merge, rebase or checkout brought, as states between two snapshots.

Each state is the work tree as it was before, with the changes up to that commit merged in. So a commit that only
breaks the agent's own work is found too.
"""

from functools import partial

from culprit_mcp.histories.checkout import Checkout
from culprit_mcp.histories.history import Node
from culprit_mcp.trees.undo import Undone, undo
from shadow.errors import GitError
from shadow.timeline import Snapshot

MAX_INCOMING = 5000


class Incoming:
    def __init__(self, checkout: Checkout, edit: Snapshot, onto: str, paths: frozenset[str]) -> None:
        """`onto` is the tree before the edit, and `paths` are the files that the edit changed."""
        assert edit.brought
        self.checkout, self.objects, self.edit, self.onto, self.paths = checkout, checkout.objects, edit, onto, paths
        self.left, self.reached = edit.brought

    def nodes(self, parent: int, first: int) -> list[Node]:
        """They follow the node `parent`, and will be numbered from `first`. The last one holds them all."""
        nodes: list[Node] = []
        places: dict[str, tuple[int, ...]] = {}
        for mark, commit, *parents in self._commits():
            above = tuple(dict.fromkeys(node for other in parents for node in places.get(other, ())))
            # A rebase's copy of the agent's own commit brings nothing, and a pull's merge is the edit itself.
            if mark == "=" or not parents or (len(parents) > 1 and self.left in parents):
                places[commit] = above
                continue
            places[commit] = (first + len(nodes),)
            identity, make = f"{self.onto}+{commit}", partial(self._state, commit)
            node = Node(
                commit, identity, above or (parent,), parents[0], only=self.paths, checkout=self.checkout, make=make
            )
            nodes.append(node)
        # One commit of a person's own is no more telling than their edit.
        is_worthwhile = self.edit.by_git or len(nodes) > 1
        return nodes if is_worthwhile and places.get(self.reached) == (first + len(nodes) - 1,) else []

    def explained(self, commit: str) -> str:
        """The state at `commit`, in which files that conflict stay as they were."""
        return self.objects.overlay(self.onto, self._merged(commit).overlay)

    def _commits(self) -> list[list[str]]:
        options = ["--topo-order", "--reverse", "--cherry-mark", "--right-only", "--no-show-signature"]
        options += [f"--max-count={MAX_INCOMING + 1}", "--format=%m %H %P"]
        try:
            self.checkout.git("merge-base", self.left, self.reached)
            rows = self.checkout.git("log", *options, f"{self.left}...{self.reached}", "--").decode().splitlines()
        except GitError:  # They are unrelated, or the user's gc has dropped one.
            return []
        return [row.split() for row in rows] if len(rows) <= MAX_INCOMING else []

    def _state(self, commit: str) -> str | None:
        try:
            merged = self._merged(commit)
        except GitError:  # It is from an unrelated history that was merged in.
            return None
        return None if merged.conflicts else self.objects.overlay(self.onto, merged.overlay)

    def _merged(self, commit: str) -> Undone:
        fork = self.checkout.git("merge-base", self.left, commit).decode().strip()
        base, theirs = self.checkout.tree_of(fork), self.checkout.tree_of(commit)
        # To apply a change is to undo its reverse.
        reverse = [file for file in self.objects.changes(theirs, base) if {file.path, file.old_path} & self.paths]
        return undo(self.objects, reverse, base, self.onto)
