"""Runs the agent's own wider check on a repair, and tells what the repair made fail from what failed anyway."""

from dataclasses import dataclass, field
from typing import Any

from culprit_mcp.checks.check import Check
from culprit_mcp.checks.command.check import CommandCheck
from culprit_mcp.repair.wider import WiderCheck, wider_check
from culprit_mcp.running.driver import Driver
from culprit_mcp.search.evidence import Batch, Job, Run
from culprit_mcp.text import listed
from shadow.sightings import sightings


@dataclass(frozen=True)
class WiderResult:
    """What came of the wider check."""

    said: str
    has_run: bool = True
    is_settled: bool = True  # False when the agent should still run it, and look at the outcome.
    newly_failing: list[str] = field(default_factory=list)
    output: str = ""


def not_run(reason: str) -> WiderResult:
    return WiderResult(reason, has_run=False, is_settled=False)


def find_wider_check(check: Check[Any], searched_command: str | None, *, before: float) -> WiderCheck | None:
    """Among the agent's checks in the searched range and in the latest session, up to that time."""
    plan, workspace = check.plan, check.workspace
    seen = [sighting for sighting in sightings(workspace.store.timeline) if sighting.ended <= before]
    recent = [one for one in seen if one.session == seen[0].session or (plan.edits and one.snapshot >= plan.edits[0])]
    return wider_check(recent, searched_command, plan.folder, workspace.root)


def check_for(wider: WiderCheck, searched: Check[Any]) -> CommandCheck:
    """Of the same history, in the same scratch repository."""
    request = searched.request.model_copy(update={"command": wider.command})
    plan = searched.plan.model_copy(update={"request": request, "folder": wider.folder, "readings": [wider.command]})
    return CommandCheck(searched.workspace, searched.repository, plan)


async def try_wider(driver: Driver, tree: str, baselines: list[str]) -> WiderResult:
    """A failure is new when it comes twice on `tree`, and not on one of the `baselines`."""

    async def run(tree: str) -> Run:
        (stored,) = await driver.run(Batch([Job(tree)]))
        return stored.run

    first = await run(tree)
    if reason := _why_it_tells_nothing(first):
        return not_run(reason)
    if first.outcome == "pass":
        return WiderResult("it passes")
    new: set[str] = set()
    for baseline in baselines:
        new |= _failures_beyond(first, await run(baseline))
    if not new:
        failing = f" ({listed(list(first.failed_tests), 5)})" if first.failed_tests else ""
        return WiderResult(f"it fails{failing}, but nothing in it was seen to fail newly", is_settled=False)
    second = await run(tree)
    new &= _failures_of(second)
    if not new:
        return WiderResult("it failed once, and not in that way again", is_settled=False)
    return WiderResult("it fails newly", newly_failing=sorted(new), output=second.output)


def _why_it_tells_nothing(run: Run) -> str:
    if run.kind == "timeout":
        return "it timed out"
    if run.outcome == "skip" or run.unrunnable:
        return "it cannot be run in the copy"
    return run.mistake


def _failures_of(run: Run) -> set[str]:
    """A failure of the whole command has no name."""
    if run.outcome == "pass":
        return set()
    return set(run.failed_tests) or {""}


def _failures_beyond(run: Run, baseline: Run) -> set[str]:
    """The tests that fail only in `run`."""
    if _why_it_tells_nothing(baseline):
        return set()
    if baseline.outcome == "pass":
        return _failures_of(run)
    if baseline.finished < max(run.finished, 1):  # It stopped early, and may not have reached them.
        return set()
    return run.failed_tests.keys() - baseline.failed_tests
