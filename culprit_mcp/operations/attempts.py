"""One pass of the engine over a plan. When the plan changes, a new attempt replays the runs that still apply."""

from dataclasses import dataclass

from culprit_mcp.operations.workbench import Workbench
from culprit_mcp.running.driver import Driver
from culprit_mcp.running.stops import Stop
from culprit_mcp.search.command_judge import CommandJudge
from culprit_mcp.search.engine import Search
from culprit_mcp.search.judge import Judge


@dataclass
class Attempt:
    search: Search
    driver: Driver
    stop: Stop | None = None

    @property
    def judge(self) -> Judge:
        view = self.search.findings.view
        return view.judge if view else self.search.judge

    @property
    def command_judge(self) -> CommandJudge:
        """The judge of the two ends, in a search of a command."""
        assert isinstance(self.search.judge, CommandJudge)
        return self.search.judge

    async def run_state(self, tree: str, node: int) -> None:
        """One more look at a tree that was made from `node`."""
        self.search.trail.names.setdefault(tree, (node, ()))
        await self.driver.follow(self.search.judge.look([tree]))

    def name(self, workbench: Workbench, tree: str) -> str:
        node, parts = self.search.trail.names[tree]
        history = workbench.history
        name = "today" if node == len(history.nodes) - 1 else history.label(node)
        undone = []
        for change in sorted({part.node for part in parts if workbench.space.graph.contains(node, part.node)}):
            hunks = [str(part.hunk + 1) for part in parts if part.node == change and part.hunk is not None]
            undone.append(f"hunk {'+'.join(hunks)} of {history.label(change)}" if hunks else history.label(change))
        return f"{name} without {', '.join(undone)}" if undone else name
