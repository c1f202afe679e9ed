"""What a kind of clue is given, and what it gives back."""

from dataclasses import dataclass
from functools import cached_property
from posixpath import splitext
from typing import Protocol

import numpy as np

from culprit_mcp.histories.blame import Blame, Blamer
from culprit_mcp.histories.diffs import Diffs
from culprit_mcp.histories.executed import Ran, unpacked
from culprit_mcp.histories.overlaps import Overlaps
from culprit_mcp.histories.priors.line_weights import LineWeights
from culprit_mcp.histories.priors.topic import Topic
from culprit_mcp.histories.shape import Shape
from culprit_mcp.search.evidence import Run
from culprit_mcp.search.graph import Floats, Graph, Mask
from culprit_mcp.trees.objects import Entry, FileChange, Objects


@dataclass
class ClueFacts:
    """Everything that a clue may go by. What several clues need is worked out here, once."""

    failures: list[Run]  # Today's runs that show the failure.
    objects: Objects
    graph: Graph
    shape: Shape
    diffs: Diffs
    overlaps: Overlaps
    blamer: Blamer
    today: str  # The last state.

    @cached_property
    def changes(self) -> list[list[FileChange]]:
        """For each node, its changed files, without those that are the same in every tree that is run."""
        return [[file for file in files if self.shape.lets_vary(file.path)] for files in self.diffs.files]

    @cached_property
    def paths_read(self) -> set[str] | None:
        """What the failing runs read. None when access times told nothing, as on a noatime mount."""
        known = [run.read for run in self.failures if run.read is not None]
        if not known:
            return None
        return {path for paths in known for path in paths}

    @cached_property
    def changes_read(self) -> list[list[FileChange]]:
        """For each node, those of its changed files that the failing runs read, or all if that is not known."""
        if self.paths_read is None:
            return self.changes
        return [[file for file in files if file.path in self.paths_read] for files in self.changes]

    @cached_property
    def files_today(self) -> dict[str, Entry]:
        """Those of the changed files that exist today."""
        return self.objects.entries(self.today, self.diffs.changed_paths)

    @cached_property
    def executed(self) -> dict[str, dict[int, Ran]]:
        """How each line of the changed files ran, by its number from 1. Empty if no failing run was traced."""
        traced = self._traced_failure
        if not traced:
            return {}
        return {path: unpacked(ways) for path, ways in traced.executed.items() if self.shape.lets_vary(path)}

    @cached_property
    def traced_suffixes(self) -> set[str]:
        """Those of the files that were seen to run, apart from tests."""
        return {splitext(path)[1] for path in self.executed if not self.diffs.is_test(path)}

    @cached_property
    def blame(self) -> Blame:
        """Of the files in `executed`."""
        return self.blamer.blame(self.today, self.executed)

    @cached_property
    def line_weights(self) -> LineWeights:
        assert self._traced_failure
        return LineWeights(self.blame.texts, self.executed, self._traced_failure.output)

    @cached_property
    def topic(self) -> Topic:
        assert self._traced_failure
        return Topic(self._traced_failure, self.line_weights.statements_that_ran())

    @property
    def _traced_failure(self) -> Run | None:
        return next((run for run in self.failures if run.executed), None)


class Weighing:
    """What one clue says of each node. A new one says nothing, and the clue fills it in."""

    def __init__(self, facts: ClueFacts) -> None:
        # Above 1 for a likelier culprit and below 1 for a less likely one. Never 0, since a clue may be wrong.
        self.factors: Floats = np.ones(facts.graph.size)
        # The changes after which the check should do just as it did before. Their states are tried last.
        self.inert: Mask = np.zeros(facts.graph.size, dtype=bool)


class Clue(Protocol):
    """A kind of clue: a module with this function."""

    def weigh(self, facts: ClueFacts) -> Weighing: ...
