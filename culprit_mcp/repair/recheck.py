"""Runs a search's check once more, on the disk as it is now."""

import anyio

from culprit_mcp.checks.registry import open_check
from culprit_mcp.ledger.ledger import Account
from culprit_mcp.results import SearchResult
from culprit_mcp.running.driver import Driver
from culprit_mcp.running.stops import Budget, Stop
from culprit_mcp.workspace.control import Control
from culprit_mcp.workspace.workspace import Workspace


def passes_now(workspace: Workspace, result: SearchResult, control: Control, seconds: float | None) -> bool | None:
    """None when that could not be told within `seconds`."""
    plan = workspace.ledger.plan(result.search)
    today = workspace.snapshot()
    with open_check(workspace, plan.unnarrowed()) as check:
        tree = check.states.space.trees.shaped(today.tree)
        account = Account(plan.id, "revert", check.scope)
        stored = check.stored_runs(account.scope, "search")  # The proof may have run this very tree.

        async def run() -> bool | None:
            async with check.running():
                budget = Budget(seconds=seconds, cancelled=control.cancelled)
                driver = Driver(check.run, workspace.ledger, account, budget, stored, workers=1)
                return await check.passes_on(tree, result, driver)

        try:
            return anyio.run(run)
        except Stop:
            return None
