"""What the hook saw of a search's check when the agent ran it."""

from culprit_mcp.histories.history import History
from culprit_mcp.running.ledger import SearchPlan
from shadow.redact import redact
from shadow.shell.unwrapping import unwrap
from shadow.sightings import Sighting, sightings
from shadow.timeline import Timeline


class Seen:
    def __init__(self, timeline: Timeline, plan: SearchPlan) -> None:
        self.timeline, self.last = timeline, plan.edits[1] if plan.edits else 0
        command = plan.request.command if plan.edits and plan.request.kind == "command" else None
        same = sightings(timeline, check=redact(unwrap(command).command)) if command else []
        is_anywhere = bool(command and command.lstrip().startswith("cd "))
        # What the agent runs while the search goes on must not change its course, or a resume could not replay it.
        self._sightings = [
            seen
            for seen in same
            if seen.ended <= plan.time and seen.passed is not None and (is_anywhere or seen.folder == plan.folder)
        ]

    @property
    def passes(self) -> list[int]:
        """The earlier snapshots at which it passed, the latest first."""
        return [seen.snapshot for seen in self._sightings if seen.passed and seen.snapshot < self.last]

    def passing_node(self, history: History) -> int | None:
        nodes = (history.node_of(snapshot) for snapshot in self.passes)
        return next((node for node in nodes if node is not None and node < len(history.nodes) - 1), None)

    @property
    def failure_today(self) -> Sighting | None:
        """Its latest run, if that failed on the files as they are now."""
        if not self._sightings or (latest := self._sightings[0]).passed:
            return None
        then, now = (self.timeline.snapshot(number) for number in (latest.snapshot, self.last))
        return latest if then and now and then.tree == now.tree else None

    @property
    def has_flaked(self) -> bool:
        """Whether it passed and failed on one snapshot, with no build in between to explain that."""
        results: dict[int, list[Sighting]] = {}
        for seen in self._sightings:
            results.setdefault(seen.snapshot, []).append(seen)
        mixed = [own for own in results.values() if len({seen.passed for seen in own}) > 1]
        others = [seen.ended for seen in sightings(self.timeline) if mixed and seen.check != mixed[0][0].check]
        return any(not any(own[-1].ended < time < own[0].ended for time in others) for own in mixed)
