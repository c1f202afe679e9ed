"""The sentences of a search's result."""

from culprit_mcp.operations.ranges import COMMITS_BACK
from culprit_mcp.operations.workbench import Workbench
from culprit_mcp.results import Evaluation, SearchResult
from culprit_mcp.running.stops import Mismatch, Stop
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.judge import Judge
from culprit_mcp.search.statistics import ALPHA
from culprit_mcp.search.task_judge import NO_RESULT, TaskJudge
from culprit_mcp.search.view import View
from culprit_mcp.text import counted, inline_code, listed, one_line, percent
from shadow.gaps import read_gaps


def headline(result: SearchResult, workbench: Workbench, judge: Judge, stop: Stop | None) -> str:
    suspects = listed([suspect.name for suspect in result.suspects])
    if result.culprit:
        also = f"; {listed([other.name for other in result.others])} must be undone too" if result.others else ""
        came = f", which came with edit {result.culprit.came_with}" if result.culprit.came_with else ""
        return f"The culprit is {result.culprit.name}{came} ({percent(result.confidence)} confidence){also}."
    if result.question:
        return result.question.text
    if isinstance(stop, Mismatch):
        return str(stop)
    if stop:
        return f"The search stopped because {stop}; resume it to go on." + f" Still suspect: {suspects}." * (
            result.status != "error" and bool(suspects)
        )
    if result.status == "ambiguous":
        return f"States that cannot be tested hide the culprit. It is one of: {suspects}."
    today = judge.evidence.on(judge.today)
    if result.status == "error":
        return _error(result, workbench, judge)
    if result.status == "never_passed":
        return _never_passed(result, workbench, judge)
    if result.evaluation:
        return _no_regression(result.evaluation)
    if all(run.outcome != "fail" for run in today):
        return f"It passes now ({counted(len(today), 'run')}), so there is nothing to find."
    return (
        f"It is flaky, and was as flaky at the start: about {result.failure_rate or 0:.0%} of runs fail at both ends."
    )


def _no_regression(evaluation: Evaluation) -> str:
    rates = f"{evaluation.good} passed at the good end and {evaluation.bad} at the bad end"
    p_value, retest = evaluation.p_value, evaluation.retest
    if p_value is None or p_value < ALPHA or (retest and retest.p_value < ALPHA):
        return f"No regression: {rates}, but further runs showed that to be chance."
    return f"No regression: {rates}, which may be chance (p = {p_value:.2g})."


def _never_passed(result: SearchResult, workbench: Workbench, judge: Judge) -> str:
    tried = [state for state in result.timeline if state.verdict]
    if workbench.plan.reached:
        said = [f"It does not pass in any of the states that were run, back to {workbench.plan.reached}."]
    elif len(tried) > 1:
        said = [f"It does not pass in any of the {len(tried)} states that were run."]
    else:
        said = ["It does not pass, and nothing has changed since the range began."]
    if tried[0].verdict == "untestable" and (first := next((state for state in tried if state.failed), None)):
        said.append(f"Today's failure was first seen at {first.name}; before that it failed in another way.")
    if added := [node for node, path, _ in workbench.space.carried if path in workbench.space.shape.named]:
        said.append(f"The file that it runs came with {workbench.history.label(added[0])}.")
    return " ".join(said)


def _error(result: SearchResult, workbench: Workbench, judge: Judge) -> str:
    is_runnable = not any(run.unrunnable for end in (judge.today, judge.old) for run in judge.evidence.on(end))
    if isinstance(judge, TaskJudge) and is_runnable and (jobs := judge.without_result()):
        where = "today's state" if jobs[0].tree == judge.today else "the good end"
        reason = judge.evidence.of(jobs[0].tree, jobs[0].task)[0].mistake
        return f"Task {inline_code(jobs[0].task)} gave no result on {where}: {reason}; correct that, then search again."
    end = next(
        (
            end
            for end in (judge.today, judge.old)
            if any(
                run.outcome != "pass" and (run.unrunnable or run.outcome == "skip") for run in judge.evidence.on(end)
            )
        ),
        judge.today,
    )
    run = next(run for run in judge.evidence.on(end) if run.outcome != "pass")
    where = "today's state" if end == judge.today else "the good end"
    last_line = inline_code(one_line(run.output.strip().rpartition("\n")[2], 200))
    if run.signature == "set-up":
        return f"The set-up failed on {where} ({last_line}); correct --setup, or choose other ends."
    if not run.unrunnable:
        return f"The check says that {where} cannot be tested (exit 125); make it testable, then search again."
    return (
        f"The check cannot be run on {where} ({last_line}); correct the command, or install what it needs with --setup."
    )


def proof(result: SearchResult, workbench: Workbench, found: Findings) -> str:
    """Only what was really seen."""
    view, culprit = found.view, found.culprit
    assert view and culprit is not None
    seen = [(node, view.counts(node).sum(axis=0)) for node in sorted(view.trees)]
    passed = [node for node, counts in seen if counts[0] and node != culprit and view.graph.contains(culprit, node)]
    failed = [node for node, counts in seen if counts[1] and view.graph.contains(node, culprit)]
    parts = []
    if passed:
        parts.append(
            "passed before it"
            if passed[-1] in view.graph.parents[culprit]
            else f"passed at {workbench.history.label(passed[-1])}"
        )
    if failed:
        parts.append("failed after it" if failed[0] == culprit else f"failed at {workbench.history.label(failed[0])}")
    others = listed([other.name for other in result.others])
    today = {
        "passes": "passes today without it",
        "passes_with_others": f"passes today without it and {others}",
        "passes_without_hunks": "passes today without its responsible hunks",
        "still_fails": "but does not pass today without it, so later work depends on it or has a fault of its own",
        "conflicts": "but it cannot be undone alone today, since later changes touch the same lines",
        "not_tried": "as answered at each step",
    }
    if found.cured_with and found.undo == "conflicts":
        later = listed([workbench.history.label(node) for node in found.cured_with], 4)
        return ", ".join([*parts, f"passes today without it and {later}, which changed its lines since"])
    return ", ".join([*parts, today[found.undo]])


def notes(result: SearchResult, workbench: Workbench, found: Findings) -> list[str]:
    plan, ledger = workbench.plan, workbench.workspace.ledger
    said = [*plan.notes, *filter(None, ledger.notes(plan.id, "stale")), *ledger.notes(plan.id, "drift")]
    if found.cured_together:
        together = listed([workbench.history.label(node) for node in found.cured_together])
        said.append(f"The check passes with all of these undone together: {together}.")
    if result.exposed_by:
        said.append(f"The test that shows it came with {result.exposed_by.name}, and was carried back to older states.")
    if result.culprit and result.culprit_is_a_test:
        said.append("The responsible change is to a test.")
    if result.culprit and found.undo != "not_tried" and not found.hunks_are_minimal:
        said.append(
            "Its hunks were not reduced all the way" + ("; resume the search to finish." if result.resumable else ".")
        )
    if result.culprit and result.kind == "command" and any(state.passed and state.failed for state in result.timeline):
        said.append(f"The failure is flaky: about {result.failure_rate or 0:.0%} of today's runs show it.")
    if result.evaluation and result.evaluation.never_passed:
        said.append(f"These fail at both ends, so they tell nothing: {listed(result.evaluation.never_passed, 8)}.")
    if result.evaluation and result.evaluation.no_result:
        said.append(f"These gave no result at an end, so they tell nothing: {listed(result.evaluation.no_result, 8)}.")
    if result.suspects and found.view and (reason := _why_no_result(found.view)):
        said.append(f"Some runs gave no result: {reason}.")
    if result.set_aside:
        changes = counted(result.set_aside, "edit" if plan.edits else "commit")
        said.append(f"What the check reads, and where it was seen to pass, set {changes} aside.")
    if ledger.notes(plan.id, "crowded"):
        said.append("The check fails when it runs beside itself, so the search fell back to one worker.")
    if plan.reached and not result.culprit:
        shallow = (
            " This clone is shallow; `git fetch --unshallow` gets the rest." if workbench.repository.is_shallow else ""
        )
        said.append(f"A search goes at most {COMMITS_BACK[-1]} commits back by itself.{shallow}")
    if plan.edits and (start := workbench.history.snapshot(0) or workbench.workspace.store.timeline.earliest()):
        said += _gaps(workbench.workspace.store.folder, start.time)
    return said


def _why_no_result(view: View) -> str | None:
    runs = (run for tree in view.trees.values() if tree for run in view.judge.evidence.on(tree))
    return next((run.mistake for run in runs if run.signature == NO_RESULT), None)


def _gaps(state_dir: str, since: float) -> list[str]:
    gaps = read_gaps(state_dir, since - 60)
    if not gaps:
        return []
    return [f"There is a gap in the recording, so one edit may hold several changes: {one_line(gaps[-1].reason)}"]
