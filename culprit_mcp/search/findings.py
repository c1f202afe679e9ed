"""What a search has established."""

from dataclasses import dataclass, field
from typing import Literal

from culprit_mcp.search.judges.judge import Ending
from culprit_mcp.search.model.posterior import Posterior
from culprit_mcp.search.space import Part, nodes_of
from culprit_mcp.search.view import View

# What became of today's tree when the culprit was undone there.
Undo = Literal["passes", "passes_with_others", "passes_without_hunks", "still_fails", "conflicts", "not_tried"]


@dataclass
class Findings:
    """The answer so far. It is filled in as the search goes, so a search that is stopped still has one."""

    status: Literal["found", "ambiguous", "inconclusive"] | Ending = "inconclusive"
    view: View | None = None
    posterior: Posterior | None = None
    culprit: int | None = None
    is_in_doubt: bool = False  # Later changes rewrote the culprit's words, and may yet take the blame.
    confidence: float = 0
    undo: Undo = "not_tried"
    hunks: list[Part] = field(default_factory=list)  # Those of the culprit that are responsible.
    hunks_are_minimal: bool = False  # None of them can be spared.
    other_parts: list[Part] = field(default_factory=list)  # Of further changes, which must be undone too.
    cured_with: list[int] = field(default_factory=list)  # Later changes to its lines. Today passes without them all.
    suspects: list[int] = field(default_factory=list)  # With no culprit: the changes that are still in question.
    cured_together: list[int] = field(default_factory=list)  # With no culprit: undoing all of these was seen to help.
    exposed_by: int | None = None  # The change that added the test which shows an older bug.
    test_never_passed: bool = False  # The culprit only adds a test, which fails on every earlier state too.
    cure: str | None = None  # Today's tree without the responsible parts.

    @property
    def others(self) -> list[int]:
        """The further culprits."""
        return nodes_of(self.other_parts)
