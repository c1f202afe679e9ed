"""The sentences of a search's result that are the same for every kind of check."""

from collections.abc import Iterator
from typing import Any

from culprit_mcp.aims import WORDS
from culprit_mcp.checks.check import Check
from culprit_mcp.checks.summary import CheckSummary
from culprit_mcp.histories.ranges import COMMITS_BACK
from culprit_mcp.histories.states import States
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.ledger.records import CROWDED, DISTRUSTED, STARTED_OVER
from culprit_mcp.results import Change, SearchResult
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.running.stops import Mismatch
from culprit_mcp.search.view import View
from culprit_mcp.text import counted, listed, percent
from culprit_mcp.workspace.gaps import latest_gap


def headline(result: SearchResult, attempt: Attempt[Any], plan: SearchPlan, own_part: CheckSummary[Any]) -> str:
    if (result.culprit or not attempt.stop) and (own := own_part.headline(result)):
        return own
    if result.culprit:
        return _found(result, result.culprit)
    if result.question:
        return result.question.text
    if isinstance(attempt.stop, Mismatch):
        return str(attempt.stop)
    if attempt.stop:
        sentence = f"The search stopped because {attempt.stop}; resume it to go on."
        if result.suspects and result.status != "error":
            sentence += f" Still suspect: {_names(result.suspects)}."
        return sentence
    if result.status == "ambiguous":
        answer = WORDS[result.aim].answer
        return f"States that cannot be tested hide the {answer}. It is one of: {_names(result.suspects)}."
    if result.status == "error":
        return own_part.why_error()
    if result.status == "never_passed":
        return " ".join(_never_passed(result, attempt.states, plan))
    return own_part.why_no_regression(result)


def proof(result: SearchResult, attempt: Attempt[Any]) -> str:
    """Only what was really seen."""
    found, states = attempt.findings, attempt.states
    assert found.view and found.culprit is not None
    if found.cured_with and found.undo == "conflicts":
        later = listed([states.history.label(node) for node in found.cured_with], 4)
        today = f"passes today without it and {later}, which changed its lines since"
    else:
        today = {
            "passes": "passes today without it",
            "passes_with_others": f"passes today without it and {_names(result.others)}",
            "passes_without_hunks": "passes today without its responsible hunks",
            "still_fails": "but does not pass today without it, so later work depends on it or has a fault of its own",
            "conflicts": "but it cannot be undone alone today, since later changes touch the same lines",
            "not_tried": "as answered at each step",
        }[found.undo]
    seen = ", ".join([*_seen_on_both_sides(found.view, found.culprit, states), today])
    return f"{seen} (narrowed to the failing tests)" if result.narrowed else seen


def notes_on_the_course(check: Check[Any]) -> list[str]:
    """Where the search widened its range, or threw runs away."""
    return [*check.plan.notes, *filter(None, check.records.read(DISTRUSTED)), *check.records.read(STARTED_OVER)]


def notes_on_the_answer(result: SearchResult, attempt: Attempt[Any]) -> Iterator[str]:
    found = attempt.findings
    if found.cured_together:
        together = listed([attempt.states.history.label(node) for node in found.cured_together])
        outcome = "fails as it did" if result.aim == "fix" else "passes"
        yield f"The check {outcome} with all of these undone together: {together}."
    if result.exposed_by:
        yield f"The test that shows it came with {result.exposed_by.name}, and was carried back to older states."
    if result.culprit_is_a_test:
        yield "The responsible change is to a test."
    if result.culprit and result.resumable and found.undo == "still_fails":
        yield "The search stopped while it looked for further culprits; resume it to go on."
    elif result.culprit and found.undo != "not_tried" and not found.hunks_are_minimal:
        ending = "; resume the search to finish." if result.resumable else "."
        yield f"Its hunks were not reduced all the way{ending}"


def notes_on_limits(result: SearchResult, attempt: Attempt[Any], check: Check[Any]) -> Iterator[str]:
    """What the search did not look at, or could not do."""
    plan, store = check.plan, check.workspace.store
    if result.set_aside and result.aim == "failure":
        changes = counted(result.set_aside, "edit" if plan.edits else "commit")
        yield f"What the check reads and runs, and where it was seen to pass, set {changes} aside."
    if result.culprit and result.resumable and plan.selection and plan.narrowing and plan.narrowing.may_be_more:
        yield "Further tests may fail for another cause; resume the search to run the whole command without this one."
    if check.records.has(CROWDED):
        yield "The check fails when it runs beside itself, so the search fell back to one worker."
    if plan.reached and not result.culprit:
        note = f"A search goes at most {COMMITS_BACK[-1]} commits back by itself."
        if check.repository.is_shallow:
            note += " This clone is shallow; `git fetch --unshallow` gets the rest."
        yield note
    if not plan.edits:
        return
    start = attempt.states.history.snapshot(0) or store.timeline.earliest()
    if start and (reason := latest_gap(store.folder, since=start.time)):
        yield f"There is a gap in the recording, so one edit may hold several changes: {reason}"


def _found(result: SearchResult, culprit: Change) -> str:
    sentence = f"The culprit is {culprit.name}"
    if culprit.came_with:
        sentence += f", which came with edit {culprit.came_with}"
    sentence += f" ({percent(result.confidence)} confidence)"
    if result.others:
        sentence += f"; {_names(result.others)} must be undone too"
    return f"{sentence}."


def _never_passed(result: SearchResult, states: States, plan: SearchPlan) -> Iterator[str]:
    tried = [state for state in result.timeline if state.verdict]
    if plan.reached:
        yield f"It does not pass in any of the states that were run, back to {plan.reached}."
    elif len(tried) > 1:
        yield f"It does not pass in any of the {len(tried)} states that were run."
    else:
        yield "It does not pass, and nothing has changed since the range began."
    failing = [state for state in tried if state.failed]
    if failing and tried[0].verdict == "untestable":
        yield f"Today's failure was first seen at {failing[0].name}; before that it failed in another way."
    arrivals = [node for node, path, _ in states.space.trees.carried if path in states.space.shape.named]
    if arrivals:
        yield f"The file that it runs came with {states.history.label(arrivals[0])}."


def _seen_on_both_sides(view: View, culprit: int, states: States) -> Iterator[str]:
    """The nearest state before the culprit that passed, and the nearest with it that failed."""
    passed = []
    failed = []
    for node in sorted(view.trees):
        if view.has_passed(node) and node != culprit and view.graph.contains(culprit, node):
            passed.append(node)
        if view.has_failed(node) and view.graph.contains(node, culprit):
            failed.append(node)
    if passed:
        is_next_to_it = passed[-1] in view.graph.parents[culprit]
        yield "passed before it" if is_next_to_it else f"passed at {states.history.label(passed[-1])}"
    if failed:
        yield "failed after it" if failed[0] == culprit else f"failed at {states.history.label(failed[0])}"


def _names(changes: list[Change]) -> str:
    return listed([change.name for change in changes])
