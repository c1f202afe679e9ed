"""Finds the change at which today's failure began. The stopping rule is stated in this package's docstring."""

from collections.abc import Callable
from dataclasses import dataclass, field

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.graph import Floats
from culprit_mcp.search.model.posterior import Posterior
from culprit_mcp.search.strategy.belief import posterior_of, posterior_without_clues
from culprit_mcp.search.strategy.choose import best_states_sparing_repeats, best_undo
from culprit_mcp.search.strategy.hidden import chances_usable, has_unusable_edge, no_state_can_tell
from culprit_mcp.search.strategy.looking import look_at
from culprit_mcp.search.strategy.settling import next_to_settle, undo_verdict
from culprit_mcp.search.view import View


@dataclass(frozen=True)
class NextRuns:
    """What to run in one round."""

    nodes: list[int] = field(default_factory=list)
    trees: list[str] = field(default_factory=list)  # Undone trees, or an end to compare one with.

    @property
    def is_empty(self) -> bool:
        return not self.nodes and not self.trees


def locate(view: View, until: Callable[[Posterior], bool] = lambda posterior: False) -> Procedure[Posterior]:
    """Run trees until one node, or "no culprit", reaches the confidence, or nothing can tell more.

    It returns early once `until` holds.
    """
    fruitless_rounds = 0
    while True:
        yield from view.judge.confirm_target()
        posterior = posterior_of(view)
        view.logbook.posterior = posterior
        if posterior.no_culprit >= view.judge.policy.confidence or fruitless_rounds > tuning.MAX_FRUITLESS_ROUNDS:
            return posterior
        if until(posterior):
            return posterior

        posterior, runs = _plan_round(view, posterior)
        if runs.is_empty:
            return posterior
        gave_a_result = yield from _run_round(view, runs)
        if gave_a_result:
            fruitless_rounds = 0
        else:
            fruitless_rounds += 1


def run_one_round(view: View) -> Procedure[list[str]]:
    """As `locate` would. Returns the trees that it ran."""
    posterior, runs = _plan_round(view, posterior_of(view))
    view.logbook.posterior = posterior
    if not runs.is_empty:
        yield from _run_round(view, runs)
    return [*filter(None, map(view.tree, runs.nodes)), *runs.trees]


def _plan_round(view: View, posterior: Posterior) -> tuple[Posterior, NextRuns]:
    """The posterior to go by, and the next runs. There are none when locating is done."""
    if posterior.leader_chance < _chance_needed(view):
        return posterior, _most_telling_runs(view, posterior)
    checks = _last_checks(view, posterior.leader)
    if checks.is_empty:
        without_clues = posterior_without_clues(view)
        if without_clues.chances[posterior.leader] < tuning.CHANCE_WITHOUT_CLUES:
            return without_clues, _most_telling_runs(view, without_clues)
    return posterior, checks


def _chance_needed(view: View) -> float:
    confidence = view.judge.policy.confidence
    if view.judge.sees_through and view.has_flaked():
        return 1 - (1 - confidence) / tuning.FLAKY_CAUTION
    return confidence


def _run_round(view: View, runs: NextRuns) -> Procedure[bool]:
    """Returns whether any of its trees has a usable run."""
    if runs.nodes or view.judge.width > 1:
        yield from look_at(view, runs.nodes, runs.trees)
    else:
        yield from view.judge.sample(runs.trees[0])
    return any(map(view.has_result, runs.nodes)) or any(map(view.judge.has_result, runs.trees))


def _most_telling_runs(view: View, posterior: Posterior) -> NextRuns:
    width = view.judge.width
    edge = _unseen_edge(view, posterior.leader)
    if early_proof := _early_proof(view, posterior):
        return NextRuns(edge[: width - 1], [early_proof])
    if edge and view.undos and posterior.leader_chance > tuning.LEADER_FOR_EDGE:
        return NextRuns(edge[:width])

    usable = chances_usable(view)
    nodes, worth = best_states_sparing_repeats(view, posterior, usable)
    if _seems_hidden(view, posterior, nodes, usable):
        if not view.judge.sees_through:
            return NextRuns() if no_state_can_tell(view, posterior, usable) else NextRuns(nodes)
        undone, undo_worth = best_undo(view, posterior)
        if undone and undo_worth > worth:
            return NextRuns(nodes[:-1], [undone])
        if no_state_can_tell(view, posterior, usable):
            if undone and undo_worth > tuning.TELLING_UNDO:
                return NextRuns(trees=[undone])
            return NextRuns()

    if posterior.leader_chance > tuning.LEADER_FOR_PROOF:
        return _with_proof_for_repeats(view, posterior.leader, nodes)
    return NextRuns(nodes)


def _early_proof(view: View, posterior: Posterior) -> str | None:
    """Today's tree without a change that the clues single out. If that passes, only its edge is left to run."""
    leader = posterior.leader
    others = posterior.chances.sum() - posterior.leader_chance
    runner_up = posterior.runner_up_chance
    if posterior.leader_chance < max(tuning.ODDS_FOR_AN_EARLY_PROOF * others, tuning.LEAD_OF_A_CLUE * runner_up):
        return None
    if not view.judge.sees_through or (leader,) in view.undos or view.has_flaked():
        return None
    tree, _ = undo_verdict(view, leader)
    if tree is None or view.judge.has_seen(tree):
        return None
    return tree


def _seems_hidden(view: View, posterior: Posterior, best_nodes: list[int], usable: Floats) -> bool:
    """Whether half-finished states stand in the way of the best run, or of the leader."""
    if not best_nodes or usable[best_nodes[0]] < tuning.BROKEN_BELOW:
        return True
    return posterior.leader_chance > tuning.LEADER_FOR_UNDO and has_unusable_edge(view, posterior.leader)


def _with_proof_for_repeats(view: View, leader: int, nodes: list[int]) -> NextRuns:
    """Undo the leader in place of repeating a state before it. That tells as much, and is the proof besides."""
    proof = _unsettled_proof(view, leader)
    if proof is None:
        return NextRuns(nodes)
    repeats = [node for node in nodes if view.was_visited(node) and not view.graph.contains(node, leader)]
    if not view.judge.has_seen(proof):  # It may prove unusable, so it gets one run at first.
        repeats = repeats[:1]
    kept = list(nodes)
    for node in repeats:
        kept.remove(node)
    return NextRuns(kept, [proof] * len(repeats))


def _last_checks(view: View, leader: int) -> NextRuns:
    """The proof, and the states on both sides of the leader, so that no prior decides the answer."""
    proof = _unsettled_proof(view, leader)
    nodes = _unseen_edge(view, leader)
    nodes += [parent for parent in view.parents_in_range(leader) if _should_pass_but_has_not(view, parent)]
    if leader == view.graph.today and _has_only_failed_when_traced(view):
        nodes.append(leader)
    width = view.judge.width
    if proof is None:
        return NextRuns(nodes[:width])
    tree = next_to_settle(view, proof, leader)
    repeats = 1
    if view.judge.has_seen(tree):  # Then it gets every idle worker.
        repeats = max(1, width - len(nodes))
    return NextRuns(nodes[: width - 1], [tree] * repeats)


def _has_only_failed_when_traced(view: View) -> bool:
    """Then the tracer may be the cause, and no other state has shown that it is not."""
    judge = view.judge
    return not judge.policy.failures_seen and all(run.traced for run in judge.failures())


def _should_pass_but_has_not(view: View, parent: int) -> bool:
    """Whether a state just before the leader has only failed, and another run could change that."""
    tree = view.trees.get(parent)
    if tree is None or view.judge.policy.deterministic:
        return False
    return view.has_failed(parent) and not view.has_passed(parent) and not view.judge.is_exhausted(tree)


def _unsettled_proof(view: View, leader: int) -> str | None:
    """Today's tree without the leader, if more runs of it are needed and could help."""
    tree, verdict = undo_verdict(view, leader)
    if tree is None or verdict is not None or view.judge.is_exhausted(tree):
        return None
    return tree


def _unseen_edge(view: View, leader: int) -> list[int]:
    return [node for node in (*view.graph.parents[leader], leader) if view.in_range[node] and not view.has_seen(node)]
