"""A prompt file's eval set as a check. Each case is a task."""

import json
import math
from collections.abc import Mapping

from culprit_mcp.checks.check import Bench, Check
from culprit_mcp.checks.eval_set import Case, load_cases
from culprit_mcp.checks.failures import kept
from culprit_mcp.checks.kept_calls import Calls
from culprit_mcp.checks.providers import Provider, Reply
from culprit_mcp.checks.scores import score_in
from culprit_mcp.histories.space import Shape
from culprit_mcp.request import Request
from culprit_mcp.running.ledger import Ledger
from culprit_mcp.search.evidence import Job, Run
from culprit_mcp.search.task_judge import JUDGED, NO_RESULT, RETEST_RUNS, TELLING, planned_repetitions
from culprit_mcp.text import counted
from shadow.errors import UserError

_LAST_RERUNS = 4  # Usually, of the culprit and the good end together.


class PromptCheck(Check):
    def __init__(
        self, request: Request, eval_set: bytes, environment: Mapping[str, str], ledger: Ledger, search: str
    ) -> None:
        super().__init__(request)
        self.ledger, self.search = ledger, search
        self.cases = {case.id: case for case in load_cases(eval_set, request.eval_set or "")}
        self.tasks = [case.id for case in self.cases.values() if not case.heldout]
        self.heldout = [case.id for case in self.cases.values() if case.heldout]
        if not self.tasks:
            raise UserError(f"Every case of {request.eval_set} is held out; leave some to search with.")
        # A stored request no longer tells a default from a setting, so the first note holds.
        ledger.note(search, "default token limit", "max_tokens" not in request.model_fields_set)
        self.provider = Provider(request, environment, may_raise_limit=ledger.notes(search, "default token limit")[0])
        self.shape = Shape(file=request.file, file_alone=True)
        self._prompts: dict[str, str | None] = {}

    @property
    def description(self) -> str:
        return f"{self.request.eval_set} on {self.request.file} with {self.request.model}"

    @property
    def identity(self) -> list[object]:
        request, cases = self.request, [case.model_dump() for case in self.cases.values()]
        provider = [self.provider.name, self.provider.base_url, request.model, request.judge_model]
        return ["prompt", cases, provider, request.temperature, request.max_tokens]

    def estimated_calls(self, changes: int) -> int:
        """Both ends, the steps between them, the proof and the last reruns, with their repeats."""
        calls = sorted((1 + _judged(self.cases[task]) for task in self.tasks), reverse=True)
        request = self.request
        k = 1 if request.deterministic else planned_repetitions(len(calls), max(request.k, request.runs))
        between = math.ceil(math.log2(max(changes, 1))) * k + 2 + _LAST_RERUNS
        all_flip = 2 * k * sum(calls) + between * sum(calls[:TELLING])
        one_flips = 2 * sum(calls) + (2 * (k + max(k, RETEST_RUNS)) + between + k) * calls[0]
        return max(all_flip, one_flips) if len(calls) > 1 else all_flip

    async def run(self, bench: Bench, job: Job, repeat: int) -> Run:
        case, prompt = self.cases[job.task], self._prompt(bench, job.tree)
        if prompt is None:
            return Run("skip", unrunnable=True, output=f"{self.request.file} does not exist in this state.")
        calls = Calls(self.provider, self.ledger, self.search, [job.tree, job.task, repeat], keeps=_judged(case) > 0)
        run = await self._answer_and_grade(calls, case, prompt)
        calls.finish()
        return run

    async def close(self) -> None:
        await self.provider.close()

    async def _answer_and_grade(self, calls: Calls, case: Case, prompt: str) -> Run:
        message, model = case.fill(case.input), self.request.model or ""
        reply = await calls.answer(model, case.fill(prompt), message)
        if reply.cut_off_at:
            return _cut_off("the reply", reply)
        scores, failed = [], []
        for assertion in case.assertions:
            if assertion.type == JUDGED:
                question = json.dumps({"criterion": assertion.value, "input": message, "answer": reply.text})
                verdict = await calls.verdict(self.request.judge_model or model, question)
                if verdict.cut_off_at:
                    return _cut_off("the judge's reply", verdict)
                scores.append(score_in(verdict.text) or 0)
                holds = scores[-1] >= assertion.threshold
            else:
                holds = assertion.holds(reply.text)
                scores.append(float(holds))
            if not holds:
                failed.append(assertion.type)
        metrics = {"latency_ms": reply.seconds * 1000, "score": sum(scores) / len(scores)}
        metrics |= {"tokens": reply.tokens} if reply.tokens else {}
        kind, output = failed[0] if failed else "", kept(reply.text) or "[empty reply]"
        return Run("fail" if kind else "pass", kind, kind, output=output, seconds=reply.seconds, metrics=metrics)

    def _prompt(self, bench: Bench, tree: str) -> str | None:
        if tree not in self._prompts:
            entry = bench.objects.entries(tree).get(self.request.file or "")
            try:
                text = bench.objects.read(entry.oid).decode("utf-8-sig") if entry else None
            except UnicodeDecodeError:
                raise UserError(
                    f"A version of {self.request.file} is not UTF-8 text; search a range in which it is."
                ) from None
            self._prompts[tree] = text and text.replace("\r\n", "\n")
        return self._prompts[tree]


def _cut_off(whose: str, reply: Reply) -> Run:
    reason = (
        f"{whose} was cut off at {counted(reply.cut_off_at or 0, 'token')}, which max_tokens in the settings raises"
    )
    return Run("skip", NO_RESULT, output=kept(reply.text), seconds=reply.seconds, mistake=reason)


def _judged(case: Case) -> int:
    return sum(assertion.type == JUDGED for assertion in case.assertions)
