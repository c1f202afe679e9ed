"""Keeps a run's provider calls, so that an interrupted search pays for none of them twice."""

import json

from culprit_mcp.checks.prompt.providers import Providers, with_cost_of
from culprit_mcp.checks.prompt.scores import score_in
from culprit_mcp.checks.prompt.wire import Query
from culprit_mcp.ledger.records import FINISHED_RUN, PROVIDER_REPLY, RecordKind, Records, Reply
from culprit_mcp.running.stops import Outage
from culprit_mcp.search.evidence import Job
from culprit_mcp.text import one_line
from shadow.redact import redact

_THE_CASE_ITSELF = ""  # In place of a question for the judge.


class KeptCalls:
    """The provider calls of one run. A judged case takes several, so each is kept until the run is complete."""

    def __init__(self, providers: Providers, records: Records, job: Job, repeat: int, *, keeps: bool) -> None:
        self._providers = providers
        self._records = records
        self._keeps = keeps
        self._run = [job.tree, job.task, repeat]
        self._finished = FINISHED_RUN.about(json.dumps(self._run))
        # A run that was discarded, or that must be fresh, is made again under the same number.
        self._generation = len(records.read(self._finished))

    async def answer(self, query: Query) -> Reply:
        reply = self._kept(_THE_CASE_ITSELF) or await self._ask(query)
        self._keep(_THE_CASE_ITSELF, reply)
        return reply

    async def verdict(self, query: Query) -> Reply:
        question = query.messages[-1]["content"]
        reply = self._kept(question) or await self._ask(query)
        if not reply.cut_off_at and not reply.refusal and score_in(reply.text) is None:
            raise Outage(f"the judge gave no score from 0 to 1, but {one_line(redact(reply.text), 80)!r}")
        self._keep(question, reply)
        return reply

    def finish(self) -> None:
        if self._keeps:
            self._records.add(self._finished, self._generation)

    async def _ask(self, query: Query) -> Reply:
        reply = await self._providers.ask(query)
        if reply.text.strip() or reply.cut_off_at or reply.refusal:
            return reply
        return with_cost_of(reply, await self._providers.ask(query))  # One empty reply may be a hiccup. Two are not.

    def _kept(self, question: str) -> Reply | None:
        replies = self._records.read(self._replies_to(question))
        return replies[0] if replies else None

    def _keep(self, question: str, reply: Reply) -> None:
        if self._keeps:
            self._records.add(self._replies_to(question), reply)

    def _replies_to(self, question: str) -> RecordKind[Reply]:
        return PROVIDER_REPLY.about(json.dumps([*self._run, self._generation, question]))
