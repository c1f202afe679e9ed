"""One pass of the engine over a plan. When the plan changes, a new attempt replays the runs that still apply."""

from dataclasses import dataclass
from typing import TypeVar

from culprit_mcp.operations.workbench import Workbench
from culprit_mcp.running.driver import Driver
from culprit_mcp.running.stops import Stop
from culprit_mcp.search.command_judge import CommandJudge
from culprit_mcp.search.engine import Search
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.judge import Judge

T = TypeVar("T")


@dataclass
class Attempt:
    search: Search
    driver: Driver
    stop: Stop | None = None
    is_borne_out: bool = False  # Fresh runs have confirmed what its answer rests on.

    @property
    def judge(self) -> Judge:
        view = self.search.findings.view
        return view.judge if view else self.search.judge

    @property
    def command_judge(self) -> CommandJudge:
        """The judge of the two ends, in a search of a command."""
        assert isinstance(self.search.judge, CommandJudge)
        return self.search.judge

    @property
    def reused_trees(self) -> set[str]:
        return {run.job.tree for run in self.driver.used if not run.own}

    @property
    def accused(self) -> list[int]:
        """The culprit, or else the suspects."""
        found = self.search.findings
        return found.suspects if found.culprit is None else [found.culprit]

    def first_failing_tree(self) -> str | None:
        """The earliest state that holds all the accused and was seen to fail."""
        view = self.search.findings.view
        if not (view and self.accused):
            return None
        later = (node for node in sorted(view.trees) if all(view.graph.contains(node, own) for own in self.accused))
        return next((view.trees[node] for node in later if view.counts(node)[:, 1].any()), view.judge.today)

    def deciding_trees(self) -> set[str]:
        """The states on both sides of the accused, and the trees on which undoing them was tried."""
        found, view = self.search.findings, self.search.findings.view
        if not (view and self.accused):
            return set()
        nodes = [near for node in self.accused for near in (node, *view.graph.parents[node])]
        trees = {found.cure, *(view.trees.get(node) for node in nodes)}
        if found.undo != "passes" or found.test_never_passed:  # Then it is also said that other things do not help.
            first = min(self.accused)
            earlier = [node for node in view.trees if node != first and view.graph.contains(first, node)]
            last_passing = max((node for node in earlier if view.counts(node)[:, 0].any()), default=view.floor)
            trees |= {view.trees[last_passing], self.first_failing_tree()}
            trees |= {run.job.tree for run in self.driver.used} - set(view.trees.values())
        return {tree for tree in trees if tree}

    def withdraw_unconfirmed_answer(self) -> None:
        """For a search that stopped. Only a command's answer from its own runs needs no reruns."""
        found, own = self.search.findings, {run.job.tree for run in self.driver.used if run.own}
        deciding = self.deciding_trees() if self.accused else self.reused_trees
        if self.is_borne_out or (isinstance(self.judge, CommandJudge) and deciding & self.reused_trees <= own):
            return
        self.search.findings = Findings(view=found.view, suspects=self.accused)

    async def afresh(self, plan: Procedure[T]) -> T:
        """Follow `plan` with new runs alone."""
        while True:
            try:
                batch = next(plan)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            await self.driver.run(batch, fresh=True)

    async def run_state(self, tree: str, node: int) -> None:
        """One more look at a tree that was made from `node`."""
        self.search.logbook.names.setdefault(tree, (node, ()))
        await self.driver.follow(self.search.judge.look([tree]))

    def name(self, workbench: Workbench, tree: str) -> str:
        node, parts = self.search.logbook.names[tree]
        history = workbench.history
        name = "today" if node == len(history.nodes) - 1 else history.label(node)
        undone = []
        for change in sorted({part.node for part in parts if workbench.space.graph.contains(node, part.node)}):
            hunks = [str(part.hunk + 1) for part in parts if part.node == change and part.hunk is not None]
            undone.append(f"hunk {'+'.join(hunks)} of {history.label(change)}" if hunks else history.label(change))
        return f"{name} without {', '.join(undone)}" if undone else name
