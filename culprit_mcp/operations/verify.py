"""Judging today's files as a repair."""

from typing import Any

import anyio

from culprit_mcp.checks.registry import open_check
from culprit_mcp.operations.joining import make_way
from culprit_mcp.operations.searches import search_to_repair
from culprit_mcp.repair.verifier import keep_verdict, verify
from culprit_mcp.results import Verification
from culprit_mcp.workspace.control import Control
from culprit_mcp.workspace.workspace import Workspace


def verify_fix(workspace: Workspace, search: str | None, options: dict[str, Any], control: Control) -> Verification:
    plan, result = search_to_repair(workspace, search, options, budget_usd=None)
    make_way(workspace, plan)
    today = workspace.snapshot().tree
    with open_check(workspace, plan.unnarrowed()) as check:
        verdict = anyio.run(verify, check, result, today, control)
    keep_verdict(workspace, verdict)
    return verdict
