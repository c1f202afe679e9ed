"""What the hook saw of a search's command when the agent ran it."""

from collections import defaultdict
from itertools import takewhile

from culprit_mcp.checks.command.likeness import as_a_run
from culprit_mcp.histories.history import History
from culprit_mcp.histories.prose import is_prose
from culprit_mcp.histories.states import States
from culprit_mcp.ledger.plans import SearchPlan
from culprit_mcp.search.evidence import Run
from shadow.redact import redact
from shadow.shell.unwrapping import unwrap
from shadow.sightings import Sighting, sightings
from shadow.timeline import Timeline

_FAILURES_READ = 20  # The earliest tell the most, and each takes a reading of its output.


class AgentsRuns:
    """The agent's own runs of the command. In a search of commits, only `failure_on` tells anything."""

    def __init__(self, timeline: Timeline, plan: SearchPlan, command: str) -> None:
        self._timeline = timeline
        self._last_snapshot = plan.edits[1] if plan.edits else 0
        self._all_runs: list[Sighting] = []  # The latest first.
        chooses_its_folder = command.lstrip().startswith("cd ")
        for seen in sightings(timeline, check=redact(unwrap(command).command)):
            # What the agent runs while the search goes on must not change its course, or a resume could not replay it.
            came_before = seen.ended <= plan.time
            if came_before and seen.passed is not None and (chooses_its_folder or seen.folder == plan.folder):
                self._all_runs.append(seen)
        self._runs = self._all_runs if plan.edits else []

    @property
    def passes(self) -> list[int]:
        """The earlier snapshots at which it passed, the latest first."""
        return [seen.snapshot for seen in self._runs if seen.passed and seen.snapshot < self._last_snapshot]

    def passing_node(self, history: History) -> int | None:
        """The latest state before today's at which it passed."""
        for snapshot in self.passes:
            node = history.node_of(snapshot)
            if node is not None and node < len(history.nodes) - 1:
                return node
        return None

    def last_failing_node(self, history: History) -> int | None:
        nodes = (history.node_of(seen.snapshot) for seen in self._runs if not seen.passed)
        return next((node for node in nodes if node is not None), None)

    def failing_nodes(self, history: History) -> dict[int, Run]:
        """How it failed on each state since it last passed, as far as the agent's output shows."""
        since_the_pass = list(takewhile(lambda seen: not seen.passed, self._runs))
        by_node = {history.node_of(seen.snapshot): seen for seen in since_the_pass[-_FAILURES_READ:]}
        return {node: as_a_run(seen.output) for node, seen in by_node.items() if node is not None}

    @property
    def failure_today(self) -> Sighting | None:
        """Its latest run, if that failed on the files as they are now."""
        if not self._runs or self._runs[0].passed:
            return None
        then = self._timeline.snapshot(self._runs[0].snapshot)
        now = self._timeline.snapshot(self._last_snapshot)
        return self._runs[0] if then and now and then.tree == now.tree else None

    def failure_on(self, states: States) -> Sighting | None:
        """Its latest run, if that failed on the last of these states, or on one that differs only in documents.

        After any other change, more tests may fail than the agent saw.
        """
        if self.failure_today or not self._all_runs or self._all_runs[0].passed:
            return self.failure_today
        then = self._timeline.snapshot(self._all_runs[0].snapshot)
        if then and all(is_prose(file.path) for file in states.objects.changes(then.tree, states.today, renames=False)):
            return self._all_runs[0]
        return None

    @property
    def has_flaked(self) -> bool:
        """Whether it passed and failed on one snapshot, with no other command in between that may have built."""
        by_snapshot: defaultdict[int, list[Sighting]] = defaultdict(list)
        for seen in self._runs:
            by_snapshot[seen.snapshot].append(seen)
        mixed = [runs for runs in by_snapshot.values() if len({seen.passed for seen in runs}) > 1]
        return any(not self._ran_something_between(runs[-1], runs[0]) for runs in mixed)

    def _ran_something_between(self, first: Sighting, last: Sighting) -> bool:
        others = (seen for seen in sightings(self._timeline) if seen.check != first.check)
        return any(first.ended < seen.ended < last.ended for seen in others)
