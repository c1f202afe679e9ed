"""Suspects that half-finished states hide, and of which no single one can be undone with success."""

from dataclasses import dataclass, field
from itertools import combinations

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.space import Part, nodes_of, parts_except, parts_of, whole_changes
from culprit_mcp.search.strategy.proof.blame import blame_a_hidden_suspect
from culprit_mcp.search.strategy.proof.minimise import Minimised, minimise
from culprit_mcp.search.strategy.proof.others import find_others
from culprit_mcp.search.strategy.proof.undoing import Undoing


@dataclass
class JointCure:
    """Whole changes whose undoing together helps at `place`, as long as the `later` culprits are undone too."""

    undoing: Undoing
    changes: list[Part]
    place: int | None
    later: list[Part] = field(default_factory=list)

    def is_enough(self, parts: list[Part]) -> Procedure[bool]:
        """Whether `parts` can stand in for all of the changes."""
        return (yield from self.undoing.passes_without(parts + self.later, self.place))

    def showed_the_failure(self, parts: list[Part]) -> bool:
        return self.undoing.showed_the_failure(parts + self.later, self.place)

    def tree_without(self, parts: list[Part]) -> str | None:
        return self.undoing.tree_without(parts + self.later, self.place)

    def shrink(self, parts: list[Part]) -> Procedure[Minimised[Part]]:
        return (yield from minimise(parts, self.is_enough, tuning.MAX_HUNK_QUESTIONS))


def undo_together(undoing: Undoing, found: Findings, first_failing: int | None) -> Procedure[None]:
    """Undo all the suspects, and see which are needed. If that names a culprit, `found` gets it."""
    if (yield from _blame_separate_faults(undoing, found, first_failing)):
        return
    cure = yield from _find_joint_cure(undoing, found.suspects, first_failing)
    if cure is None:
        return

    changes = yield from _rule_out_whole_changes(cure)
    hunks = yield from cure.shrink(_hunks_of(undoing, changes.items))
    needed = hunks.items
    if hunks.is_minimal:
        needed = yield from _without_a_pair(cure, needed)
    found.suspects = _not_cleared_by(cure, needed)
    if not changes.is_minimal and not hunks.is_minimal:  # Some of these suspects may not be needed at all.
        return

    culprit = yield from _one_at_fault(cure, needed)
    tree = cure.tree_without(needed)
    if culprit is None or tree is None:
        found.cured_together = nodes_of(needed + cure.later)
        return
    blame_a_hidden_suspect(undoing.view, found, culprit, needed + cure.later, cure.place)
    found.hunks_are_minimal = hunks.is_minimal


def _blame_separate_faults(undoing: Undoing, found: Findings, first_failing: int | None) -> Procedure[bool]:
    """Several suspects may each hold a fault, so undo at once every piece that broke nothing when it was undone.

    That leaves in place the work that one change began and another finished. Returns whether it named a culprit.
    """
    pieces = [piece for piece in undoing.dispensable if piece.node in found.suspects]
    place = _place_for(undoing, pieces, first_failing)
    if len(nodes_of(pieces)) < 2 or not (yield from undoing.passes_without(pieces, place)):
        return False
    needed = yield from undoing.smallest(pieces, place)
    found.hunks_are_minimal = needed.is_minimal
    if needed.is_minimal:
        blame_a_hidden_suspect(undoing.view, found, nodes_of(needed.items)[0], needed.items, place)
    return needed.is_minimal


def _find_joint_cure(undoing: Undoing, suspects: list[int], first_failing: int | None) -> Procedure[JointCure | None]:
    changes = whole_changes(suspects)
    place = _place_for(undoing, changes, first_failing)
    helps = yield from undoing.passes_without(changes, place)
    if not helps and not undoing.showed_the_failure(changes, place):
        # That broke something else. A suspect may finish what a change between them began, so undo those too.
        weights = undoing.view.clues.weights
        changes = whole_changes(node for node in range(suspects[0], suspects[-1] + 1) if weights[node] > 0)
        place = _place_for(undoing, changes, first_failing)
    if (yield from undoing.passes_without(changes, place)):
        return JointCure(undoing, changes, place)

    # There may be another culprit after them.
    *earlier, last = nodes_of(changes)
    others = yield from find_others(undoing, last, along_with=earlier)
    if not others.parts:
        return None
    return JointCure(undoing, changes, place, later=others.parts)


def _place_for(undoing: Undoing, parts: list[Part], first_failing: int | None) -> int | None:
    """Today, unless the parts conflict there."""
    if undoing.tree_without(parts):
        return None
    return first_failing


def _not_cleared_by(cure: JointCure, needed: list[Part]) -> list[int]:
    """The needed changes, and those that went on to alter their lines.

    Undoing a move brings the old copy back into use, which cures a fault in the new one without undoing it.
    """
    nodes = nodes_of(needed)
    rewriters = {later for node in nodes for later in cure.undoing.view.space.rewriters(node)}
    return [node for node in nodes_of(cure.changes) if node in nodes or node in rewriters]


def _hunks_of(undoing: Undoing, changes: list[Part]) -> list[Part]:
    return [hunk for change in changes for hunk in undoing.view.space.hunks(change.node)]


def _rule_out_whole_changes(cure: JointCure) -> Procedure[Minimised[Part]]:
    """Only if they have too many hunks to shrink those at once."""
    if len(_hunks_of(cure.undoing, cure.changes)) <= tuning.MAX_HUNKS_TOGETHER:
        return Minimised(cure.changes, is_minimal=False)
    return (yield from cure.shrink(cure.changes))


def _without_a_pair(cure: JointCure, needed: list[Part]) -> Procedure[list[Part]]:
    """Two changes of which one finished what the other began can only be spared together."""
    nodes = nodes_of(needed)
    if not 2 < len(nodes) <= tuning.MAX_PAIRED:
        return needed
    for pair in combinations(nodes, 2):
        rest = parts_except(pair, needed)
        if (yield from cure.is_enough(rest)):
            smallest = yield from cure.shrink(rest)
            return smallest.items
    return needed


def _one_at_fault(cure: JointCure, needed: list[Part]) -> Procedure[int | None]:
    """Which of the needed changes to blame. None if any of them may hold the fault.

    It is the first, since the check has not passed from there on, unless a later one shows today's failure by itself
    and the earlier ones only had to go with it: because its lines conflict otherwise, or as the rest of a rename.
    """
    view = cure.undoing.view
    first, *rest = nodes_of(needed)
    repeated = view.space.repeated(needed)
    first_is_a_rename = repeated.issuperset(parts_of(first, needed))
    for node in rest:
        if first_is_a_rename or not cure.undoing.tree_without(parts_of(node, needed), cure.place):
            all_but_it = parts_except([node], needed)
            yield from cure.is_enough(all_but_it)
            if cure.showed_the_failure(all_but_it):
                return node
    if first_is_a_rename and not repeated.issuperset(needed):  # The fault is as likely in what came with the rename.
        return None
    if not rest:
        return first

    # The first must fail by a fault of its own, and not merely leave the code half-finished.
    all_but_the_first = parts_except([first], needed)
    yield from cure.is_enough(all_but_the_first)
    with_only_the_first = [cure.tree_without(all_but_the_first), view.tree(first)]
    if any(view.judge.fails_by_a_fault(tree) for tree in with_only_the_first if tree):
        return first
    if (yield from _is_a_separate_fault(cure, parts_of(first, needed), all_but_the_first)):
        return first
    return None


def _is_a_separate_fault(cure: JointCure, first: list[Part], rest: list[Part]) -> Procedure[bool]:
    """Whether `first` has a failure to itself, such as a linter's, and `rest` does not build on it."""
    judge = cure.undoing.view.judge
    alone = cure.tree_without(rest)
    if alone is None or not judge.may_hide_a_fault(alone):
        return False
    runs = judge.evidence.on(alone)
    # A compiler's errors are listed as tests, and are just how half-finished code fails.
    if any(run.is_silent or run.failed_tests for run in runs):
        return False
    yield from cure.is_enough(first)
    return cure.showed_the_failure(first)
