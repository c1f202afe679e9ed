"""Runs a search's check once more, on the disk as it is now."""

import anyio

from culprit_mcp.operations.workbench import open_workbench
from culprit_mcp.operations.workspace import Control, Workspace
from culprit_mcp.results import SearchResult
from culprit_mcp.running.driver import Account, Driver
from culprit_mcp.running.stops import Budget, Stop
from culprit_mcp.search.command_judge import passes_to_rule_out
from culprit_mcp.search.evidence import Batch, Job
from culprit_mcp.search.statistics import share


def is_flaky(result: SearchResult) -> bool:
    return any(state.passed and state.failed for state in result.timeline)


def runs_against_luck(result: SearchResult, confidence: float) -> int:
    """The rate is itself an estimate, so a somewhat lower one is ruled out."""
    return passes_to_rule_out(max(0.75 * (result.failure_rate or 1), 0.05), confidence) if is_flaky(result) else 1


def passes_now(workspace: Workspace, result: SearchResult, control: Control, seconds: float | None) -> bool | None:
    plan = workspace.ledger.plan(result.search)
    today = workspace.snapshot()
    with open_workbench(workspace, plan) as workbench:
        tree = workbench.space.shaped(today.tree)
        evaluation = result.evaluation
        tasks = evaluation.telling if evaluation else [""] * runs_against_luck(result, plan.request.confidence)
        # The proof has usually run this very tree.
        stored = workbench.stored_runs(workbench.scope, ("search",), others=False)

        async def run() -> Driver:
            async with workbench.runner() as runner:
                account = Account(workspace.ledger, plan.id, "revert", workbench.scope)
                driver = Driver(runner, account, Budget(seconds=seconds, cancelled=control.cancelled), stored, 1)
                await driver.run(Batch([Job(tree, task) for task in tasks]))
                return driver

        try:
            evidence = anyio.run(run).evidence
        except Stop:
            return None
    rate = evidence.tally(tree, sorted(set(tasks)))
    if not rate[1] or (not evaluation and any(run.mistake for run in evidence.on(tree))):
        return None
    if not evaluation:
        return rate[0] == rate[1]
    ends = [share((state.passed, state.passed + state.failed)) for state in (result.timeline[0], result.timeline[-1])]
    return share(rate) > sum(ends) / 2
