"""Two faults, of which the later one hides the earlier.

Say that the check is `lint && test`, edit 8 breaks a test and edit 25 the lint. Today shows only the lint's failure, so
the states from 8 to 24 fail in another way and look half-finished. But undoing edit 25 brings their failure back.
"""

from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.space import Part, nodes_of, whole_changes
from culprit_mcp.search.strategy.hidden import group_that_masks
from culprit_mcp.search.strategy.proof.minimise import find_the_one
from culprit_mcp.search.strategy.proof.others import culprit_behind
from culprit_mcp.search.strategy.proof.undoing import Undoing


def masking_pair(undoing: Undoing) -> Procedure[list[int]]:
    """The change that brought the earlier failure and the one that hid it, if today passes without both.

    Otherwise the later change really mended that failure, and the result is empty.
    """
    view, judge = undoing.view, undoing.view.judge
    group = group_that_masks(view)
    if group is None:
        return []
    uncovered = view.undos[group].tree
    assert uncovered

    def uncovers(parts: list[Part]) -> Procedure[bool]:
        tree = undoing.tree_without(parts)
        if tree is None:
            return False
        if not judge.has_seen(tree):
            yield from judge.sample(tree)
        return judge.fail_alike(tree, uncovered)

    later = yield from find_the_one(whole_changes(group), uncovers, undoing.showed_the_failure, size=len(group))
    if later is None:
        return []
    earlier = yield from culprit_behind(view, [later])
    if earlier is None:
        return []
    both = [Part(earlier), later]
    return nodes_of(both) if (yield from undoing.passes_without(both)) else []
