"""A suite's or a prompt's part of a search's result."""

from culprit_mcp.checks.metrics import means
from culprit_mcp.checks.summary import CheckSummary
from culprit_mcp.results import MAX_LISTED, Evaluation, FlippedTask, Rate, Retest, SearchResult, State
from culprit_mcp.search.evidence import Outcome, Run, Tally
from culprit_mcp.search.judges.tasks import NO_RESULT, TaskJudge
from culprit_mcp.search.statistics import wilson
from culprit_mcp.search.tuning import ALPHA
from culprit_mcp.text import inline_code, listed

_FLIP = 0.5  # The fall in its pass rate from which a task is shown as flipped.
_SAMPLE = 1000  # Characters of a task's output.
_SAMPLE_AMONG_OTHERS = 700


class TaskSummary(CheckSummary[TaskJudge]):
    """Gives the pass rates at the two ends, and the tasks that fell."""

    def add_evidence(self, result: SearchResult) -> None:
        judge = self._judge
        result.failing_tests = judge.dropped[:MAX_LISTED]
        result.evaluation = _evaluation(self._attempt.judge)
        if not judge.dropped:
            result.output = self._output_without_a_fall(result)
            return
        failures = {task: _sample(judge, judge.today, task, "fail") for task in judge.telling}
        result.output = "\n".join(f"[{task}] {run.output[-_SAMPLE_AMONG_OTHERS:]}" for task, run in failures.items())

    def _output_without_a_fall(self, result: SearchResult) -> str:
        judge = self._judge
        failed = [task for task in judge.tasks if judge.evidence.tally(judge.today, [task]).failures]
        if result.status != "never_passed" or not failed:
            return self._telling_output()
        return f"[{failed[0]}] {_sample(judge, judge.today, failed[0], 'fail').output}"

    def add_runs(self, state: State, tree: str) -> None:
        super().add_runs(state, tree)
        if state.verdict != "untestable" and not self._judge.asks:
            weighed = self._judge.weigh(tree)
            state.verdict = "good" if weighed.good else "bad"
            state.interval = weighed.interval
            state.low_confidence = weighed.low_confidence

    def shows_a_regression(self, result: SearchResult) -> bool:
        return self._attempt.judge.ends_differ

    def why_no_regression(self, result: SearchResult) -> str:
        evaluation = result.evaluation
        assert evaluation
        rates = f"{evaluation.good} passed at the good end and {evaluation.bad} at the bad end"
        p_value, retest = evaluation.p_value, evaluation.retest
        if p_value is None or p_value < ALPHA or (retest and retest.p_value < ALPHA):
            return f"No regression: {rates}, but further runs showed that to be chance."
        return f"No regression: {rates}, which may be chance (p = {p_value:.2g})."

    def why_error(self) -> str:
        without_result = self._judge.without_result()
        if not without_result or any(run.unrunnable for run in self._runs_of_the_ends()):
            return super().why_error()
        job = without_result[0]
        reason = self._judge.evidence.of(job.tree, job.task)[0].mistake
        where = self._name_of_end(job.tree)
        return f"Task {inline_code(job.task)} gave no result on {where}: {reason}; correct that, then search again."

    def notes(self, result: SearchResult) -> list[str]:
        notes = []
        evaluation = result.evaluation
        tried, tasks = len(_tried(self._judge)), len(self._judge.tasks)
        if result.status == "never_passed" and tried < tasks:
            notes.append(f"It stopped when {tried} of the {tasks} tasks had failed; --no-staged runs them all.")
        elif evaluation and evaluation.never_passed:
            notes.append(f"These fail at both ends, so they tell nothing: {listed(evaluation.never_passed, 8)}.")
        if evaluation and evaluation.no_result:
            notes.append(f"These gave no result at an end, so they tell nothing: {listed(evaluation.no_result, 8)}.")
        if result.suspects and (reason := self._why_a_run_gave_no_result()):
            notes.append(f"Some runs gave no result: {reason}.")
        return notes

    def _why_a_run_gave_no_result(self) -> str | None:
        view = self._attempt.findings.view
        for tree in filter(None, view.trees.values() if view else []):
            for run in self._judge.evidence.on(tree):
                if run.signature == NO_RESULT:
                    return run.mistake
        return None


def _evaluation(judge: TaskJudge) -> Evaluation | None:
    """None until both ends have been run."""
    if judge.p_value is None:
        return None
    retest = None
    if again := judge.retest:
        retest = Retest(tasks=again.tasks, good=_rate(again.good), bad=_rate(again.bad), p_value=again.p_value)
    no_result = sorted({job.task for job in judge.without_result()})
    good, bad = judge.gate
    return Evaluation(
        good=_rate(good),
        bad=_rate(bad),
        p_value=judge.p_value,
        retest=retest,
        telling=judge.telling,
        flipped=_flipped(judge),
        never_passed=[task for task in _tried(judge) if task not in no_result and not _has_passed(judge, task)],
        no_result=no_result,
        metrics_good=means(judge.evidence, judge.old, judge.tasks),
        metrics_bad=means(judge.evidence, judge.today, judge.tasks),
    )


def _flipped(judge: TaskJudge) -> list[FlippedTask]:
    """The task that fell furthest, and any other that fell far."""
    flipped: list[FlippedTask] = []
    for task in judge.dropped:
        before = judge.evidence.tally(judge.old, [task])
        after = judge.evidence.tally(judge.today, [task])
        if flipped and before.share - after.share < _FLIP:
            continue
        good = _sample(judge, judge.old, task, "pass")
        bad = _sample(judge, judge.today, task, "fail")
        flipped.append(
            FlippedTask(
                id=task,
                before=_rate(before),
                after=_rate(after),
                output_before=good.output[-_SAMPLE:],
                output_after=bad.output[-_SAMPLE:],
                score_before=good.metrics.get("score"),
                score_after=bad.metrics.get("score"),
            )
        )
    return flipped


def _tried(judge: TaskJudge) -> list[str]:
    return [task for task in judge.tasks if judge.evidence.of(judge.old, task)]


def _has_passed(judge: TaskJudge, task: str) -> bool:
    return any(run.outcome == "pass" for end in (judge.old, judge.today) for run in judge.evidence.of(end, task))


def _sample(judge: TaskJudge, tree: str, task: str, outcome: Outcome) -> Run:
    """The first run with that outcome, or else the first of all."""
    runs = judge.evidence.of(tree, task)
    return next((run for run in runs if run.outcome == outcome), runs[0])


def _rate(tally: Tally) -> Rate:
    passes, runs = tally
    return Rate(passed=passes, runs=runs, interval=wilson(tally))
