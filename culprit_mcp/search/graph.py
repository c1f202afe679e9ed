"""The shape of a history: a line of edits, or commits with merges."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Graph:
    """Nodes are numbered parents first. Node 0 is the old end, and the last node is today."""

    def __init__(self, parents: Sequence[Sequence[int]]) -> None:
        self.parents = parents
        self.size = len(parents)
        self.today = self.size - 1
        self._ancestors: list[int] = []  # Bit sets, each with its own node.
        for node, above in enumerate(parents):
            bits = 1 << node
            for parent in above:
                bits |= self._ancestors[parent]
            self._ancestors.append(bits)

    @classmethod
    def line(cls, size: int) -> "Graph":
        return cls([[node - 1] if node else [] for node in range(size)])

    def contains(self, node: int, change: int) -> bool:
        """Whether the state at `node` has the change that led to `change`."""
        return bool(self._ancestors[node] >> change & 1)

    def ancestors(self, node: int) -> Mask:
        return self._mask(self._ancestors[node])

    def sum_over_ancestors(self, values: Floats) -> Floats:
        """For every node, the sum of the rows of `values` over itself and its ancestors."""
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
        return {
            node: np.flatnonzero(self._mask(self._ancestors[node] ^ self._ancestors[above[0]] ^ (1 << node)))
            for node, above in enumerate(self.parents)
            if len(above) > 1
        }

    @cached_property
    def _jumps(self) -> list[NDArray[np.intp]]:
        """The first-parent ancestors at distances 1, 2, 4 and so on."""
        jump = np.array([above[0] if above else self.size for above in self.parents] + [self.size], dtype=np.intp)
        jumps = []
        while (jump < self.size).any():
            jumps.append(jump)
            jump = jump[jump]
        return jumps

    def _mask(self, bits: int) -> Mask:
        packed = np.frombuffer(bits.to_bytes(self.size // 8 + 1, "little"), dtype=np.uint8)
        return np.unpackbits(packed, count=self.size, bitorder="little").astype(bool)
