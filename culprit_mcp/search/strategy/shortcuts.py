"""Ways past half-finished states that are cheaper than running each of them. A stage takes each at most once."""

from collections.abc import Callable
from typing import NamedTuple

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.graph import nodes_in
from culprit_mcp.search.model.posterior import Posterior
from culprit_mcp.search.space import Part
from culprit_mcp.search.strategy.hidden import are_few_and_hidden, group_that_masks, hidden_favourites, suspects_of
from culprit_mcp.search.strategy.proof.masked import masking_pair
from culprit_mcp.search.strategy.proof.pieces import pieces_at_fault
from culprit_mcp.search.strategy.proof.undoing import Undoing
from culprit_mcp.search.view import View


class Shortcut(NamedTuple):
    """When to interrupt locating, and what to try then."""

    is_due: Callable[[View, Posterior], bool]
    # Returns the pieces at fault, or else may leave in the findings some suspects whose undoing together helps.
    take: Callable[[Undoing, Findings, Posterior], Procedure[list[Part]]]


def _seems_masked(view: View, posterior: Posterior) -> bool:
    """Looking into that takes several runs, so a likely suspect is undone first."""
    likely = nodes_in(posterior.chances >= tuning.SUSPECT_BEFORE_A_MASK)
    return all((node,) in view.undos for node in likely) and group_that_masks(view) is not None


def _unmask(undoing: Undoing, found: Findings, posterior: Posterior) -> Procedure[list[Part]]:
    found.suspects = yield from masking_pair(undoing)
    return []


def _try_the_few(undoing: Undoing, found: Findings, posterior: Posterior) -> Procedure[list[Part]]:
    return (yield from pieces_at_fault(undoing, found, suspects_of(posterior)))


def _has_favourites(view: View, posterior: Posterior) -> bool:
    return bool(hidden_favourites(view, posterior))


def _try_the_favourites(undoing: Undoing, found: Findings, posterior: Posterior) -> Procedure[list[Part]]:
    return (yield from pieces_at_fault(undoing, found, hidden_favourites(undoing.view, posterior)))


SHORTCUTS = (
    Shortcut(_seems_masked, _unmask),
    Shortcut(are_few_and_hidden, _try_the_few),
    Shortcut(_has_favourites, _try_the_favourites),
)
