"""Finds the change at which a check began to pass: the usual search, on runs that are seen in a mirror."""

from dataclasses import replace

from culprit_mcp.search import tuning
from culprit_mcp.search.engine import Search
from culprit_mcp.search.evidence import Batch, Evidence, Job, Procedure, Run
from culprit_mcp.search.judges.command import UNFINISHED, passes_to_rule_out
from culprit_mcp.search.judges.target import Reading, TargetFailure
from culprit_mcp.search.strategy.passing import spread

_PASSES = "passes"  # The kind of failure that a pass is shown as.


class Mirror(Evidence):
    """Shows each pass as a failure, and each failure as a pass. Once it is aimed, other failures stay as they are."""

    def __init__(self, real: Evidence) -> None:
        super().__init__()
        self._real = real
        self._target: TargetFailure | None = None
        self._failing_output = ""

    @property
    def real(self) -> Evidence:
        return self._real

    def aim_at(self, failing: str, today: str) -> None:
        """At the failure of that tree. Its output goes with every pass, since the clues read it there."""
        runs = self._real.of(failing)
        self._target = TargetFailure(runs, self._real.of(today))
        self._failing_output = next((run.output for run in runs if self._target.read(run) == "fail"), "")

    def of(self, tree: str, task: str = "") -> list[Run]:
        return list(map(self._mirrored, self._real.of(tree, task)))

    def on(self, tree: str) -> list[Run]:
        return list(map(self._mirrored, self._real.on(tree)))

    def __len__(self) -> int:
        return len(self._real)

    def _mirrored(self, run: Run) -> Run:
        reading = self._read(run)
        if reading == "pass":
            output = self._failing_output or run.output
            return Run("fail", _PASSES, _PASSES, output=output, read=run.read, metrics=run.metrics)
        if reading == "fail":
            return Run("pass", output=run.output, metrics=run.metrics)
        return replace(run, outcome="skip") if run.outcome == "pass" else run

    def _read(self, run: Run) -> Reading:
        if self._target:
            return self._target.read(run)
        if run.outcome == "skip" or run.mistake:
            return "other"
        return "pass" if run.outcome == "pass" else "fail"


class FixSearch(Search):
    """Its judge reads a `Mirror`. In its findings, `never_passed` is that it fails today, as it always means."""

    def run(self) -> Procedure[None]:
        if self.judge.sees_through:
            yield from self._search_a_command()
        else:
            yield from self._search_tasks()

    def may_have_exposed_a_bug(self) -> bool:
        return False

    def _search_tasks(self) -> Procedure[None]:
        if ending := (yield from self.open()):
            self.findings.status = ending
        else:
            yield from self._run_stages(self.space, self.judge, floor=0)
        if self.findings.status in ("no_regression", "never_passed"):
            has_passed = any(run.outcome == "pass" for run in self._real.on(self.judge.today))
            self.findings.status = "no_regression" if has_passed else "never_passed"

    def _search_a_command(self) -> Procedure[None]:
        judge, mirror = self.judge, self.judge.evidence
        assert isinstance(mirror, Mirror)
        yield Batch([Job(judge.today)])
        today = self._real.of(judge.today)[0]
        if today.outcome == "skip" or today.unrunnable or today.mistake:
            self.findings.status = "error"
            return
        # If it fails today, then only some of its tests can have been fixed, since the old end.
        floor = 0 if today.outcome == "fail" else (yield from self._failing_state())
        if floor is None:
            self.findings.status = "no_regression"
        while floor is not None:
            tree = self.space.tree(floor)
            assert tree, "It has been run, or is the old end."
            yield from self._run_once(floor)
            mirror.aim_at(tree, judge.today)
            if mirror.of(judge.today)[0].kind != _PASSES:
                self.findings.status = "never_passed"
                return
            judge = judge.aimed_at(tree, judge.today)
            judge.report(judge.today)
            judge.report(tree)
            yield from self._run_stages(self.space, judge, floor)
            floor = self._state_that_still_failed()

    @property
    def _real(self) -> Evidence:
        return self.judge.evidence.real

    def _failing_state(self) -> Procedure[int | None]:
        """The old end if it fails. Or else a later state, if possible one whose code loads."""
        last = self.space.graph.today
        clues = self.space.clues([])
        between = [node for node in range(1, last) if clues.weights[node] > 0]
        hinted = [node for node in between if node == clues.seen_passing]
        unloadable = []
        for node in [0, *hinted, *spread(between)][: tuning.MAX_SCANNED_FOR_A_FAILURE]:
            failure = yield from self._run_once(node)
            if failure and node and failure.kind.startswith(UNFINISHED) and node not in hinted:
                unloadable.append(node)
            elif failure:
                return node
        if not self.judge.policy.deterministic and (yield from self._old_end_flakes()):
            return 0
        return max(unloadable, default=None)

    def _old_end_flakes(self) -> Procedure[bool]:
        old = self.judge.old
        while self._real.tally(old, [""]).share == 1 and old != self.judge.today:
            if len(self._real.of(old)) >= passes_to_rule_out(tuning.RAREST_FAILURE, self.judge.policy.confidence):
                break
            yield Batch([Job(old)])
        return any(map(_is_a_failure, self._real.of(old)))

    def _run_once(self, node: int) -> Procedure[Run | None]:
        """Returns its failure, if it has had one."""
        tree = self.space.tree(node)
        if tree is None:
            return None
        self.logbook.names.setdefault(tree, (node, ()))
        if not self._real.of(tree):
            yield Batch([Job(tree)])
            self.logbook.steps[node] = tree
        return next(filter(_is_a_failure, self._real.of(tree)), None)

    def _state_that_still_failed(self) -> int | None:
        """If the accused only changed how it fails, the last state that failed in the new way."""
        found = self.findings
        view, accused = found.view, found.suspects if found.culprit is None else [found.culprit]
        if not view or not accused:
            return None
        if found.cure and not any(map(view.has_passed, view.graph.parents[accused[0]])):
            return None  # That other failure was there before it.
        first_pass = view.first_failing_state(accused) or view.graph.today
        later = [node for node in view.trees if min(accused) <= node < first_pass and node > view.floor]
        return max((node for node in later if view.judge.may_hide_a_fault(view.trees[node] or "")), default=None)


def _is_a_failure(run: Run) -> bool:
    return run.outcome == "fail" and not run.mistake and not run.unrunnable
