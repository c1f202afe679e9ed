"""Runs the agent's own wider check on a repair, and tells what the repair made fail from what failed anyway."""

from dataclasses import dataclass, field

from culprit_mcp.operations.workbench import Workbench
from culprit_mcp.repair.wider import WiderCheck, wider_check
from culprit_mcp.running.driver import Driver
from culprit_mcp.search.evidence import Batch, Job, Run
from culprit_mcp.text import listed
from shadow.redact import redact
from shadow.shell.unwrapping import unwrap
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


def find_wider_check(workbench: Workbench, before: float) -> WiderCheck | None:
    """Among the checks of the searched range and of the latest session, up to that time."""
    plan = workbench.plan
    seen = [sighting for sighting in sightings(workbench.workspace.store.timeline) if sighting.ended <= before]
    own = [one for one in seen if one.session == seen[0].session or (plan.edits and one.snapshot >= plan.edits[0])]
    bisected = redact(unwrap(plan.request.command or "").command) if plan.request.kind == "command" else ""
    return wider_check(own, bisected, plan.folder, workbench.workspace.root)


def workbench_for(check: WiderCheck, workbench: Workbench) -> Workbench:
    """The same history and the same objects, with that check."""
    request = workbench.request.model_copy(update={"command": check.command})
    plan = workbench.plan.model_copy(update={"request": request, "folder": check.folder, "readings": [check.command]})
    return Workbench(workbench.workspace, plan, workbench.repository, workbench.temporary)


async def try_wider(driver: Driver, tree: str, baselines: list[str]) -> WiderResult:
    """A failure is new when it comes twice on `tree`, and not on one of the `baselines`."""

    async def run(tree: str) -> Run:
        await driver.run(Batch([Job(tree)]))
        return driver.evidence.of(tree)[-1]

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
    if second.outcome == "pass" or not (new := new & set(second.failed_tests or [""])):
        return WiderResult("it failed once, and not in that way again", is_settled=False)
    return WiderResult("it fails newly", newly_failing=sorted(new), output=second.output)


def _why_it_tells_nothing(run: Run) -> str:
    if run.kind == "timeout":
        return "it timed out"
    return "it cannot be run in the copy" if run.outcome == "skip" or run.unrunnable else run.mistake


def _failures_beyond(run: Run, baseline: Run) -> set[str]:
    """The tests that fail only in `run`. A failure of the whole command has no name."""
    if _why_it_tells_nothing(baseline):
        return set()
    if baseline.outcome == "pass":
        return set(run.failed_tests or [""])
    # A baseline that stopped early may not have reached them.
    return run.failed_tests.keys() - baseline.failed_tests if baseline.finished >= max(run.finished, 1) else set()
