"""Keeps a run's provider calls, so that an interrupted search pays for none of them twice."""

import json
from dataclasses import astuple

from culprit_mcp.checks.providers import Provider, Reply
from culprit_mcp.checks.scores import INSTRUCTION, score_in
from culprit_mcp.running.ledger import Ledger
from culprit_mcp.running.stops import Outage
from culprit_mcp.text import one_line
from shadow.redact import redact


class Calls:
    """The provider calls of one run. A judged case takes several, so each is kept until the run is complete."""

    def __init__(self, provider: Provider, ledger: Ledger, search: str, run: list[object], *, keeps: bool) -> None:
        self.provider, self.ledger, self.search, self.keeps = provider, ledger, search, keeps
        self._finished = f"finished {json.dumps(run)}"
        # A run that was discarded, or that must be fresh, is made again under the same number.
        self._generation = len(ledger.notes(search, self._finished))
        self._run = [*run, self._generation]

    async def answer(self, model: str, system: str, message: str) -> Reply:
        return self._kept("") or self._keep("", await self._ask(model, system, message))

    async def verdict(self, model: str, question: str) -> Reply:
        reply = self._kept(question) or await self._ask(model, INSTRUCTION, question)
        if not reply.cut_off_at and score_in(reply.text) is None:
            raise Outage(f"the judge gave no score from 0 to 1, but {one_line(redact(reply.text), 80)!r}")
        return self._keep(question, reply)

    def finish(self) -> None:
        if self.keeps:
            self.ledger.note(self.search, self._finished, self._generation)

    async def _ask(self, model: str, system: str, message: str) -> Reply:
        reply = await self.provider.ask(model, system, message)
        if reply.text.strip() or reply.cut_off_at:
            return reply
        return await self.provider.ask(model, system, message)  # One empty reply may be a hiccup. Two are the answer.

    def _kept(self, question: str) -> Reply | None:
        stored = self.ledger.notes(self.search, self._key(question))
        return Reply(*stored[0]) if stored else None

    def _keep(self, question: str, reply: Reply) -> Reply:
        if self.keeps:
            self.ledger.note(self.search, self._key(question), astuple(reply))
        return reply

    def _key(self, question: str) -> str:
        return f"call {json.dumps([*self._run, question])}"
