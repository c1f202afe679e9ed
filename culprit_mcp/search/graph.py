"""The shape of a history: a line of edits, or commits with merges."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def nodes_in(mask: Mask) -> list[int]:
    return [int(node) for node in np.flatnonzero(mask)]


class Graph:
    """Which states of a history hold which changes.

    A node is a state, and the change that led to it. Nodes are numbered parents first: node 0 is the old end, and
    the last node is today. A node counts as one of its own ancestors.
    """

    def __init__(self, parents: Sequence[Sequence[int]]) -> None:
        self.parents = parents
        self.size = len(parents)
        self.today = self.size - 1
        self._ancestors: list[int] = []  # For each node, a bit set.
        for node, above in enumerate(parents):
            bits = 1 << node
            for parent in above:
                bits |= self._ancestors[parent]
            self._ancestors.append(bits)

    @classmethod
    def line(cls, size: int) -> "Graph":
        return cls([[], *([node - 1] for node in range(1, size))])

    def contains(self, node: int, change: int) -> bool:
        """Whether the state at `node` has the change that led to `change`."""
        return bool(self._ancestors[node] >> change & 1)

    def ancestors(self, node: int) -> Mask:
        return self._unpack(self._ancestors[node])

    def descendants(self, node: int) -> list[int]:
        """The later nodes whose states have the change that led to `node`."""
        return [later for later in range(node + 1, self.size) if self.contains(later, node)]

    def mask(self, nodes: Collection[int]) -> Mask:
        mask = np.zeros(self.size, dtype=bool)
        mask[list(nodes)] = True
        return mask

    def with_merged(self, nodes: Collection[int]) -> Mask:
        """These changes, and all that the merges among them brought. Undoing a merge takes that out too."""
        mask = self.mask(nodes)
        for node in nodes:
            if node in self._merged:
                mask[self._merged[node]] = True
        return mask

    def sum_over_ancestors(self, values: Floats) -> Floats:
        """For every node, the sum of the rows of `values` over its ancestors.

        Each merge first takes in what it brings. What is left is a sum along first parents, and each jump doubles
        the length of that sum, so n nodes take log2(n) array operations.
        """
        # One extra row of zeros stands for "no parent".
        sums = np.concatenate([values, np.zeros_like(values[:1])])
        for merge, merged in self._merged.items():
            sums[merge] += values[merged].sum(axis=0)
        for jump in self._jumps:
            sums += sums[jump]
        return sums[:-1]

    @cached_property
    def _merged(self) -> dict[int, NDArray[np.intp]]:
        """What each merge brings beyond its first parent."""
        merged = {}
        for node, above in enumerate(self.parents):
            if len(above) > 1:
                brought = self._ancestors[node] & ~self._ancestors[above[0]] & ~(1 << node)
                merged[node] = np.flatnonzero(self._unpack(brought))
        return merged

    @cached_property
    def _jumps(self) -> list[NDArray[np.intp]]:
        """The first-parent ancestors at distances 1, 2, 4 and so on."""
        no_parent = self.size
        first_parents = [above[0] if above else no_parent for above in self.parents]
        jump = np.array([*first_parents, no_parent], dtype=np.intp)
        jumps = []
        while (jump != no_parent).any():
            jumps.append(jump)
            jump = jump[jump]
        return jumps

    def _unpack(self, bits: int) -> Mask:
        packed = np.frombuffer(bits.to_bytes(self.size // 8 + 1, "little"), dtype=np.uint8)
        return np.unpackbits(packed, count=self.size, bitorder="little").astype(bool)
