"""Puts a search's findings into the user's terms."""

from culprit_mcp.checks.metrics import intended_gain, means
from culprit_mcp.histories.history import tree_after, tree_before
from culprit_mcp.operations import messages
from culprit_mcp.operations.attempts import Attempt
from culprit_mcp.operations.explaining import explain
from culprit_mcp.operations.workbench import Workbench
from culprit_mcp.results import (
    MAX_DIFF,
    Change,
    ChangeWithDiff,
    Evaluation,
    FlippedTask,
    HunkText,
    Rate,
    Retest,
    SearchResult,
    State,
)
from culprit_mcp.running.stops import Mismatch, NeedsAnswer, Outage
from culprit_mcp.search.command_judge import CommandJudge
from culprit_mcp.search.evidence import Run
from culprit_mcp.search.judge import Judge
from culprit_mcp.search.space import Part
from culprit_mcp.search.statistics import share, wilson
from culprit_mcp.search.task_judge import TaskJudge

_MAX_SUSPECTS, _MAX_STATES = 200, 600


def summarise(workbench: Workbench, attempt: Attempt, seconds: float) -> SearchResult:
    if attempt.stop:
        attempt.withdraw_unconfirmed_answer()
    found, logbook, driver, judge = attempt.search.findings, attempt.search.logbook, attempt.driver, attempt.judge
    ledger, plan = workbench.workspace.ledger, workbench.plan
    failures = judge.failures() or [
        run for end in (judge.today, judge.old) for run in judge.evidence.on(end) if run.outcome == "skip"
    ]
    result = SearchResult(
        status="error" if isinstance(attempt.stop, Outage | Mismatch) and found.culprit is None else found.status,
        search=plan.id,
        check=workbench.check.description,
        ran=plan.readings[0] if plan.readings and plan.readings[0] != plan.request.command else None,
        kind=plan.request.kind,
        confidence=0 if found.culprit is None else min(found.confidence, 0.9999),
        steps=len(logbook.steps.keys() - {0, workbench.space.graph.today}),
        runs=driver.runs,
        reused=sum(not run.own for run in driver.used),
        cost_usd=round(driver.cost, 6),
        seconds=round(seconds, 2),
        output=_output(judge, failures),
        failing_tests=list(judge.target.tests if isinstance(judge, CommandJudge) else getattr(judge, "dropped", []))[
            :200
        ],
        set_aside=workbench.space.set_aside,
        evaluation=_evaluation(attempt.search.judge),
        timeline=_timeline(workbench, attempt),
        trace=ledger.notes(plan.id, "decision")[-500:],
        question=attempt.stop.question if isinstance(attempt.stop, NeedsAnswer) else None,
        resumable=attempt.stop is not None,
    )
    if isinstance(attempt.stop, Mismatch):
        result.output = attempt.stop.run.output
        result.resumable = not attempt.stop.run.mistake
    if logbook.posterior:
        result.failure_rate = round(logbook.posterior.failure_rate_today, 3)
    if found.exposed_by is not None:
        result.exposed_by = _change(workbench, found.exposed_by)
    if found.culprit is not None:
        _add_culprit(result, workbench, attempt, found.culprit)
    elif result.status in ("ambiguous", "inconclusive") or isinstance(attempt.stop, Outage):
        _add_suspects(result, workbench, attempt)
    result.message = messages.headline(result, workbench, judge, attempt.stop)
    result.notes = messages.notes(result, workbench, found)
    if plan.request.kind != "prompt":
        explain(result, workbench, attempt)
    return result


def _change(workbench: Workbench, node: int) -> Change:
    change = workbench.history.describe(node)
    return Change(
        **change.model_dump() | {"files": change.files or [file.path for file in workbench.space.changes[node]]}
    )


def _add_culprit(result: SearchResult, workbench: Workbench, attempt: Attempt, node: int) -> None:
    found, space, state = attempt.search.findings, workbench.space, workbench.history.nodes[node]
    diff = space.objects.diff(tree_before(space.objects, state), tree_after(state)) if state.before else b""
    hunks = [
        HunkText(path=space.hunk(part).file.path, diff=space.hunk(part).text[:MAX_DIFF], index=part.hunk or 0)
        for part in found.hunks
    ]
    change = _change(workbench, node)
    result.culprit = ChangeWithDiff(**change.model_dump(), diff=diff[:MAX_DIFF].decode(errors="replace"), hunks=hunks)
    result.others = [_change(workbench, other) for other in found.others]
    result.later_edits = [_change(workbench, later) for later in space.rewriters(node)[:10]]
    result.culprit_is_a_test = bool(found.hunks) and all(map(space.is_in_a_test, found.hunks))
    result.proven, result.proof = bool(found.cure), messages.proof(result, workbench, found)
    # What git only brought back in the same edit is no part of the culprit, and nor is all uncommitted work.
    result.only_hunks_undo = found.undo == "passes_without_hunks" or bool(state.after) or change.uncommitted
    result.revert_conflicts = found.undo == "conflicts"
    # The proof may have taken it out word by word, which a revert does not.
    if found.cure and (result.only_hunks_undo or not space.reverts_by_lines([Part(node), *found.other_parts])):
        result.revert_conflicts = not space.reverts_by_lines([*found.hunks, *found.other_parts])
        result.only_hunks_undo |= not result.revert_conflicts
    request, tasks, evidence = workbench.request, workbench.check.tasks, attempt.driver.evidence
    before, after = (means(evidence, end, tasks) for end in (workbench.old, workbench.today))
    result.gain = intended_gain(change.purpose or "", before, after, request.metric, request.tolerance)


def _add_suspects(result: SearchResult, workbench: Workbench, attempt: Attempt) -> None:
    found, posterior = attempt.search.findings, attempt.search.logbook.posterior
    if not posterior:
        nodes = [node for node, state in enumerate(workbench.history.nodes) if state.before]
        result.suspects = [_change(workbench, node) for node in nodes[-_MAX_SUSPECTS:]]
        return
    nodes = found.suspects or posterior.likeliest(workbench.request.confidence)
    for node in sorted(sorted(nodes, key=lambda node: -posterior.chances[node])[:_MAX_SUSPECTS]):
        result.suspects.append(_change(workbench, node))
        if result.status != "error":  # The runs before an outage may have felt it already.
            result.suspects[-1].probability = round(float(posterior.chances[node]), 4)
    result.confidence = min(max((suspect.probability or 0 for suspect in result.suspects), default=0), 0.9999)


def _output(judge: Judge, failures: list[Run]) -> str:
    if isinstance(judge, TaskJudge) and judge.dropped:
        failed = {task: _sample(judge, judge.today, task, "fail") for task in judge.telling}
        return "\n".join(f"[{task}] {run.output[-700:]}" for task, run in failed.items())
    return next((run.output for run in [*failures, *judge.evidence.of(judge.today)]), "")


def _sample(judge: Judge, tree: str, task: str, outcome: str) -> Run:
    runs = judge.evidence.of(tree, task)
    return next((run for run in runs if run.outcome == outcome), runs[0])


def _evaluation(judge: Judge) -> Evaluation | None:
    if not isinstance(judge, TaskJudge) or judge.p_value is None:
        return None

    def rate(counts: tuple[int, int]) -> Rate:
        return Rate(passed=counts[0], runs=counts[1], interval=wilson(counts))

    flipped: list[FlippedTask] = []
    for task in judge.dropped:
        before, after = (judge.evidence.tally(end, [task]) for end in (judge.old, judge.today))
        good, bad = _sample(judge, judge.old, task, "pass"), _sample(judge, judge.today, task, "fail")
        if share(before) - share(after) >= 0.5 or not flipped:
            flipped.append(
                FlippedTask(
                    id=task,
                    before=rate(before),
                    after=rate(after),
                    output_before=good.output[-1000:],
                    output_after=bad.output[-1000:],
                    score_before=good.metrics.get("score"),
                    score_after=bad.metrics.get("score"),
                )
            )
    retest = None
    if again := judge.retest:
        retest = Retest(tasks=again.tasks, good=rate(again.good), bad=rate(again.bad), p_value=again.p_value)
    no_result = sorted({job.task for job in judge.without_result()})
    return Evaluation(
        good=rate(judge.gate[0]),
        bad=rate(judge.gate[1]),
        p_value=judge.p_value,
        retest=retest,
        no_result=no_result,
        telling=judge.telling,
        flipped=flipped,
        never_passed=[
            task
            for task in judge.tasks
            if task not in no_result
            and not any(judge.evidence.tally(end, [task])[0] for end in (judge.old, judge.today))
        ],
        metrics_good=means(judge.evidence, judge.old, judge.tasks),
        metrics_bad=means(judge.evidence, judge.today, judge.tasks),
    )


def _timeline(workbench: Workbench, attempt: Attempt) -> list[State]:
    """Every state, or of a long history those that matter and an even sample of the rest."""
    judge, found, history = attempt.judge, attempt.search.findings, workbench.history
    trees = {0: workbench.old, len(history.nodes) - 1: workbench.today} | (found.view.trees if found.view else {})
    posterior, stride = attempt.search.logbook.posterior, len(history.nodes) // _MAX_STATES + 1
    states = []
    for node in range(len(history.nodes)):
        chance = float(posterior.chances[node]) if posterior else 0
        if found.culprit is not None and posterior and found.culprit != posterior.chances.argmax():
            chance = found.confidence * (node == found.culprit)  # Undoing showed more than the states did.
        tree = trees.get(node) or ""
        if node % stride and chance < 0.001 and not judge.has_seen(tree):
            continue
        edit = history.snapshot(node)
        state = State(
            name=history.label(node),
            edit=edit.number if edit else None,
            commit=history.nodes[node].commit,
            turn=edit.turn if edit else None,
            probability=round(chance, 4),
        )
        if judge.has_seen(tree):
            _add_runs(state, judge, tree)
        states.append(state)
    return states


def _add_runs(state: State, judge: Judge, tree: str) -> None:
    state.passed, state.failed = map(int, judge.counts(tree).sum(axis=0))
    usable = state.passed + state.failed
    state.verdict = "untestable" if not usable else "bad" if state.failed else "good"
    if not isinstance(judge, TaskJudge):
        state.other = len(judge.evidence.on(tree)) - usable
    elif usable and not judge.asks:
        step = judge.weigh(tree)
        state.verdict, state.interval = "good" if step.good else "bad", step.interval
        state.low_confidence = step.low_confidence
