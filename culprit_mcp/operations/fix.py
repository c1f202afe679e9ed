"""Letting an agent repair the culprit, unattended."""

from typing import Any

import anyio

from culprit_mcp.checks.registry import open_check
from culprit_mcp.operations.searches import search_to_repair
from culprit_mcp.repair.loop import fix_with_agent, proposals_of_the_last_fix, replay_fix
from culprit_mcp.repair.verifier import keep_verdict
from culprit_mcp.results import Verification
from culprit_mcp.workspace.control import Control
from culprit_mcp.workspace.workspace import Workspace
from shadow.errors import UserError

DEFAULT_BUDGET_USD = 2.0


def fix(
    workspace: Workspace,
    search: str | None,
    agent: str | None,
    options: dict[str, Any],
    control: Control,
    *,
    replay: bool = False,
) -> Verification:
    plan, result = search_to_repair(workspace, search, options, budget_usd=DEFAULT_BUDGET_USD)
    if replay:
        proposals = proposals_of_the_last_fix(workspace.ledger.records(plan.id), plan.id)
        with open_check(workspace, plan.unnarrowed()) as check:
            verdict = anyio.run(replay_fix, check, result, proposals, control)
    elif agent and agent.strip():
        # After a search of edits the agent gets the disk as it is now, and after one of commits the bad end.
        disk = workspace.snapshot().tree if plan.edits else None
        with open_check(workspace, plan.unnarrowed()) as check:
            verdict = anyio.run(fix_with_agent, check, result, disk or check.states.space.trees.today, agent, control)
    else:
        raise UserError('No agent is named; give --agent COMMAND, such as --agent "claude -p".')
    keep_verdict(workspace, verdict)
    return verdict
