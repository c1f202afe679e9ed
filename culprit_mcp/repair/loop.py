"""Asks for repairs until one is verified. The outcome is a patch, which is never applied."""

import secrets
from collections.abc import Awaitable, Callable
from contextlib import closing
from typing import Any

from culprit_mcp.checks.check import Check
from culprit_mcp.checks.frozen import pack, unpack
from culprit_mcp.ledger.records import PROPOSAL, Proposal, Records
from culprit_mcp.repair.agent import UnattendedAgent
from culprit_mcp.repair.verifier import Verifier, open_verifier
from culprit_mcp.reports.brief import brief
from culprit_mcp.results import SearchResult, Verification
from culprit_mcp.running.stops import Mismatch, Stop
from culprit_mcp.text import listed
from culprit_mcp.trees.objects import Objects
from culprit_mcp.workspace.control import Control
from shadow.errors import UserError

# From the number of an attempt, and the feedback on the one before.
Propose = Callable[[int, str], Awaitable[Proposal]]


async def fix_with_agent(
    check: Check[Any], result: SearchResult, base: str, command: str, control: Control
) -> Verification:
    """The agent starts from the tree `base` each time. Its proposals are stored, so that they can be replayed."""
    objects = check.states.objects
    name = secrets.token_hex(4)

    async def propose(attempt: int, feedback: str) -> Proposal:
        overlay, ending = await agent.work_on(base, brief(result, feedback, unattended=True))
        proposal = Proposal(loop=name, attempt=attempt, base=base, files=pack(objects, overlay), ending=ending)
        check.records.add(PROPOSAL, proposal)
        return proposal

    async with open_verifier(check, result, control) as verifier:
        with closing(UnattendedAgent(command, check, verifier.runs.driver)) as agent:
            return await _Loop(verifier, objects, base, propose).run(check.request.attempts)


async def replay_fix(
    check: Check[Any], result: SearchResult, proposals: list[Proposal], control: Control
) -> Verification:
    """Judge stored proposals by stored runs."""

    async def propose(attempt: int, feedback: str) -> Proposal:
        return proposals[attempt - 1]

    async with open_verifier(check, result, control, replay=True) as verifier:
        loop = _Loop(verifier, check.states.objects, proposals[0].base, propose)
        return await loop.run(min(check.request.attempts, len(proposals)))


def proposals_of_the_last_fix(records: Records, search: str) -> list[Proposal]:
    proposals = records.read(PROPOSAL)
    if not proposals:
        raise UserError(f"The ledger holds no proposal for search {search}; run `fix` once without --replay.")
    return [proposal for proposal in proposals if proposal.loop == proposals[-1].loop]


class _Loop:
    """Judges one proposal after another, and falls back on a revert."""

    def __init__(self, verifier: Verifier, objects: Objects, base: str, propose: Propose) -> None:
        self._verifier = verifier
        self._objects = objects
        self._base = base
        self._propose = propose

    async def run(self, attempts: int) -> Verification:
        verdict = self._verifier.unverified(self._base, attempt=0)
        try:
            for attempt in range(1, attempts + 1):
                rejected = _rejections_up_to(verdict)
                verdict = await self._judge(await self._propose(attempt, verdict.feedback), attempt)
                verdict.rejected = rejected
                if verdict.status == "verified_fix":
                    return verdict
            verdict.patch = ""
            return await self._verifier.fall_back(self._base, verdict)
        except Stop as stop:
            return self._stopped(stop, verdict)

    async def _judge(self, proposal: Proposal, attempt: int) -> Verification:
        verifier = self._verifier
        tree = self._objects.overlay(self._base, unpack(self._objects, proposal.files))
        forbidden = [path for path in proposal.files if path not in verifier.responsible]
        if tree != self._base and not forbidden:
            verdict = await verifier.judge(tree, attempt)
            if verdict.status == "verified_fix":
                verifier.offer(verdict, self._base, tree)
            return verdict
        verdict = verifier.unverified(tree, attempt)
        if tests := [path for path in forbidden if path in verdict.changed_tests]:
            reason = f"it touches the tests ({listed(tests)})"
        elif forbidden:
            reason = f"it touches other files ({listed(forbidden)})"
        else:
            reason = f"the agent changed nothing ({proposal.ending})"
        verdict.message = verdict.feedback = f"Attempt {attempt} was rejected: {reason}."
        return verdict

    def _stopped(self, stop: Stop, last: Verification) -> Verification:
        verdict = self._verifier.unverified(self._base, last.attempt)
        verdict.rejected = _rejections_up_to(last)
        if isinstance(stop, Mismatch):  # Its text is a whole sentence, with a remedy of its own.
            verdict.message = str(stop)
        else:
            verdict.message = f"The repair stopped because {stop}; run it again to start over."
        return verdict


def _rejections_up_to(verdict: Verification) -> list[str]:
    return [*verdict.rejected, verdict.message] if verdict.attempt else []
