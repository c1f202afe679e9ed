"""One pass of the engine over a plan. When the plan changes, a new attempt replays the runs that still apply."""

from typing import Generic, TypeVar, cast

from culprit_mcp.histories.states import States
from culprit_mcp.running.driver import Driver
from culprit_mcp.running.stops import Stop
from culprit_mcp.search.engine import Search
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.judges.judge import Judge
from culprit_mcp.search.logbook import Logbook
from culprit_mcp.search.space import nodes_of
from culprit_mcp.search.view import View

J = TypeVar("J", bound=Judge)


class Attempt(Generic[J]):
    """The engine at work on some states, with the driver that gets its runs."""

    def __init__(
        self, states: States, judge: J, engine: type[Search], driver: Driver, reusable_trees: set[str]
    ) -> None:
        self.states = states
        self.judge = judge  # Of the range's two ends.
        self.driver = driver
        self.logbook = Logbook(stored=reusable_trees)
        self.logbook.names |= {states.old: (0, ()), states.today: (states.today_node, ())}
        self.search = engine(states.space, judge, self.logbook)
        self.stop: Stop | None = None
        self.is_confirmed = False  # Fresh runs have borne out what its answer rests on.

    @property
    def findings(self) -> Findings:
        return self.search.findings

    @property
    def last_judge(self) -> J:
        """The search may have moved its good end since it began, as when it met a later state that passes."""
        view = self.findings.view
        return cast(J, view.judge) if view else self.judge

    @property
    def reused_trees(self) -> set[str]:
        return {run.job.tree for run in self.driver.used if not run.own}

    @property
    def freshly_run_trees(self) -> set[str]:
        return {run.job.tree for run in self.driver.used if run.own}

    @property
    def accused(self) -> list[int]:
        """The culprit, or else the suspects."""
        found = self.findings
        return found.suspects if found.culprit is None else [found.culprit]

    def first_failing_tree(self) -> str | None:
        """The earliest state that holds all the accused and was seen to fail."""
        view = self.findings.view
        if not (view and self.accused):
            return None
        node = view.first_failing_state(self.accused)
        return view.judge.today if node is None else view.trees[node]

    def deciding_trees(self) -> set[str]:
        """The states on both sides of the accused, and the trees on which undoing them was tried."""
        found, view = self.findings, self.findings.view
        if not (view and self.accused):
            return set()
        nodes = [near for node in self.accused for near in (node, *view.graph.parents[node])]
        trees = {found.cure, *(view.trees.get(node) for node in nodes)}
        # Such an answer also says that other things do not help, so it rests on more runs.
        if found.undo != "passes" or found.test_never_passed:
            trees |= {self._last_passing_tree(view), self.first_failing_tree()}
            trees |= {run.job.tree for run in self.driver.used} - set(view.trees.values())
        return {tree for tree in trees if tree}

    def withdraw_answer(self) -> None:
        """The accused become mere suspects."""
        self.search.findings = Findings(view=self.findings.view, suspects=self.accused)

    async def run_state(self, tree: str, node: int) -> None:
        """One more look at a tree that was made from `node`."""
        self.logbook.names.setdefault(tree, (node, ()))
        await self.driver.follow(self.judge.look([tree]))

    def name(self, tree: str) -> str:
        """Such as "edit 4" or "today without hunk 2 of edit 13"."""
        history, graph = self.states.history, self.states.space.graph
        node, parts = self.logbook.names[tree]
        name = "today" if node == self.states.today_node else history.label(node)
        undone = []
        for change in nodes_of(part for part in parts if graph.contains(node, part.node)):
            hunks = [str(part.hunk + 1) for part in parts if part.node == change and part.hunk is not None]
            label = history.label(change)
            undone.append(f"hunk {'+'.join(hunks)} of {label}" if hunks else label)
        return f"{name} without {', '.join(undone)}" if undone else name

    def _last_passing_tree(self, view: View) -> str | None:
        first = min(self.accused)
        earlier = [node for node in view.trees if node != first and view.graph.contains(first, node)]
        passing = [node for node in earlier if view.has_passed(node)]
        return view.trees[max(passing, default=view.floor)]
