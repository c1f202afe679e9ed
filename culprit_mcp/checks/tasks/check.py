"""What a suite and a prompt have in common as checks."""

from culprit_mcp.checks.check import Check
from culprit_mcp.checks.tasks.repair_rule import TaskRepairRule
from culprit_mcp.checks.tasks.reuse import TaskReuse
from culprit_mcp.checks.tasks.summary import TaskSummary
from culprit_mcp.ledger.ledger import StoredRun
from culprit_mcp.results import Question, SearchResult, State
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.running.driver import Driver
from culprit_mcp.running.stops import NeedsAnswer
from culprit_mcp.search.evidence import Batch, Evidence, Job, Outcome, Run, Tally
from culprit_mcp.search.judges.judge import Policy
from culprit_mcp.search.judges.tasks import TaskJudge
from culprit_mcp.text import one_line
from culprit_mcp.workspace.control import Control

_ANSWERS: dict[str, Outcome] = {"good": "pass", "bad": "fail", "skip": "skip"}


class TaskCheck(Check[TaskJudge]):
    """A check of many named tasks, each of which may fail now and then. A subclass says what they are, and runs one."""

    default_workers = 4  # Tasks mostly wait for a model.
    heldout: list[str]  # Tasks that are never used to search, so that a repair cannot be fitted to them.

    def judge(self, evidence: Evidence, policy: Policy) -> TaskJudge:
        states, request = self.states, self.request
        return TaskJudge(evidence, policy, states.old, states.today, self.tasks, request.k, request.staged)

    def reuse_rule(self) -> TaskReuse:
        return TaskReuse(self.plan, self.records)

    async def run_for(self, attempt: Attempt[TaskJudge], control: Control, job: Job, repeat: int) -> Run:
        if not job.is_a_question:
            return await self.run(job, repeat)
        question = _question_about(job.tree, attempt)
        answer = control.ask(question)
        if not answer or answer.lower() not in _ANSWERS:
            raise NeedsAnswer(question)
        return Run(_ANSWERS[answer.lower()])

    def summary(self, attempt: Attempt[TaskJudge]) -> TaskSummary:
        return TaskSummary(attempt)

    def repair_rule(self, result: SearchResult, searched: list[StoredRun]) -> TaskRepairRule:
        return TaskRepairRule(self.states, self.request, result, searched, self.tasks, self.heldout)

    async def passes_on(self, tree: str, result: SearchResult, driver: Driver) -> bool | None:
        """Whether the tasks that tell the ends apart do more like the good end."""
        assert result.evaluation
        tasks = result.evaluation.telling
        await driver.run(Batch([Job(tree, task) for task in tasks]))
        passes, runs = driver.evidence.tally(tree, tasks)
        if not runs:
            return None
        midpoint = (_pass_rate(result.timeline[0]) + _pass_rate(result.timeline[-1])) / 2
        return passes / runs > midpoint


def _pass_rate(state: State) -> float:
    return Tally(state.passed, state.passed + state.failed).share


def _question_about(tree: str, attempt: Attempt[TaskJudge]) -> Question:
    judge, evidence = attempt.judge, attempt.driver.evidence
    lines = [f"Only the judge model tells the ends apart. Is {attempt.name(tree)} good or bad?"]
    for task in judge.telling:
        here, good, bad = (evidence.of(place, task) for place in (tree, judge.old, judge.today))
        answer = one_line(here[0].output, 400) if here else ""
        lines.append(
            f"  {task}: score {_score(here)} (good end {_score(good)}, bad end {_score(bad)}), answer: {answer}"
        )
    return Question(kind="verdict", text="\n".join(lines))


def _score(runs: list[Run]) -> str:
    return f"{runs[0].metrics.get('score', 0):.2f}" if runs else "none"
