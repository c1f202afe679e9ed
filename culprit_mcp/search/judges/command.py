"""Reads a command's runs: a pass, today's failure, or some other failure that says nothing about it."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import cycle, islice

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Batch, Evidence, Job, Procedure, Run
from culprit_mcp.search.graph import Floats
from culprit_mcp.search.judges.judge import Ending, Judge, Policy, counts_of_one_task
from culprit_mcp.search.judges.target import Reading, TargetFailure, error_class
from culprit_mcp.search.model import rates

# The errors of code that does not load.
UNFINISHED = ("SyntaxError", "IndentationError", "ImportError", "ModuleNotFoundError", "NameError", "ReferenceError")
_WORDS = {"pass": "passes", "fail": "fails", "other": "fails in another way"}
_MIRRORED_WORDS = _WORDS | {"pass": "fails", "fail": "passes"}
_ALMOST_ALWAYS = 1 - 1e-9  # A failure rate of 1 would take the logarithm of 0.


def passes_to_rule_out(rate: float, confidence: float) -> int:
    """How many passes in a row rule out a failure rate: the least n with (1 - rate)^n ≤ 1 - confidence."""
    chance_of_a_pass = 1 - min(rate, _ALMOST_ALWAYS)
    return max(1, math.ceil(math.log(1 - confidence) / math.log(chance_of_a_pass)))


class CommandJudge(Judge):
    """The judge of a command, which is one task that may be flaky and may fail in several ways."""

    def __init__(self, evidence: Evidence, policy: Policy, old: str, today: str) -> None:
        super().__init__(evidence, policy, old, today)
        if policy.deterministic:
            self.rates = rates.STEADY
            self.passes_needed = 1
        else:
            self.rates = rates.for_a_command(policy.steady)
            self.passes_needed = passes_to_rule_out(tuning.RAREST_FAILURE, policy.confidence)
        self._target: TargetFailure | None = None
        self._runs_behind_target = (0, 0)
        self._looked_at: set[str] = set()

    @property
    def width(self) -> int:
        return max(1, self.policy.width // self.policy.runs)

    @property
    def target(self) -> TargetFailure:
        """The failure to search for. It may change whenever an end is run again."""
        today = self.evidence.of(self.today)
        old = self.evidence.of(self.old)
        runs = (len(today), len(old))
        if self._target is None or runs != self._runs_behind_target:
            self._target = TargetFailure(today, old)
            self._runs_behind_target = runs
        return self._target

    def first_look(self) -> Procedure[None]:
        """Run today's tree, and with workers to spare the old end too."""
        if not self.has_seen(self.today):
            yield from self.look(list(islice(cycle([self.today, self.old]), self.width)))

    def open(self) -> Procedure[Ending | None]:
        ending = yield from self.wait_for_a_failure()
        if ending:
            return ending
        if not self.has_seen(self.old):
            yield from self.look([self.old])
        # A command that an edit deleted is a regression. One that is missing at both ends is a mistake.
        both_ends = self.evidence.of(self.today) + self.evidence.of(self.old)
        if all(run.unrunnable for run in both_ends):
            return "error"
        return None

    def wait_for_a_failure(self) -> Procedure[Ending | None]:
        """Run today's tree until it fails, or has passed often enough."""
        yield from self.first_look()

        def outcomes() -> list[str]:
            return [run.outcome for run in self.evidence.of(self.today)]

        while "fail" not in outcomes():
            if "pass" not in outcomes():
                return "error"
            missing = self.passes_needed - len(outcomes())
            if missing <= 0 or sum(run.seconds for run in self.evidence.of(self.today)) >= self.policy.patience:
                return "no_regression"
            jobs = [Job(self.today)] * min(missing, self.policy.width)
            yield Batch(jobs, matters=lambda job: "fail" not in outcomes())
        return None

    def look(self, trees: list[str], matters: Callable[[str], bool] = lambda tree: True) -> Procedure[None]:
        wanted = Counter(trees)
        jobs = []
        for tree, count in wanted.items():
            short_of_a_step = self.policy.runs - len(self.evidence.of(tree))
            jobs += [Job(tree)] * max(count, short_of_a_step)
        self._looked_at.update(trees)
        yield Batch(jobs, matters=lambda job: matters(job.tree))
        for tree in wanted:
            self.report(tree)

    def report(self, tree: str) -> None:
        if runs := self.evidence.of(tree):
            self.say(tree, self._describe(runs))

    def confirm_target(self, *, thoroughly: bool = False) -> Procedure[None]:
        if self.policy.deterministic:
            return
        while len(self.evidence.of(self.today)) < self.passes_needed:
            if thoroughly:
                yield from self.look([self.today] * self.width)
            elif self._target_is_in_doubt():
                yield from self.look([self.today])
            else:
                return

    def _target_is_in_doubt(self) -> bool:
        """Other states failing in another way may mean that today's first failure was the odd one out."""
        today = self.readings(self.today)
        lead = today.count("fail") + self.policy.failures_seen - today.count("other")
        runs = [run for tree in self._looked_at if not self._is_skipped(tree) for run in self.evidence.of(tree)]
        strays = sum(map(self.target.is_a_stray, runs))
        enough = tuning.CONTESTED_TARGET_LEAD if "other" in today else tuning.TARGET_LEAD
        return lead <= strays and lead < enough

    def tests_missing_at_the_old_end(self) -> list[str]:
        runs = self.evidence.of(self.old)
        if runs and all(run.mistake for run in runs):
            return list(self.target.tests)
        return []

    def look_for_a_rarer_failure(self) -> Procedure[bool]:
        only_elsewhere = self._failing_tests(self._looked_at) - self._failing_tests([self.old, self.today])
        if self.policy.deterministic or not only_elsewhere:
            return False
        while len(self.evidence.of(self.today)) < self.passes_needed * tuning.RARER_FAILURE_EFFORT:
            yield from self.look([self.today])
            if only_elsewhere & self._failing_tests([self.today]):
                return True
        return False

    def readings(self, tree: str) -> list[Reading]:
        return list(map(self.target.read, self.evidence.of(tree)))

    def counts(self, tree: str) -> Floats:
        readings = self.readings(tree)
        passes = readings.count("pass")
        failures = readings.count("fail")
        if self.policy.deterministic and failures:  # The model has no room for both, so the failure wins.
            passes = 0
        return counts_of_one_task(passes, failures)

    def chance_usable(self, tree: str) -> float:
        readings = self.readings(tree)
        others = readings.count("other")
        if not others:
            return 1
        if others < len(readings):  # It can give a result. Two more are assumed, so that one flake weighs little.
            return 1 - others / (len(readings) + 2)
        if self.policy.deterministic or self._is_skipped(tree):
            return 0
        # Either the state is half-finished, or an unrelated flake struck each time. Bayes' rule weighs the two.
        last = self.evidence.of(tree)[-1]
        if self._comes_and_goes(last.signature):
            flake = tuning.KNOWN_FLAKE_RATE
            unlucky = flake**others
        elif self._does_not_load(last):
            return 0
        else:  # Each time that it came again on another tree speaks against a flake too.
            flake = tuning.UNKNOWN_FLAKE_RATE
            unlucky = flake**others * tuning.KNOWN_FLAKE_RATE ** self._repeats_of(last.signature, besides=tree)
        unlucky *= 1 - tuning.BROKEN_STATES
        return (1 - flake) * unlucky / (unlucky + tuning.BROKEN_STATES)

    def failures(self) -> list[Run]:
        return self._runs_read_as("fail", self.today)

    def aimed_at(self, old: str, today: str) -> "CommandJudge":
        policy = self.policy
        if today != self.today:
            policy = replace(policy, failures_seen=0)
            if policy.steady >= tuning.STEADY_BY_DEFAULT and not self.has_met_a_flake():
                policy = replace(policy, steady=tuning.STEADY_AFTER_A_SEARCH)
        judge = CommandJudge(self.evidence, policy, old, today)
        judge.say = self.say
        return judge

    def is_better(self, tree: str) -> bool:
        target = self.target
        for run in self.evidence.of(tree):
            if target.read(run) == "pass":
                return True
            if target.spares_a_test(run):
                return True
        return False

    def fails_by_a_fault(self, tree: str) -> bool:
        if self.has_failed(tree):
            return True
        return any(not self._is_unfinished(kind) for kind in self._kinds_of_failure(tree))

    def may_hide_a_fault(self, tree: str) -> bool:
        runs = self.evidence.of(tree)
        if not runs or self.has_result(tree) or self._is_skipped(tree):
            return False
        return not any(self._does_not_load(run) or self._comes_and_goes(run.signature) for run in runs)

    def has_met_a_flake(self) -> bool:
        return any(len({run.signature for run in self.evidence.of(tree)}) > 1 for tree in self._looked_at)

    def is_clean(self, tree: str) -> bool:
        always_failed = {test for run in self.evidence.of(self.old) for test in run.failed_tests}
        return any(always_failed.issuperset(run.failed_tests) for run in self._runs_read_as("pass", tree))

    def _runs_read_as(self, reading: Reading, tree: str) -> list[Run]:
        return [run for run in self.evidence.of(tree) if self.target.read(run) == reading]

    def _failing_tests(self, trees: Iterable[str]) -> set[str]:
        """All that failed in those runs of these trees that show the target."""
        return {test for tree in trees for run in self._runs_read_as("fail", tree) for test in run.failed_tests}

    def _kinds_of_failure(self, tree: str) -> list[str]:
        """How the target's tests failed there. If it has none, the exceptions with which whole runs did."""
        tests = self.target.tests
        failed = [run for run in self.evidence.of(tree) if run.outcome == "fail"]
        if tests:
            return [kind for run in failed for test, kind in run.failed_tests.items() if test in tests]
        return [run.kind for run in failed if run.kind.isidentifier()]

    def _is_unfinished(self, kind: str) -> bool:
        """Where today's failure is of such a kind itself, that kind says nothing of being half-finished."""
        todays = {error_class(kind) for kind in self.target.tests.values()}
        return kind.startswith(tuple(name for name in UNFINISHED if name not in todays))

    def _does_not_load(self, run: Run) -> bool:
        """Such a failure is no flake, and hides no fault."""
        return all(map(self._is_unfinished, run.failed_tests.values() or [run.kind]))

    def _repeats_of(self, signature: str, besides: str) -> int:
        """How often a tree that had failed in this way did so again."""
        trees = self._looked_at - {besides}
        counts = [sum(run.signature == signature for run in self.evidence.of(tree)) for tree in trees]
        return sum(count - 1 for count in counts if count)

    def _is_skipped(self, tree: str) -> bool:
        """Whether its runs tested nothing, so that another would not either."""
        return all(run.outcome == "skip" or run.mistake for run in self.evidence.of(tree))

    def _comes_and_goes(self, signature: str) -> bool:
        """Whether some tree has failed in this way on one run and not on another."""
        for tree in self._looked_at:
            signatures = {run.signature for run in self.evidence.of(tree)}
            if signature in signatures and len(signatures) > 1:
                return True
        return False

    def _describe(self, runs: list[Run]) -> str:
        if len(runs) == 1:
            return self._word_for(runs[0])
        words = Counter(self._word_for(run) for run in runs)
        return ", ".join(f"{word} ({count} of {len(runs)})" for word, count in words.items())

    def _word_for(self, run: Run) -> str:
        if run.outcome == "skip":
            return "cannot be tested"
        words = _WORDS if self.evidence.real is self.evidence else _MIRRORED_WORDS
        return words[self.target.read(run)]
