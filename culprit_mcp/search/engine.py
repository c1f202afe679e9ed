"""The whole search: check the ends, locate the culprit, prove it, and look behind a test that is merely new."""

from culprit_mcp.search.evidence import Procedure
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.judge import Judge
from culprit_mcp.search.locate import are_few_and_hidden, locate
from culprit_mcp.search.passing import find_any_pass
from culprit_mcp.search.proof import Proof
from culprit_mcp.search.space import Space
from culprit_mcp.search.view import Logbook, View

_STARTS_TRIED = 200  # A test that lives in a source file cannot go further back than the code around it.


class Search:
    def __init__(self, space: Space, judge: Judge, logbook: Logbook) -> None:
        self.space, self.judge, self.logbook = space, judge, logbook
        self.findings = Findings()

    def run(self) -> Procedure[None]:
        self.logbook.names |= {self.judge.old: (0, ()), self.judge.today: (self.space.graph.today, ())}
        if ending := (yield from self.judge.open()):
            self.findings.status = ending
            return
        arrival = self.space.arrival_of(missing) if (missing := self.judge.tests_missing_at_the_old_end()) else None
        if arrival is not None and (yield from self._investigate_behind(arrival, self.space.with_tests_of(arrival))):
            self.findings.test_never_passed = self.findings.status == "never_passed"
            return
        self.findings = Findings()
        yield from self._investigate(self.space, self.judge)
        first = self.findings
        if first.culprit is None or not self.judge.sees_through:
            return
        pinned = self.space.with_test_pinned(first.hunks)
        if not pinned or not (yield from self._investigate_behind(first.culprit, pinned)):
            return
        if self.findings.status in ("never_passed", "no_regression"):
            self.findings, first.test_never_passed = first, True

    def _investigate_behind(self, arrival: int, space: Space) -> Procedure[bool]:
        """Search with the tests that came at `arrival` in every state. False if they cannot be carried back."""
        floor = next((node for node in range(min(arrival, _STARTS_TRIED)) if space.tree(node)), None)
        if floor is None or not (old := space.tree(floor)):
            return False
        before, self.findings = self.findings, Findings(exposed_by=arrival)
        self.logbook.names.setdefault(old, (floor, ()))
        judge = self.judge.aimed_at(old, self.judge.today)
        yield from judge.look([old])
        if judge.tests_missing_at_the_old_end():
            self.findings = before
            return False
        yield from self._investigate(space, judge, floor)
        culprit = self.findings.culprit
        if culprit is not None and space.graph.contains(culprit, arrival):  # The test was not late after all.
            self.findings.exposed_by = None
        return True

    def _investigate(self, space: Space, judge: Judge, floor: int | None = 0) -> Procedure[None]:
        """Search above a floor, and raise the floor whenever a later state turns out to pass."""
        while floor is not None:
            view = View(space, judge, self.logbook, floor)
            self.findings = Findings(view=view, exposed_by=self.findings.exposed_by)
            floor = yield from self._search_above(view)
            if floor is not None:
                judge = judge.aimed_at(view.tree(floor) or "", judge.today)

    def _search_above(self, view: View) -> Procedure[int | None]:
        found, judge, confidence = self.findings, view.judge, view.judge.policy.confidence
        posterior = yield from locate(view, until_hidden=judge.sees_through)
        if judge.sees_through and are_few_and_hidden(view, posterior):
            found.posterior = posterior
            proof = Proof(view, found)
            if pieces := (yield from proof.pieces_at_fault(posterior.likeliest(0.95))):
                return (yield from proof.conclude(pieces[0].node, pieces))
            posterior = yield from locate(view)
        if posterior.no_culprit >= confidence and judge.is_better(judge.old):
            yield from judge.confirm_target(thoroughly=True)
            posterior = yield from locate(view)
        found.posterior, top = posterior, int(posterior.chances.argmax())
        if posterior.chances[top] >= confidence:
            found.confidence = float(posterior.chances[top])
            return (yield from Proof(view, found).conclude(top))
        if posterior.no_culprit >= confidence and judge.is_better(judge.old):
            found.status, found.confidence = "no_regression", posterior.no_culprit
            return None
        has_passed = any(tree and view.counts(node)[:, 0].any() for node, tree in view.trees.items())
        if posterior.no_culprit >= confidence or not has_passed:
            if (floor := (yield from find_any_pass(view))) is not None:
                return floor
            if not has_passed and (yield from judge.look_for_a_rarer_failure()):
                return view.floor
            if not has_passed and not any(judge.is_better(tree) for tree, _ in view.undos.values() if tree):
                found.status = "never_passed"
                return None
            if posterior.no_culprit >= confidence:
                found.status, found.confidence = "no_regression", posterior.no_culprit
                return None
        found.suspects = posterior.likeliest(confidence)
        return (yield from Proof(view, found).untangle())
