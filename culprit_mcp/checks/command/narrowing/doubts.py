"""Where a narrowed command's runs are not enough, asks the whole command, and falls back on a wider one."""

from typing import TYPE_CHECKING

from culprit_mcp.checks.command.narrowing.failures import named_failures, selections_of
from culprit_mcp.checks.command.narrowing.needed import cure_takes_away_a_used_name
from culprit_mcp.ledger.ledger import Account
from culprit_mcp.ledger.plans import Selection
from culprit_mcp.running.attempt import Attempt
from culprit_mcp.running.driver import Driver
from culprit_mcp.search.evidence import Batch, Job, Run
from culprit_mcp.search.judges.command import CommandJudge
from culprit_mcp.search.space import Part

if TYPE_CHECKING:
    from culprit_mcp.checks.command.check import CommandCheck

# Failures that move from test to test would bring new ones each time.
_MAX_ADDITIONS = 2


class Doubts:
    """About one attempt with a narrowed command. Each `about` method returns whether it has changed the plan."""

    def __init__(self, check: "CommandCheck", attempt: Attempt[CommandJudge]) -> None:
        assert check.plan.narrowing
        self._check = check
        self._narrowing = check.plan.narrowing
        self._attempt = attempt
        self._evidence = attempt.driver.evidence

    async def about_the_old_end(self) -> bool:
        """If the tests do not pass there, they may fail alone in every state, for want of a neighbour."""
        attempt, judge = self._attempt, self._attempt.judge
        if judge.is_better(judge.old):
            return False
        space = attempt.states.space
        node = space.shape.seen_passing
        if node is not None and (tree := space.tree(node)):
            if not judge.has_seen(tree):
                await attempt.run_state(tree, node)
            if judge.is_better(tree):
                return False
            if not self._check.agents_runs.has_flaked:
                return self._fall_back()
        narrowing = self._narrowing
        # The tests that are known may all be old failures, with the new one among the rest.
        if narrowing.may_be_more and not narrowing.whole_failures:
            narrowing.is_from_the_agent = True
            return self._fall_back(to_the_whole=True)  # Its run today leads to a new selection.
        if len(narrowing.selections[0].tests) < len(narrowing.failures):
            return self._fall_back()
        if judge.tests_missing_at_the_old_end() or await self._whole_does_better_on(judge.old):
            return self._fall_back()
        return False

    async def about_the_answer(self) -> bool:
        found = self._attempt.findings
        if found.status in ("never_passed", "no_regression", "error") or found.test_never_passed:
            return self._fall_back(to_the_whole=True)
        if self._lacked_the_tests():
            return self._fall_back()  # Under another name, or beside their neighbours, those states can be tested.
        first = self._attempt.first_failing_tree()
        if first and self._may_only_fail_alone(first) and await self._whole_does_better_on(first):
            return self._fall_back()
        if self._narrowing.may_be_more or self._cure_may_break_others():
            return await self._about_further_failures()
        return False

    def may_overturn_the_culprit(self) -> bool:
        """Whether `about_the_answer` would have to ask the whole command, as things stand."""
        if self._narrowing.may_be_more or self._lacked_the_tests() or self._cure_may_break_others():
            return True
        first = self._attempt.first_failing_tree()
        return first is not None and self._may_only_fail_alone(first)

    def _lacked_the_tests(self) -> bool:
        """Whether some state did, with no cure to make up for it."""
        return not self._attempt.findings.cure and any(stored.run.mistake for stored in self._attempt.driver.used)

    def _cure_may_break_others(self) -> bool:
        found = self._attempt.findings
        if found.culprit is None or found.cure is None:
            return False
        return cure_takes_away_a_used_name(self._attempt.states, found.culprit, found.hunks, found.cure)

    def _may_only_fail_alone(self, first_failing: str) -> bool:
        """A change may have made a test need its neighbour, before a later one broke it in the whole command too.

        Then the test goes on failing without the first change.
        """
        found = self._attempt.findings
        if found.culprit is None or not found.view or self._narrowing.has_flaked or found.exposed_by is not None:
            return False
        if found.undo in ("passes", "passes_without_hunks") or found.cured_with:
            return False
        without_it = found.view.today_without([Part(found.culprit)])
        if without_it is None or not self._evidence.of(without_it):
            return True
        return self._failing_on(first_failing) <= self._failing_on(without_it)

    async def _about_further_failures(self) -> bool:
        """A failure that today's hid may have an older culprit. It would show where the known ones are gone."""
        tree = self._attempt.findings.cure or self._last_passing_tree()
        if tree is None:
            return self._fall_back(to_the_whole=True)
        run = await self._run_aside(None, tree)
        failing = named_failures(run).keys()
        if run.outcome != "fail" or (failing and failing <= self._failing_on(tree)):
            return False
        selected = self._narrowing.selections[0].tests
        new = {test: kind for test, kind in named_failures(run).items() if test not in selected}
        if not new:
            return self._fall_back(to_the_whole=not failing)
        if self._narrowing.additions >= _MAX_ADDITIONS:
            return self._fall_back(to_the_whole=True)
        # The new ones need not fail today, since undoing may be what broke them. So they are not among `failures`.
        known = {test: self._narrowing.failures.get(test, "") for test in selected}
        wider = [one for one in selections_of(known | new) if set(one.tests) >= {*known, *new}]
        if await self._failed_all_along(new, wider[0]):
            return False
        self._narrowing.selections = wider
        self._narrowing.additions += 1
        self._narrowing.may_be_more = True
        return self._open_again()

    async def _failed_all_along(self, failures: dict[str, str], selection: Selection) -> bool:
        """At the old end. If they did not, the next attempt needs this run anyway."""
        run = await self._run_aside(selection, self._attempt.judge.old)
        return failures.items() <= named_failures(run).items()

    async def _whole_does_better_on(self, tree: str) -> bool:
        """Whether a test that fails there when narrowed passes in the whole command."""
        run = await self._run_aside(None, tree)
        if run.outcome == "pass":
            return not run.mistake
        failing_alone = self._failing_on(tree) & self._narrowing.failures.keys()
        return bool(run.finished and failing_alone - named_failures(run).keys())

    async def _run_aside(self, selection: Selection | None, tree: str) -> Run:
        """Other tests, or with None the whole. It is booked under their scope, where a later attempt finds it."""
        check, driver = self._check, self._attempt.driver

        async def run(job: Job, repeat: int) -> Run:
            return await check.run_selection(selection, job.tree)

        account = Account(check.plan.id, "search", check.scope_for(selection))
        stored = check.stored_runs(account.scope, "search")
        own_driver = Driver(run, check.workspace.ledger, account, driver.budget, stored, workers=1)
        try:
            (made,) = await own_driver.run(Batch([Job(tree)]))
        finally:
            driver.runs, driver.cost = own_driver.runs, own_driver.cost
        return made.run

    def _failing_on(self, tree: str) -> set[str]:
        return {test for run in self._evidence.of(tree) for test in named_failures(run)}

    def _last_passing_tree(self) -> str | None:
        view = self._attempt.findings.view
        if view is None:
            return None
        passing = [node for node in view.trees if view.has_passed(node)]
        return view.trees[max(passing)] if passing else None

    def _fall_back(self, *, to_the_whole: bool = False) -> bool:
        """To the files of the tests, or from those to the whole command."""
        self._narrowing.selections = [] if to_the_whole else self._narrowing.selections[1:]
        return self._open_again()

    def _open_again(self) -> bool:
        plan = self._check.plan
        plan.is_opened = False
        plan.widens = plan.has_an_open_range  # Another command may pass where this one did not.
        plan.reached = None
        return True
