"""Reads a command's runs: a pass, today's failure, or some other failure that says nothing about it."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import Literal, TypeVar

import numpy as np

from culprit_mcp.search import rates
from culprit_mcp.search.evidence import Batch, Evidence, Job, Procedure, Run
from culprit_mcp.search.graph import Floats
from culprit_mcp.search.judge import Ending, Judge, Policy

Reading = Literal["pass", "fail", "other"]
H = TypeVar("H", bound=Hashable)
# "It passes now" means that a failure at least this frequent would have shown.
RAREST_FAILURE = 0.25
_BROKEN_STATES = 0.2
# The errors of code that does not load.
_UNFINISHED = ("SyntaxError", "IndentationError", "ImportError", "ModuleNotFoundError", "NameError", "ReferenceError")


def passes_to_rule_out(rate: float, confidence: float) -> int:
    """How many passes in a row make a failure rate of `rate` unbelievable."""
    return max(1, math.ceil(math.log(1 - confidence) / math.log(1 - min(rate, 1 - 1e-9))))


class Target:
    """Today's failure: of those seen today, the one that has risen most since the old end."""

    def __init__(self, today: list[Run], old: list[Run]) -> None:
        failed = [run for run in today if run.outcome == "fail"]
        # Output that never repeats holds something random, so only the kind of error can be compared.
        self.coarse = len(failed) >= 3 and len({run.signature for run in failed}) == len(failed)
        with_tests = [run for run in failed if run.failed_tests]
        self.tests: dict[str, str] = {}
        self.known_tests = {item for run in with_tests for item in self._tests(run).items()}
        self.finished = max((run.finished for run in with_tests), default=0)
        if 2 * len(with_tests) >= len(failed) > 0:
            self.tests = dict(_most_risen(today, old, lambda run: self._tests(run).items()))
        self.marks = _most_risen(today, old, lambda run: [self._mark(run)] if run.outcome == "fail" else [])[:1]

    def read(self, run: Run) -> Reading:
        if run.outcome != "fail":
            return "pass" if run.outcome == "pass" and not run.mistake else "other"
        if not self.tests:
            return "fail" if self._mark(run) in self.marks else "other"
        same = [self.tests[test] == kind for test, kind in self._tests(run).items() if test in self.tests]
        if same:
            return "fail" if any(same) else "other"
        return "pass" if self.reached_the_tests(run) else "other"

    def reached_the_tests(self, run: Run) -> bool:
        """Failures that occur beside today's cannot be masking it, and nor can any in a run that went to the end."""
        alongside = self.known_tests.issuperset(self._tests(run).items())
        return bool(run.failed_tests) and (alongside or run.finished >= self.finished > 0)

    def _tests(self, run: Run) -> dict[str, str]:
        return {test: kind.partition(":")[0] if self.coarse else kind for test, kind in run.failed_tests.items()}

    def _mark(self, run: Run) -> str:
        return run.kind if self.coarse else run.signature


def _most_risen(today: list[Run], old: list[Run], marks: Callable[[Run], Iterable[H]]) -> list[H]:
    now, then = (Counter(mark for run in runs for mark in marks(run)) for runs in (today, old))
    rise = {mark: (count / len(today) - then[mark] / max(len(old), 1), count) for mark, count in now.items()}
    best = max(rise.values(), default=(0.0, 0))
    return [mark for mark in rise if rise[mark] == best]


class CommandJudge(Judge):
    def __init__(self, evidence: Evidence, policy: Policy, old: str, today: str) -> None:
        super().__init__(evidence, policy, old, today)
        self.rates = rates.STEADY if policy.deterministic else rates.COMMAND
        self.passes_needed = 1 if policy.deterministic else passes_to_rule_out(RAREST_FAILURE, policy.confidence)
        self._target: tuple[tuple[int, int], Target] | None = None
        self._looked: dict[str, None] = {}

    @property
    def width(self) -> int:
        return max(1, self.policy.width // self.policy.runs)

    @property
    def target(self) -> Target:
        today, old = self.evidence.of(self.today), self.evidence.of(self.old)
        if not self._target or self._target[0] != (len(today), len(old)):
            self._target = (len(today), len(old)), Target(today, old)
        return self._target[1]

    def first_look(self) -> Procedure[None]:
        """Run today's tree, and with workers to spare the old end too."""
        if not self.has_seen(self.today):
            yield from self.look(([self.today, self.old] * self.width)[: self.width])

    def open(self) -> Procedure[Ending | None]:
        def outcomes() -> list[str]:
            return [run.outcome for run in self.evidence.of(self.today)]

        yield from self.first_look()
        while "fail" not in outcomes():
            if "pass" not in outcomes():
                return "error"
            if (missing := self.passes_needed - len(outcomes())) <= 0:
                return "no_regression"
            yield Batch([Job(self.today)] * min(missing, self.policy.width), lambda _: "fail" not in outcomes())
        if not self.has_seen(self.old):
            yield from self.look([self.old])
        # A command that an edit deleted is a regression. One that is missing at both ends is a mistake.
        both_ends = self.evidence.of(self.today) + self.evidence.of(self.old)
        return "error" if all(run.unrunnable for run in both_ends) else None

    def look(self, trees: list[str], matters: Callable[[str], bool] = lambda tree: True) -> Procedure[None]:
        wanted = Counter(trees)
        repeats = {tree: max(count, self.policy.runs - len(self.evidence.of(tree))) for tree, count in wanted.items()}
        self._looked |= dict.fromkeys(trees)
        yield Batch([Job(tree) for tree, count in repeats.items() for _ in range(count)], lambda job: matters(job.tree))
        for tree in wanted:
            if runs := self.evidence.of(tree):
                self.say(tree, self._describe(runs))

    def confirm_target(self, *, thoroughly: bool = False) -> Procedure[None]:
        while not self.policy.deterministic and len(today := self.readings(self.today)) < self.passes_needed:
            # Other states failing in another way may mean that today's first failure was the odd one out.
            strays = sum(self.readings(tree).count("other") for tree in self._looked if not self._is_skipped(tree))
            lead = today.count("fail") - today.count("other")
            if not thoroughly and lead >= min(1 + strays, 3 if "other" in today else 2):
                return
            yield from self.look([self.today] * (self.width if thoroughly else 1))

    def tests_missing_at_the_old_end(self) -> list[str]:
        runs = self.evidence.of(self.old)
        return list(self.target.tests) if runs and all(run.mistake for run in runs) else []

    def look_for_a_rarer_failure(self) -> Procedure[bool]:
        def failing(trees: Iterable[str]) -> set[str]:
            runs = (run for tree in trees for run in self.evidence.of(tree) if self.target.read(run) == "fail")
            return {test for run in runs for test in run.failed_tests}

        elsewhere = failing(self._looked) - failing([self.old, self.today])
        while (
            elsewhere and not self.policy.deterministic and len(self.evidence.of(self.today)) < self.passes_needed / 2
        ):
            yield from self.look([self.today])
            if elsewhere & failing([self.today]):
                return True
        return False

    def readings(self, tree: str) -> list[Reading]:
        return [self.target.read(run) for run in self.evidence.of(tree)]

    def counts(self, tree: str) -> Floats:
        readings = self.readings(tree)
        passes, failures = readings.count("pass"), readings.count("fail")
        return np.array([[0 if self.policy.deterministic and failures else passes, failures]], dtype=float)

    def chance_usable(self, tree: str) -> float:
        readings = self.readings(tree)
        if others := readings.count("other"):
            if others < len(readings):
                return 1 - others / (len(readings) + 2)
            if self.policy.deterministic or self._is_skipped(tree):
                return 0
            # Either the state is broken, or an unrelated flake struck each time.
            flake = 0.45 if self._comes_and_goes(self.evidence.of(tree)[-1].signature) else 0.05
            unlucky = (1 - _BROKEN_STATES) * flake**others
            return (1 - flake) * unlucky / (unlucky + _BROKEN_STATES)
        return 1

    def failures(self) -> list[Run]:
        return [run for run in self.evidence.of(self.today) if self.target.read(run) == "fail"]

    def aimed_at(self, old: str, today: str) -> "CommandJudge":
        judge = CommandJudge(self.evidence, self.policy, old, today)
        judge.say = self.say
        return judge

    def is_better(self, tree: str) -> bool:
        target = self.target
        return any(
            target.read(run) == "pass" or (target.reached_the_tests(run) and target.tests.keys() - run.failed_tests)
            for run in self.evidence.of(tree)
        )

    def fails_by_a_fault(self, tree: str) -> bool:
        tests, failures = self.target.tests, [run for run in self.evidence.of(tree) if run.outcome == "fail"]
        kinds = [kind for run in failures for test, kind in run.failed_tests.items() if test in tests]
        kinds += [run.kind for run in failures if not tests and run.kind.isidentifier()]
        # Where today's failure is of such a kind itself, that kind says nothing of being half-finished.
        todays = {kind.partition(":")[0] for kind in tests.values()}
        unfinished = tuple(kind for kind in _UNFINISHED if kind not in todays)
        return super().fails_by_a_fault(tree) or any(not kind.startswith(unfinished) for kind in kinds)

    def is_clean(self, tree: str) -> bool:
        always = {test for run in self.evidence.of(self.old) for test in run.failed_tests}
        passed = (run for run in self.evidence.of(tree) if self.target.read(run) == "pass")
        return any(always.issuperset(run.failed_tests) for run in passed)

    def _is_skipped(self, tree: str) -> bool:
        """Another run would test nothing either."""
        return all(run.outcome == "skip" or run.mistake for run in self.evidence.of(tree))

    def _comes_and_goes(self, signature: str) -> bool:
        signatures = ({run.signature for run in self.evidence.of(tree)} for tree in self._looked)
        return any(signature in seen and len(seen) > 1 for seen in signatures)

    def _describe(self, runs: list[Run]) -> str:
        words = {"pass": "passes", "fail": "fails", "other": "fails in another way"}
        said = Counter("cannot be tested" if run.outcome == "skip" else words[self.target.read(run)] for run in runs)
        return ", ".join(f"{word} ({count} of {len(runs)})" if len(runs) > 1 else word for word, count in said.items())
