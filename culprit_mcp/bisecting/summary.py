"""Puts a search's findings into the user's terms."""

from typing import Any

from culprit_mcp.bisecting import messages
from culprit_mcp.bisecting.answer import runs_to_answer
from culprit_mcp.checks.check import Check
from culprit_mcp.checks.metrics import intended_gain, means
from culprit_mcp.checks.summary import CheckSummary
from culprit_mcp.histories.history import tree_after, tree_before
from culprit_mcp.ledger.records import STEP
from culprit_mcp.results import MAX_LISTED, ChangeWithDiff, Gain, SearchResult, State, diff_text, hunk_text
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.running.stops import Mismatch, NeedsAnswer, Outage
from culprit_mcp.search.space import Part

_MAX_CONFIDENCE = 0.9999  # The model is never so right that more digits would mean anything.
_MAX_STATES = 600  # Of the timeline.
_NEGLIGIBLE_CHANCE = 0.001
_MAX_TRACE = 500
_MAX_LATER_EDITS = 10


def summarise(check: Check[Any], attempt: Attempt[Any], seconds: float) -> SearchResult:
    found, states, driver, stop = attempt.findings, attempt.states, attempt.driver, attempt.stop
    own_part = check.summary(attempt)
    result = SearchResult(
        status=found.status,
        search=check.plan.id,
        check=check.description,
        kind=check.request.kind,
        aim=check.request.aim,
        steps=len(attempt.logbook.steps.keys() - {0, states.today_node}),
        runs=driver.runs,
        reused=sum(not run.own for run in driver.used),
        cost_usd=round(driver.cost, 6),
        seconds=round(seconds, 2),
        timeline=_timeline(attempt, own_part),
        trace=check.records.read(STEP)[-_MAX_TRACE:],
    )
    own_part.add_evidence(result)
    _add_stop(result, attempt)
    if attempt.logbook.clues:
        result.set_aside = attempt.logbook.clues.set_aside
    if attempt.logbook.posterior:
        result.failure_rate = round(attempt.logbook.posterior.failure_rate_today, 3)
    if found.exposed_by is not None:
        result.exposed_by = states.describe(found.exposed_by)
    if found.culprit is not None:
        _add_culprit(result, attempt, found.culprit, own_part)
        result.runs_to_answer = runs_to_answer(check, states.history.nodes[found.culprit].commit) or driver.runs
        result.gain = _gain(check, attempt, result) if result.aim == "failure" else None
    elif result.status in ("ambiguous", "inconclusive") or isinstance(stop, Outage):
        _add_suspects(result, attempt, check.request.confidence)
    is_undecided = result.status == "inconclusive" and own_part.shows_a_regression(result)
    result.has_regressed = result.aim != "fix" and (result.status in ("found", "ambiguous") or is_undecided)
    result.message = messages.headline(result, attempt, check.plan, own_part)
    result.notes = [
        *messages.notes_on_the_course(check),
        *messages.notes_on_the_answer(result, attempt),
        *own_part.notes(result),
        *messages.notes_on_limits(result, attempt, check),
    ]
    own_part.explain(result)
    return result


def _add_stop(result: SearchResult, attempt: Attempt[Any]) -> None:
    stop = attempt.stop
    result.resumable = stop is not None
    if isinstance(stop, NeedsAnswer):
        result.question = stop.question
    if isinstance(stop, Outage | Mismatch) and attempt.findings.culprit is None:
        result.status = "error"
    if isinstance(stop, Mismatch):
        result.output = stop.run.output
        result.resumable = not stop.run.mistake


def _add_culprit(result: SearchResult, attempt: Attempt[Any], node: int, own_part: CheckSummary[Any]) -> None:
    found, states, space = attempt.findings, attempt.states, attempt.states.space
    change = states.history.nodes[node]
    diff = states.objects.diff(tree_before(states.objects, change), tree_after(change)) if change.before else b""
    hunks = []
    for part in found.hunks:
        hunk = space.diffs.hunk(part)
        hunks.append(hunk_text(hunk.file.path, hunk.text, part.hunk or 0))
    result.culprit = ChangeWithDiff(**states.describe(node).model_dump(), diff=diff_text(diff), hunks=hunks)
    result.confidence = min(found.confidence, _MAX_CONFIDENCE)
    result.others = [own_part.describe_other(other) for other in found.others]
    result.later_edits = [states.describe(later) for later in space.rewriters(node)[:_MAX_LATER_EDITS]]
    result.culprit_is_a_test = bool(found.hunks) and all(map(space.is_in_a_test, found.hunks))
    result.proven = bool(found.cure)
    result.proof = own_part.proof(result) or messages.proof(result, attempt)
    # What git only brought back in the same edit is no part of the culprit, and nor is all uncommitted work.
    is_only_a_part = bool(change.after) or result.culprit.uncommitted
    result.only_hunks_undo = is_only_a_part or found.undo == "passes_without_hunks" or own_part.rest_may_be_needed()
    result.revert_conflicts = found.undo == "conflicts"
    if found.cure and result.aim == "failure":  # Only then must the others be undone with it.
        conflicts = space.trees.undone(space.trees.today, [Part(node), *found.other_parts]) is None
        if result.only_hunks_undo or conflicts:
            result.revert_conflicts = space.trees.undone(space.trees.today, [*found.hunks, *found.other_parts]) is None
            result.only_hunks_undo |= not result.revert_conflicts


def _gain(check: Check[Any], attempt: Attempt[Any], result: SearchResult) -> Gain | None:
    assert result.culprit
    before = means(attempt.driver.evidence, attempt.states.old, check.tasks)
    after = means(attempt.driver.evidence, attempt.states.today, check.tasks)
    return intended_gain(result.culprit.purpose, before, after, check.request)


def _add_suspects(result: SearchResult, attempt: Attempt[Any], confidence: float) -> None:
    states, posterior = attempt.states, attempt.logbook.posterior
    if not posterior:
        nodes = attempt.findings.suspects or attempt.logbook.suspects
        nodes = nodes or [node for node, change in enumerate(states.history.nodes) if change.before]
        result.suspects = [states.describe(node) for node in nodes[-MAX_LISTED:]]
        return
    suspects = attempt.findings.suspects or posterior.likeliest(confidence)
    likeliest = sorted(suspects, key=lambda node: -posterior.chances[node])[:MAX_LISTED]
    for node in sorted(likeliest):
        suspect = states.describe(node)
        result.suspects.append(suspect)
        if result.status != "error":  # The runs before an outage may have felt it already.
            suspect.probability = round(float(posterior.chances[node]), 4)
            result.confidence = max(result.confidence, min(suspect.probability, _MAX_CONFIDENCE))


def _timeline(attempt: Attempt[Any], own_part: CheckSummary[Any]) -> list[State]:
    """Every state, or of a long history those that matter and an even sample of the rest."""
    states, history, view = attempt.states, attempt.states.history, attempt.findings.view
    trees: dict[int, str | None] = {0: states.old, states.today_node: states.today}
    if view:
        trees |= view.trees
    stride = len(history.nodes) // _MAX_STATES + 1
    timeline = []
    for node, chance in enumerate(_chances(attempt)):
        tree = trees.get(node)
        was_run = tree is not None and attempt.last_judge.has_seen(tree)
        if node % stride and chance < _NEGLIGIBLE_CHANCE and not was_run:
            continue
        state = State(name=history.label(node), commit=history.nodes[node].commit, probability=round(chance, 4))
        if edit := history.snapshot(node):
            state.edit = edit.number
            state.turn = edit.turn
        if tree and was_run:
            own_part.add_runs(state, tree)
        timeline.append(state)
    return timeline


def _chances(attempt: Attempt[Any]) -> list[float]:
    """For each node, that it is the culprit."""
    found, posterior = attempt.findings, attempt.logbook.posterior
    chances = [0.0] * len(attempt.states.history.nodes)
    if found.culprit is not None and (not posterior or found.culprit != posterior.chances.argmax()):
        chances[found.culprit] = found.confidence  # Undoing showed more than the states did, or a number was measured.
        return chances
    return [float(chance) for chance in posterior.chances] if posterior else chances
