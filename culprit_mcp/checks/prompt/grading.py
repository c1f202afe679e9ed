"""Has a model answer one case, and holds the answer against the case's assertions."""

import json
from dataclasses import replace
from statistics import fmean

from culprit_mcp.checks.prompt.assertions import Assertion
from culprit_mcp.checks.prompt.case import Case
from culprit_mcp.checks.prompt.kept_calls import KeptCalls
from culprit_mcp.checks.prompt.replies import speaks_of_thinking, without_thinking
from culprit_mcp.checks.prompt.scores import INSTRUCTION, score_in
from culprit_mcp.checks.prompt.wire import Query
from culprit_mcp.ledger.records import Reply
from culprit_mcp.search.evidence import Run
from culprit_mcp.search.judges.tasks import JUDGED, NO_RESULT
from culprit_mcp.text import counted, kept_output

_FILTERED = "content filter"


class _NoResult(Exception):
    """The text says why, as a clause."""


class Grader:
    """Of one run. `judge` is the judge's query, as yet without messages."""

    def __init__(self, calls: KeptCalls, case: Case, judge: Query) -> None:
        self._calls = calls
        self._case = case
        self._judge = judge
        self._replies: list[Reply] = []

    async def grade(self, query: Query, reply: Reply) -> Run:
        self._replies = [reply]
        try:
            run = await self._graded(query, reply)
        except _NoResult as reason:
            run = Run("skip", NO_RESULT, output=kept_output(self._replies[-1].text), mistake=str(reason))
        costs = [own.cost for own in self._replies if own.cost is not None]
        return replace(run, seconds=reply.seconds, metrics=run.metrics | ({"cost": sum(costs)} if costs else {}))

    async def _graded(self, query: Query, reply: Reply) -> Run:
        if reply.refusal:  # The user's own program would have had no answer either.
            return Run("fail", _FILTERED, _FILTERED, output=reply.refusal)
        _require_whole("the reply", reply)
        assertions = self._case.assertions
        is_about_thinking = any(speaks_of_thinking(str(assertion.value)) for assertion in assertions)
        answer = reply.text if is_about_thinking else without_thinking(reply.text)
        scores = []
        failed = []
        for assertion in assertions:
            if assertion.kind == JUDGED:
                score = await self._score(assertion, query.messages[-1]["content"], answer)
                holds = (score >= assertion.threshold) != assertion.is_negated
                scores.append(1 - score if assertion.is_negated else score)
            else:
                holds = assertion.holds(answer)
                scores.append(float(holds))
            if not holds:
                failed.append(JUDGED if assertion.kind == JUDGED else assertion.type)
        metrics = {"latency_ms": reply.seconds * 1000, "score": fmean(scores)}
        if reply.tokens:
            metrics["tokens"] = reply.tokens
        output = kept_output(answer) or "[empty reply]"
        if failed:
            return Run("fail", signature=failed[0], kind=failed[0], output=output, metrics=metrics)
        return Run("pass", output=output, metrics=metrics)

    async def _score(self, assertion: Assertion, message: str, answer: str) -> float:
        question = json.dumps({"criterion": assertion.value, "input": message, "answer": answer})
        messages = [{"role": "system", "content": INSTRUCTION}, {"role": "user", "content": question}]
        verdict = await self._calls.verdict(replace(self._judge, messages=messages))
        self._replies.append(verdict)
        if verdict.refusal:
            raise _NoResult("a content filter kept the judge from answering")
        _require_whole("the judge's reply", verdict)
        score = score_in(verdict.text)
        assert score is not None, "A verdict without a score is an outage."
        return score


def _require_whole(whose: str, reply: Reply) -> None:
    if reply.cut_off_at:
        limit = counted(reply.cut_off_at, "token")
        raise _NoResult(f"{whose} was cut off at {limit}, which max_tokens in the settings raises")
