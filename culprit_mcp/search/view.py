"""A history as one stage of the search sees it, with everything observed on it so far."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.graph import Floats, Mask
from culprit_mcp.search.judge import Judge
from culprit_mcp.search.posterior import Posterior, StateSample, UndoSample
from culprit_mcp.search.space import Part, Space

EXHAUSTED = 0.02  # Below this chance of a usable result, a tree is not run again.
_MAX_SETTLING_LOOKS, _ENOUGH_RUNS = 100, 40


@dataclass
class Logbook:
    """What a search has done, kept current so that it can be shown while running and after a stop."""

    steps: dict[int, str] = field(default_factory=dict)  # The nodes looked at, with their trees.
    names: dict[str, tuple[int, tuple[Part, ...]]] = field(default_factory=dict)  # How each tree was made.
    posterior: Posterior | None = None
    stored: Collection[str] = ()  # The trees that earlier searches ran.


class View:
    """The nodes after `floor`, with the parts in `held` undone wherever they are present."""

    def __init__(
        self, space: Space, judge: Judge, logbook: Logbook, floor: int = 0, held: Collection[Part] = ()
    ) -> None:
        self.space, self.judge, self.logbook, self.floor, self.held = space, judge, logbook, floor, tuple(held)
        self.graph = graph = space.graph
        self.trees: dict[int, str | None] = {}
        self.undos: dict[tuple[int, ...], tuple[str | None, float]] = {}  # Nodes undone today: tree, false cure rate.
        self._twins: defaultdict[str, list[int]] = defaultdict(list)
        identities = [space.identity(node) for node in range(graph.size)]
        self.open = ~graph.ancestors(floor)
        changes = np.zeros(graph.size, dtype=bool)
        for node in map(int, np.flatnonzero(self.open)):
            changes[node] = all(identities[node] != identities[parent] for parent in graph.parents[node])
        changes[floor] = True
        for node in map(int, np.flatnonzero(changes)):
            self._twins[identities[node]].append(node)
        # A tree that comes back stands for its last place. Whatever led away from it in between was taken back.
        self.superseded = np.zeros(graph.size, dtype=bool)
        for twins in (twins for twins in self._twins.values() if len(twins) > 1):
            earlier = [node for node in twins[:-1] if graph.contains(twins[-1], node)]
            self.superseded[earlier] = True
            twins[:] = [node for node in twins if not self.superseded[node]]
        for node in map(int, np.flatnonzero(changes & self.superseded.any())):
            returns = (twin for parent in graph.parents[node] for twin in self._twins.get(identities[parent], ()))
            changes[node] = not any(twin > node and graph.contains(twin, node) for twin in returns)
        self.clues = space.clues(judge.failures())
        self.prior = self.clues.weights * (changes & self.open)
        self.prior[[part.node for part in held]] = 0
        self.open[floor] = True
        self.trees |= {floor: judge.old, graph.today: judge.today}

    def tree(self, node: int) -> str | None:
        if node not in self.trees:
            self.trees[node] = self.named(node)
        return self.trees[node]

    def named(self, node: int, without: Collection[Part] = ()) -> str | None:
        parts = (*self.held, *without)
        if tree := self.space.tree(node, parts):
            self.logbook.names.setdefault(tree, (node, parts))
        return tree

    def undo(self, nodes: tuple[int, ...], false_cure: float) -> str | None:
        """Today's tree without `nodes`, whose runs will count as evidence about them."""
        if nodes not in self.undos:
            self.undos[nodes] = self.named(self.graph.today, [Part(node) for node in nodes]), false_cure
        return self.undos[nodes][0]

    def has_seen(self, node: int) -> bool:
        tree = self.tree(node)
        return tree is None or self.judge.has_seen(tree)

    def counts(self, node: int) -> Floats:
        return self.judge.counts(self.tree(node) or "")

    def look(self, nodes: list[int], also: Collection[str] = ()) -> Procedure[None]:
        trees = {node: tree for node in nodes if (tree := self.tree(node))}
        was_unseen = {tree for tree in trees.values() if not self.judge.has_seen(tree)}
        try:
            if wanted := [*(trees[node] for node in nodes if node in trees), *also]:
                yield from self.judge.look(wanted, lambda tree: tree not in was_unseen or self._matters(tree, trees))
        finally:
            self.logbook.steps |= {node: tree for node, tree in trees.items() if self.judge.has_seen(tree)}

    def posterior(self, leaving_out: str | None = None) -> Posterior:
        return self._posterior(self.prior, leaving_out)

    def unaided_posterior(self) -> Posterior:
        """What the runs say with no help from clues."""
        return self._posterior((self.prior > 0).astype(float), None)

    def _posterior(self, prior: Floats, leaving_out: str | None) -> Posterior:
        nodes: defaultdict[str, set[int]] = defaultdict(set)
        for node, tree in self.trees.items():
            if tree and tree != leaving_out and self.open[node] and self.judge.has_seen(tree):
                nodes[tree].update(self._twins.get(self.space.identity(node)) or [node])
        samples = [
            StateSample(np.mean([self._changes_in(node) for node in twins], axis=0), self.judge.counts(tree))
            for tree, twins in nodes.items()
        ]
        counted, undos = {leaving_out, *nodes}, []
        for undone, (tree, false_cure) in self.undos.items():
            if tree and tree not in counted and self.judge.counts(tree).any():
                counted.add(tree)
                undos.append(UndoSample(self.mask(undone), self.judge.counts(tree), false_cure))
        return Posterior(self.judge.rates, prior, len(self.judge.counts(self.judge.today)), samples, undos)

    def chance_good(self, tree: str, prior: float, culprit: int) -> float:
        """The tree's own runs are left out of the rates, where a surprise would pass for flakiness."""
        own = None if tree in (self.judge.today, self.judge.old) else tree
        return self.posterior(own).chance_good(self.judge.counts(tree), prior, culprit)

    def verdict(self, tree: str, prior: float, culprit: int, confidence: float) -> bool | None:
        """Whether `tree` is free of the failure, or None while that is open."""
        if not self.judge.counts(tree).any():
            return None
        chance = self.chance_good(tree, prior, culprit)
        if self.judge.counts(tree).sum(axis=1).max() >= _ENOUGH_RUNS:  # A rate between the two may never settle.
            return chance >= 0.5
        # A wrong "no" only forgoes a proof or a smaller set of hunks, so it needs less certainty.
        return True if chance >= confidence else False if chance <= min(0.1, prior / 4) else None

    def is_exhausted(self, tree: str) -> bool:
        return self.judge.has_seen(tree) and self.judge.chance_usable(tree) < EXHAUSTED

    def settle(self, tree: str | None, prior: float, culprit: int, *, patient: bool = True) -> Procedure[bool | None]:
        """Run `tree` until it is clear whether it is free of the failure. None when it cannot be told."""
        for _ in range(_MAX_SETTLING_LOOKS):
            if tree is None or self.is_exhausted(tree):
                break
            if (verdict := self.verdict(tree, prior, culprit, self.judge.policy.confidence)) is not None:
                return verdict
            if not patient and self.judge.has_seen(tree) and self.judge.chance_usable(tree) < 0.2:
                break
            yield from self.judge.sample(self.to_settle(tree, culprit))
        return None

    def to_settle(self, tree: str, culprit: int) -> str:
        """`tree` itself, or an end whose rate is too little known for `tree` to be compared with it."""
        runs = dict.fromkeys((self.judge.old, self.judge.today), 0.0)
        for node, own in self.trees.items():
            if own and own != tree and self.open[node]:
                runs[self.judge.today if self.graph.contains(node, culprit) else self.judge.old] += self.counts(
                    node
                ).sum()
        passes, failures = self.judge.counts(tree).sum(axis=0)
        end = min(runs, key=lambda end: runs[end]) if passes and failures else self.judge.today
        is_behind = passes + failures > max(8, runs[end]) and not self.is_exhausted(end)
        return end if is_behind else tree

    def rivals(self, top: int) -> Mask:
        """The candidates that no usable state separates from `top`."""
        rivals = self.prior > 0
        for node in list(self.trees):
            if self.open[node] and self.counts(node).any():
                rivals &= self.graph.ancestors(node) == self.graph.contains(node, top)
        rivals[top] = False
        return rivals

    def mask(self, nodes: Collection[int]) -> Mask:
        mask = np.zeros(self.graph.size, dtype=bool)
        mask[list(nodes)] = True
        return mask

    def _changes_in(self, node: int) -> Floats:
        return self.graph.ancestors(node).astype(float)

    def _matters(self, tree: str, batch: dict[int, str]) -> bool:
        """A first look is not needed once the others of its batch have put the culprit clear of it."""
        if len(batch) < 2 or self.judge.has_seen(tree):
            return True
        chances = self.posterior().chances
        shares = [chances[self.graph.ancestors(node)].sum() for node, own in batch.items() if own == tree]
        top = int(chances.argmax())
        at_the_edge = any(batch.get(node) == tree for node in (top, *self.graph.parents[top]))
        return at_the_edge or any(0.002 < share / max(chances.sum(), 1e-300) < 0.998 for share in shares)
