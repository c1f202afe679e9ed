"""The progress of a search."""

from collections.abc import Collection
from dataclasses import dataclass, field

from culprit_mcp.search.model.posterior import Posterior
from culprit_mcp.search.space import Clues, Part


@dataclass
class Logbook:
    """What a search has done, kept current so that it can be shown while running and after a stop."""

    steps: dict[int, str] = field(default_factory=dict)  # The nodes looked at, with their trees.
    # How each tree was made: from which node, with which parts undone.
    names: dict[str, tuple[int, tuple[Part, ...]]] = field(default_factory=dict)
    posterior: Posterior | None = None
    suspects: list[int] = field(default_factory=list)  # The changes in question, in a search with no posterior.
    clues: Clues | None = None  # Of the last failure that was searched for, which may be a further culprit's.
    stored: Collection[str] = ()  # The trees that earlier searches ran.
