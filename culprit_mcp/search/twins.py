"""Twins are nodes with equal trees, as when an edit is taken back. A run of one is a run of them all."""

from collections import defaultdict

from culprit_mcp.search.graph import Mask, nodes_in
from culprit_mcp.search.space import Space


class Twins:
    """The trees that occur more than once above a floor, and the changes that this clears.

    The culprit is where the check stopped passing for good. So a tree that comes back stands for its last place,
    and whatever led away from it in between was taken back and cannot be the culprit.
    """

    def __init__(self, space: Space, floor: int) -> None:
        self._graph = space.graph
        self._identities = [space.identity(node) for node in range(self._graph.size)]
        changes = [node for node in nodes_in(~self._graph.ancestors(floor)) if self._changes_the_tree(node)]
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        for node in sorted([floor, *changes]):
            self._places[self._identities[node]].append(node)

        self.superseded: Mask = self._graph.mask(self._drop_earlier_places())  # Their trees come back later.
        if self.superseded.any():
            changes = [node for node in changes if not self._is_taken_back(node)]
        self.lasting_changes: Mask = self._graph.mask(changes)

    def places_of(self, node: int) -> list[int]:
        """The nodes that a run of this one speaks for. There are several only on parallel branches."""
        return self._places.get(self._identities[node], [node])

    def _changes_the_tree(self, node: int) -> bool:
        return all(self._identities[node] != self._identities[parent] for parent in self._graph.parents[node])

    def _drop_earlier_places(self) -> list[int]:
        """Forget the places of each tree that lead to its last one, and return them."""
        dropped = []
        for places in self._places.values():
            earlier = {node for node in places[:-1] if self._graph.contains(places[-1], node)}
            if earlier:
                places[:] = [node for node in places if node not in earlier]
                dropped += list(earlier)
        return dropped

    def _is_taken_back(self, node: int) -> bool:
        """Whether the tree from before this change comes back after it."""
        for parent in self._graph.parents[node]:
            for twin in self._places.get(self._identities[parent], []):
                if twin > node and self._graph.contains(twin, node):
                    return True
        return False
