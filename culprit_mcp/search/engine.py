"""The whole search: check the ends, locate the culprit, prove it, and look behind a test that is merely new."""

from culprit_mcp.search.evidence import Plan
from culprit_mcp.search.findings import Findings
from culprit_mcp.search.judge import Judge
from culprit_mcp.search.locate import are_few_and_hidden, locate
from culprit_mcp.search.passing import find_any_pass
from culprit_mcp.search.proof import Proof
from culprit_mcp.search.space import Space
from culprit_mcp.search.view import Trail, View


class Search:
    def __init__(self, space: Space, judge: Judge, trail: Trail) -> None:
        self.space, self.judge, self.trail = space, judge, trail
        self.findings = Findings()

    def run(self) -> Plan[None]:
        self.trail.names |= {self.judge.old: (0, ()), self.judge.today: (self.space.graph.today, ())}
        if ending := (yield from self.judge.open()):
            self.findings.status = ending
            return
        yield from self._investigate(self.space, self.judge)
        first = self.findings
        pinned = (
            self.space.with_test_pinned(first.hunks) if first.status == "found" and self.judge.sees_through else None
        )
        if pinned and (old := pinned.tree(0)):
            self.findings = Findings(exposed_by=first.culprit)
            self.trail.names[old] = (0, ())
            yield from self.judge.look([old])
            yield from self._investigate(pinned, self.judge.aimed_at(old, self.judge.today))
            if self.findings.status in ("never_passed", "no_regression") or self.findings.culprit == first.culprit:
                self.findings, first.test_never_passed = first, True

    def _investigate(self, space: Space, judge: Judge) -> Plan[None]:
        """Search above a floor, and raise the floor whenever a later state turns out to pass."""
        floor: int | None = 0
        while floor is not None:
            view = View(space, judge, self.trail, floor)
            self.findings = Findings(view=view, exposed_by=self.findings.exposed_by)
            floor = yield from self._search_above(view)
            if floor is not None:
                judge = judge.aimed_at(view.tree(floor) or "", judge.today)

    def _search_above(self, view: View) -> Plan[int | None]:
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
            if not has_passed and not any(judge.is_better(tree) for tree, _ in view.undos.values() if tree):
                found.status = "never_passed"
                return None
            if posterior.no_culprit >= confidence:
                found.status, found.confidence = "no_regression", posterior.no_culprit
                return None
        found.suspects = posterior.likeliest(confidence)
        return (yield from Proof(view, found).untangle())
