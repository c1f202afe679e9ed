"""How the repair of a number is judged: side by side with the states that showed its shift."""

from collections.abc import Callable

from culprit_mcp.checks.verifying import gates
from culprit_mcp.checks.verifying.rule import Assessment, RepairRule
from culprit_mcp.figures import amount
from culprit_mcp.histories.states import States
from culprit_mcp.request import Request
from culprit_mcp.results import Gate, SearchResult
from culprit_mcp.running.driver import Driver
from culprit_mcp.search.evidence import Evidence, Job, Procedure
from culprit_mcp.search.judges.number import NumberJudge, Pair
from culprit_mcp.search.shifts.recovering import has_recovered, is_mostly_back
from culprit_mcp.search.space import Part
from culprit_mcp.text import counted
from shadow.redact import redact
from shadow.shell.unwrapping import unwrap


class NumberRepairRule(RepairRule):
    """The repair must win back the culprit's shift, but for the tolerance. All runs are new, as machines drift."""

    def __init__(
        self, states: States, request: Request, result: SearchResult, new_judge: Callable[[Evidence], NumberJudge]
    ) -> None:
        super().__init__(states, request, result)
        self._new_judge = new_judge
        if request.command:
            self.searched_command = redact(unwrap(request.command).command)

    async def try_out(self, driver: Driver, tree: str, attempt: int) -> tuple[Assessment, Evidence]:
        judge, shift = self._new_judge(driver.evidence), self._pair_with_the_shift()
        is_recovered = await driver.follow(self._ask(judge, tree, shift, attempt))
        own = Evidence()
        for task in judge.tasks:
            for run in driver.evidence.of(tree, task):
                own.add(Job(tree, task), run)
        ran = f"{self._result.check}: {counted(len(own), 'run')}, in turns with the states before and after the culprit"
        no_new_failures = gates.no_new_failures(self._newly_failing(judge, tree), [])
        return Assessment(self._quality(judge, tree, shift, is_recovered), no_new_failures, ran=[ran]), own

    async def is_back(self, driver: Driver, tree: str) -> bool | None:
        """A quick look after a revert."""
        return await driver.follow(
            self._ask(self._new_judge(driver.evidence), tree, self._pair_with_the_shift()), fresh=True
        )

    def _ask(self, judge: NumberJudge, tree: str, shift: Pair, attempt: int | None = None) -> Procedure[bool | None]:
        """None if one of the trees gives no number."""
        for own in (judge.today, tree, *shift):
            if not (yield from judge.try_once(own)):
                return None
        if attempt is None:
            return (yield from is_mostly_back(judge, tree, shift))
        return (yield from has_recovered(judge, tree, shift, self._request.tolerance, attempt))

    def _pair_with_the_shift(self) -> Pair:
        """Today's tree without the responsible hunks and with them, or else the measured states around the culprit."""
        result, space = self._result, self._states.space
        assert result.culprit and result.measured
        nodes = self._states.nodes_by_commit()
        culprit = nodes[result.culprit.commit]
        if result.measured.undone is not None:
            undone = space.tree(space.graph.today, [Part(culprit, hunk.index) for hunk in result.culprit.hunks])
            if undone:
                return undone, self._states.today
        measured = [nodes[state.commit] for state in result.timeline if state.value is not None]
        before = space.tree(max(node for node in measured if node != culprit and space.graph.contains(culprit, node)))
        after = space.tree(min(node for node in measured if space.graph.contains(node, culprit)))
        assert before and after
        return before, after

    def _quality(self, judge: NumberJudge, tree: str, shift: Pair, is_recovered: bool | None) -> Gate:
        measured = self._result.measured
        assert measured
        if is_recovered is None:
            whose = "the repair" if judge.has_seen(tree) and not judge.is_usable(tree) else "a state to compare it with"
            return Gate(name="quality", passed=False, detail=f"{whose} gives no number")
        lost, won = judge.size(shift), judge.size((tree, judge.today))
        now, bad = judge.number(tree), judge.number(judge.today)
        good = bad + lost if measured.higher_is_better else bad - lost
        verdict = "is back" if is_recovered else "is not seen to be back"
        detail = (
            f"the number {verdict}: it is {amount(now, measured)}, against {amount(bad, measured)} with the culprit "
            f"and {amount(good, measured)} without"
        )
        numbers = {"now": now, "bad": bad, "good": good, "share_won_back": won / lost if lost else None}
        return Gate(name="quality", passed=is_recovered, detail=detail, numbers=numbers)

    def _newly_failing(self, judge: NumberJudge, tree: str) -> list[str]:
        """What failed in every run of the repair, and in none of the unrepaired tree."""

        def failures(own: str, task: str) -> list[set[str]]:
            runs = judge.evidence.of(own, task)
            return [
                set() if run.outcome == "pass" else set(run.failed_tests or [task or "the command"]) for run in runs
            ]

        failing: set[str] = set()
        for task in judge.tasks:
            if now := failures(tree, task):
                failing |= set.intersection(*now).difference(*failures(judge.today, task))
        return sorted(failing)
