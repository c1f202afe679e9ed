"""The whole search: run the ends, follow the strategy, and look behind a test that is merely new."""

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.judges.judge import Ending, Judge
from culprit_mcp.search.logbook import Logbook
from culprit_mcp.search.space import Space
from culprit_mcp.search.strategy.opening import open_search
from culprit_mcp.search.strategy.stage import run_stage
from culprit_mcp.search.view import View


class Search:
    """One search of a history with a check. Answer the batches that `run` yields, and read `findings` at any time."""

    def __init__(self, space: Space, judge: Judge, logbook: Logbook) -> None:
        self.space = space
        self.judge = judge
        self.logbook = logbook
        self.findings = Findings()

    def open(self) -> Procedure[Ending | None]:
        """The first runs of `run`. Returns None when there is something to search for."""
        self.logbook.names[self.judge.old] = (0, ())
        self.logbook.names[self.judge.today] = (self.space.graph.today, ())
        return (yield from open_search(self.space, self.judge, self.logbook))

    def run(self) -> Procedure[None]:
        ending = yield from self.open()
        if ending:
            self.findings.status = ending
            return
        if (yield from self._search_with_missing_tests()):
            return
        self.findings = Findings()
        yield from self._run_stages(self.space, self.judge, floor=0)
        yield from self._look_behind_a_new_test()

    def may_have_exposed_a_bug(self) -> bool:
        """Whether the culprit so far adds a test, so that the search will yet look behind it."""
        found = self.findings
        if found.exposed_by is not None or found.test_never_passed or not self.judge.sees_through:
            return False
        return self.space.adds_tests(found.hunks)

    def _search_with_missing_tests(self) -> Procedure[bool]:
        """If the old end lacks the failing tests, search with them carried back. Returns whether that was done."""
        missing = self.judge.tests_missing_at_the_old_end()
        if not missing:
            return False
        arrival = self.space.arrival_of(missing)
        if arrival is None:
            return False
        searched = yield from self._search_behind(arrival, self.space.with_tests_of(arrival))
        if searched:
            self.findings.test_never_passed = self.findings.status == "never_passed"
        return searched

    def _look_behind_a_new_test(self) -> Procedure[None]:
        """A culprit that adds a test may only have exposed an older bug, so search again with the test carried back."""
        first = self.findings
        if first.culprit is None or not self.may_have_exposed_a_bug():
            return
        space = self.space.with_tests_of(first.hunks[0].node, failed_at_once=True)
        searched = yield from self._search_behind(first.culprit, space)
        if searched and self.findings.status in ("never_passed", "no_regression"):
            first.test_never_passed = True
            self.findings = first

    def _search_behind(self, arrival: int, space: Space) -> Procedure[bool]:
        """Search a space whose states all have the tests that came at `arrival`. False if they cannot run there."""
        start = _earliest_state(space, before=arrival)
        if start is None:
            return False
        floor, old = start
        earlier_findings = self.findings
        self.findings = Findings(exposed_by=arrival)
        self.logbook.names.setdefault(old, (floor, ()))
        judge = self.judge.aimed_at(old, self.judge.today)
        yield from judge.look([old])
        if judge.tests_missing_at_the_old_end():
            self.findings = earlier_findings
            return False
        yield from self._run_stages(space, judge, floor)
        culprit = self.findings.culprit
        if culprit is not None and space.graph.contains(culprit, arrival):  # The test was not late after all.
            self.findings.exposed_by = None
        return True

    def _run_stages(self, space: Space, judge: Judge, floor: int) -> Procedure[None]:
        """Search from `floor` on. If a later state passes, what broke before it was fixed: start again from there."""
        while True:
            view = View(space, judge, self.logbook, floor)
            self.findings = Findings(view=view, exposed_by=self.findings.exposed_by)
            next_floor = yield from run_stage(view, self.findings)
            if next_floor is None:
                return
            floor = next_floor
            old = view.tree(floor)
            assert old, "a floor has been run"
            judge = judge.aimed_at(old, judge.today)


def _earliest_state(space: Space, before: int) -> tuple[int, str] | None:
    """The first node whose tree can be made. A test in a source file cannot go further back than the code around it."""
    for node in range(min(before, tuning.MAX_STARTS_TRIED)):
        if tree := space.tree(node):
            return node, tree
    return None
