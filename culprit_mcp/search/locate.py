"""Finds the change at which today's failure began."""

from culprit_mcp.search.choose import best_states, best_undo, chances_usable
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.graph import Floats
from culprit_mcp.search.posterior import CURE_RATE, Posterior
from culprit_mcp.search.view import View

# How often undoing an innocent change helps too, as when it made use of the one that is at fault.
FALSE_CURE = 0.003
_MAX_FRUITLESS_LOOKS = 40
# A clue never decides: the runs alone must make the answer likelier than all others together.
_WITHOUT_CLUES = 0.5
_FEW_SUSPECTS = 8  # Up to so many, a run for each costs little more than halving them.
_LIKELY_BROKEN = 0.3  # The chance of a usable run is below this right beside a half-finished state.
_TELLING_UNDO = 0.01  # Nats. Below this, an undo only polishes the rates.


def locate(view: View, *, until_hidden: bool = False) -> Procedure[Posterior]:
    """Run states until one node, or "no culprit", reaches the confidence, or nothing can tell more.

    Every observation stays in the posterior, so no step is final. Each round takes the runs with the most
    expected information. Where states cannot be tested, suspects are undone on today's tree instead.
    Undoing the leading suspect also stands in for repeating a passing state: it tells as much, and is the
    proof besides. A steady check costs about log2(n) + 6 runs; a flaky one costs what its rates demand.

    With `until_hidden`, it returns as soon as a few suspects are left within a half-finished stretch.
    """
    confidence, fruitless = view.judge.policy.confidence, 0
    while True:
        yield from view.judge.confirm_target()
        posterior = view.logbook.posterior = view.posterior()
        if posterior.no_culprit >= confidence or fruitless > _MAX_FRUITLESS_LOOKS:
            return posterior
        if until_hidden and are_few_and_hidden(view, posterior):
            return posterior
        top = int(posterior.chances.argmax())
        # The prior is thin at low failure rates, where it is therefore too sure of itself.
        needed = 1 - (1 - confidence) / 2.5 if posterior.failure_rate_today < 0.55 else confidence
        if posterior.chances[top] >= needed:
            nodes, undos = _last_checks(view, top)
            if not nodes and not undos and (unaided := view.unaided_posterior()).chances[top] < _WITHOUT_CLUES:
                posterior = unaided
                nodes, undos = _next_runs(view, posterior, int(posterior.chances.argmax()))
        else:
            nodes, undos = _next_runs(view, posterior, top)
        if not nodes and not undos:
            return posterior
        if nodes or view.judge.width > 1:
            yield from view.look(nodes, undos)
        else:
            yield from view.judge.sample(undos[0])
        trees = [*(tree for node in nodes if (tree := view.tree(node))), *undos]
        fruitless = 0 if any(view.judge.counts(tree).any() for tree in trees) else fruitless + 1


def are_few_and_hidden(view: View, posterior: Posterior) -> bool:
    """Whether every state that would tell the suspects apart is likely to be half-finished."""
    suspects = posterior.likeliest(0.95)
    if posterior.no_culprit > 0.05 or not 1 < len(suspects) <= _FEW_SUSPECTS:
        return False
    inside = view.graph.sum_over_ancestors(view.mask(suspects).astype(float))
    splits = (inside > 0) & (inside < len(suspects))
    # One odd run may be a flake, and so may several where some state has come out both ways.
    if sum(view.has_seen(node) for node in list(view.trees) if splits[node]) < 2:
        return False
    chances = [view.judge.chance_usable(tree) for node, tree in view.trees.items() if tree and view.counts(node).any()]
    return min(chances, default=1) == 1 and bool((chances_usable(view)[splits] < _LIKELY_BROKEN).all())


def proof_of(view: View, node: int) -> tuple[str | None, bool | None]:
    """Today's tree without `node`, and whether the failure is gone there, as far as is known."""
    tree = view.undo((node,), FALSE_CURE) if view.judge.undoes else None
    return tree, view.verdict(tree, CURE_RATE, node, view.judge.policy.confidence) if tree else None


def _open_proof(view: View, node: int) -> str | None:
    tree, cured = proof_of(view, node)
    return tree if tree and cured is None and not view.is_exhausted(tree) else None


def _next_runs(view: View, posterior: Posterior, top: int) -> tuple[list[int], list[str]]:
    edge = _unseen_edge(view, top)
    if edge and posterior.chances[top] > 0.6 and view.undos:
        return edge[: view.judge.width], []  # They are needed in the end, and tell about the rates meanwhile.
    usable = chances_usable(view)
    nodes, worth = best_states(view, posterior, usable, view.judge.width)
    hidden = not nodes or usable[nodes[0]] < 0.5 or (posterior.chances[top] > 0.2 and _is_hidden(view, top))
    if hidden and not view.judge.sees_through:
        return ([] if _only_hidden_rivals(view, posterior, usable) else nodes), []
    if hidden:
        undo, undo_worth = best_undo(view, posterior)
        if undo and undo_worth > worth:
            return nodes[:-1], [undo]
        if _only_hidden_rivals(view, posterior, usable):
            return [], [undo] if undo and undo_worth > _TELLING_UNDO else []
    if posterior.chances[top] > 0.5 and (proof := _open_proof(view, top)):
        repeats = [
            node for node in nodes if node in view.trees and view.has_seen(node) and not view.graph.contains(node, top)
        ]
        replaced = repeats[: 1 if not view.judge.has_seen(proof) else len(repeats)]
        for node in replaced:
            nodes.remove(node)
        return nodes, [proof] * len(replaced)
    return nodes, []


def _last_checks(view: View, top: int) -> tuple[list[int], list[str]]:
    """The proof, and the states on both sides, so that no prior decides the answer."""
    proof = _open_proof(view, top)
    edge = _unseen_edge(view, top)
    for parent in view.graph.parents[top]:
        tree = view.trees.get(parent) if view.open[parent] else None
        if tree and view.counts(parent)[:, 1].any() and not view.counts(parent)[:, 0].any():
            edge += [] if view.is_exhausted(tree) or view.judge.policy.deterministic else [parent]
    width = view.judge.width
    if proof:
        proof = view.to_settle(proof, top)
        return edge[: width - 1], [proof] * (max(1, width - len(edge)) if view.judge.has_seen(proof) else 1)
    return edge[:width], []


def _unseen_edge(view: View, top: int) -> list[int]:
    return [node for node in (*view.graph.parents[top], top) if view.open[node] and not view.has_seen(node)]


def _is_hidden(view: View, top: int) -> bool:
    """Whether a state next to the leading suspect has been run to no purpose."""
    edge = [node for node in (top, *view.graph.parents[top]) if node in view.trees]
    return any(view.has_seen(node) and not view.counts(node).any() for node in edge)


def _only_hidden_rivals(view: View, posterior: Posterior, usable: Floats) -> bool:
    """Whether no state that can still be run would split the suspects. More runs would then only polish rates."""
    suspects = view.mask(posterior.likeliest(view.judge.policy.confidence))
    inside = view.graph.sum_over_ancestors(suspects.astype(float))
    splits = (inside > 0) & (inside < suspects.sum())
    if posterior.no_culprit > 1 - view.judge.policy.confidence:
        splits |= inside < suspects.sum()
    elif suspects.sum() == 1:
        return False
    return not (splits & (usable > 0)).any()
