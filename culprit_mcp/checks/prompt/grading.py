"""Has a model answer one case, and holds the answer against the case's assertions."""

import json
from statistics import fmean

from culprit_mcp.checks.prompt.eval_set import Case
from culprit_mcp.checks.prompt.kept_calls import KeptCalls
from culprit_mcp.checks.prompt.scores import score_in
from culprit_mcp.ledger.records import Reply
from culprit_mcp.search.evidence import Run
from culprit_mcp.search.judges.tasks import JUDGED, NO_RESULT
from culprit_mcp.text import counted, kept_output


async def answer_and_grade(calls: KeptCalls, case: Case, prompt: str, model: str, judge_model: str) -> Run:
    message = case.fill(case.input)
    reply = await calls.answer(model, case.fill(prompt), message)
    if reply.cut_off_at:
        return _cut_off("the reply", reply, reply.cut_off_at)
    scores = []
    failed = []
    for assertion in case.assertions:
        if assertion.type == JUDGED:
            question = json.dumps({"criterion": assertion.value, "input": message, "answer": reply.text})
            verdict = await calls.verdict(judge_model, question)
            if verdict.cut_off_at:
                return _cut_off("the judge's reply", verdict, verdict.cut_off_at)
            score = score_in(verdict.text)
            assert score is not None, "A verdict without a score is an outage."
            holds = score >= assertion.threshold
        else:
            holds = assertion.holds(reply.text)
            score = 1.0 if holds else 0.0
        scores.append(score)
        if not holds:
            failed.append(assertion.type)
    metrics = {"latency_ms": reply.seconds * 1000, "score": fmean(scores)}
    if reply.tokens:
        metrics["tokens"] = reply.tokens
    output = kept_output(reply.text) or "[empty reply]"
    if failed:
        return Run("fail", signature=failed[0], kind=failed[0], output=output, seconds=reply.seconds, metrics=metrics)
    return Run("pass", output=output, seconds=reply.seconds, metrics=metrics)


def _cut_off(whose: str, reply: Reply, limit: int) -> Run:
    reason = f"{whose} was cut off at {counted(limit, 'token')}, which max_tokens in the settings raises"
    return Run("skip", NO_RESULT, output=kept_output(reply.text), seconds=reply.seconds, mistake=reason)
