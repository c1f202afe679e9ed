"""Which failure a command's search is for, and whether another run shows that one."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import Literal, TypeVar

from culprit_mcp.search import tuning
from culprit_mcp.search.evidence import Run

Reading = Literal["pass", "fail", "other"]  # "other" says nothing about the target.
Symptom = TypeVar("Symptom", bound=Hashable)


class TargetFailure:
    """Today's failure: of those seen today, the one that has risen most since the old end.

    It is a set of failing tests if most of today's failures name some. Otherwise it is the signature of a whole run.
    A failure *moves* if no one test shows it every time, as when shuffled tests spoil whichever comes next. Then it
    is any test that fails in the same way.
    """

    def __init__(self, today: list[Run], old: list[Run]) -> None:
        failed = [run for run in today if run.outcome == "fail"]
        # Output that never repeats holds something random, so only the kind of error can be compared.
        never_repeats = len({run.signature for run in failed}) == len(failed)
        self._only_kinds = never_repeats and len(failed) >= tuning.FAILURES_FOR_RANDOM_OUTPUT

        with_tests = [run for run in failed if run.failed_tests]
        self._failing_today = {failure for run in with_tests for failure in self._test_failures(run)}
        self._runners_finished = max((run.finished for run in with_tests), default=0)
        self.tests: dict[str, str] = {}  # Test id to kind of failure.
        self._failing_before = {test for run in old for test in run.failed_tests}
        self._always = {test for test in self._failing_before if all(test in run.failed_tests for run in today + old)}
        self._moves = False
        if with_tests and len(with_tests) >= len(failed) / 2:
            moving = self._moving_failures(today)
            self._moves = bool(moving)
            self.tests = dict(moving or _most_risen(today, old, self._test_failures))
        self._signatures = _most_risen(today, old, self._signature_if_failed)[:1]

    def read(self, run: Run) -> Reading:
        if run.outcome == "pass" and not run.mistake:
            return "pass"
        if run.outcome != "fail":
            return "other"
        if not self.tests:
            return "fail" if self._signature(run) in self._signatures else "other"
        own = [(test, kind) for test, kind in self._test_failures(run) if test in self.tests]
        if any(kind == self.tests[test] for test, kind in own):
            return "fail"
        if self._moves and self._fails_likewise(run, besides=self._always):
            return "fail"
        if not own and self.reached_the_tests(run):
            return "pass"
        return "other"

    def is_a_stray(self, run: Run) -> bool:
        """Whether it failed as today's tree has not, which might yet do so too."""
        reading = self.read(run)
        return reading == "other" or (reading == "pass" and self._fails_likewise(run, besides=self._failing_before))

    def spares_a_test(self, run: Run) -> bool:
        """Whether it got through one of the target's tests."""
        if self._moves or not self.reached_the_tests(run):
            return False
        return any(test not in run.failed_tests for test in self.tests)

    def reached_the_tests(self, run: Run) -> bool:
        """Whether the target's tests ran, although some tests failed.

        They did if only tests failed that fail beside them today, or if as many runners finished as do today.
        """
        if not run.failed_tests:
            return False
        if self._failing_today.issuperset(self._test_failures(run)):
            return True
        return run.finished >= self._runners_finished > 0

    def _moving_failures(self, today: list[Run]) -> list[tuple[str, str]]:
        """All of today's failures but the constant ones, if they move."""
        by_run = [[failure for failure in self._test_failures(run) if failure[0] not in self._always] for run in today]
        with_new_ones = [failures for failures in by_run if failures]
        counts = Counter(test for failures in with_new_ones for test, _ in failures)
        has_old_flakes = self._failing_before != self._always
        share = tuning.MOVES_AMONG_FLAKES_UP_TO if has_old_flakes else tuning.MOVES_UP_TO
        if not counts or max(counts.values()) > share * len(with_new_ones):
            return []
        return [failure for failures in with_new_ones for failure in failures]

    def _fails_likewise(self, run: Run, besides: set[str]) -> bool:
        """Whether any other test fails in the same way as one of the target's."""
        kinds = set(self.tests.values())
        return any(kind in kinds and test not in besides for test, kind in self._test_failures(run))

    def _test_failures(self, run: Run) -> list[tuple[str, str]]:
        if self._only_kinds:
            return [(test, error_class(kind)) for test, kind in run.failed_tests.items()]
        return list(run.failed_tests.items())

    def _signature(self, run: Run) -> str:
        return run.kind if self._only_kinds else run.signature

    def _signature_if_failed(self, run: Run) -> list[str]:
        return [self._signature(run)] if run.outcome == "fail" else []


def error_class(kind: str) -> str:
    """Such as "KeyError", from "KeyError: 'total'"."""
    return kind.partition(":")[0]


def _most_risen(today: list[Run], old: list[Run], symptoms: Callable[[Run], Iterable[Symptom]]) -> list[Symptom]:
    """The symptoms whose share of the runs rose most. In a tie, those that were seen most often today."""
    now = Counter(symptom for run in today for symptom in symptoms(run))
    then = Counter(symptom for run in old for symptom in symptoms(run))
    ranks = {}
    for symptom, count in now.items():
        rise = count / len(today) - then[symptom] / max(len(old), 1)
        ranks[symptom] = (rise, count)
    best = max(ranks.values(), default=None)
    return [symptom for symptom, rank in ranks.items() if rank == best]
