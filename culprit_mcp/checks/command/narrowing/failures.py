"""Which tests the whole command fails in, and the selections of them that are worth trying."""

import re

from culprit_mcp.checks.runners import read_tests
from culprit_mcp.ledger.plans import Narrowing, Selection
from culprit_mcp.search.evidence import Run
from culprit_mcp.search.judges.target import error_class
from culprit_mcp.text import printable
from shadow.shell.digest import KEPT_END, LEFT_OUT
from shadow.shell.unwrapping import unwrap
from shadow.sightings import Sighting

# With more failing tests than this, a few of them are tried first. That costs a run of the whole on the cure.
_MANY_TESTS = 40
_FEW_TESTS = 8
_MAX_NAMED = 300  # Their names must fit on a command line.


def seen_by_the_agent(seen: Sighting) -> Narrowing:
    report = read_tests(printable(seen.output), [])
    is_complete = report.is_complete
    if is_complete is None:
        is_cut = seen.output.startswith(LEFT_OUT) or len(seen.output) >= KEPT_END or unwrap(seen.typed).taken_away
        is_complete = bool(report.finished) and not is_cut
    return Narrowing(
        failures=report.failed,
        selections=selections_of(report.failed),
        may_be_more=not is_complete,
        is_from_the_agent=True,
        whole_seconds=seen.ended - seen.began,
    )


def shown_by(runs: list[Run]) -> Narrowing:
    """`runs` are the whole command's on today's state. At least one of them failed."""
    run = next(run for run in reversed(runs) if run.outcome == "fail")
    failures = named_failures(run)
    printed = read_tests(run.output, [])
    is_complete = bool(run.finished) or (bool(printed.is_complete) and printed.failed.keys() == failures.keys())
    return Narrowing(
        failures=failures,
        selections=selections_of(failures),
        may_be_more=not is_complete or len(failures) < len(run.failed_tests),
        whole_seconds=run.seconds,
        whole_failures=sum(other.signature == run.signature for other in runs),
        has_flaked=any(other.outcome == "pass" for other in runs),
    )


def named_failures(run: Run) -> dict[str, str]:
    """By the ids that the runner printed. Those of a JUnit report name no file, and the agent never saw them."""
    printed = read_tests(run.output, []).failed
    return (
        printed if printed and printed.keys().isdisjoint(run.failed_tests) and _are_junit_ids(run) else run.failed_tests
    )


def selections_of(failures: dict[str, str]) -> list[Selection]:
    """Narrowest first."""
    tests = sorted(failures)
    selections = []
    if len(tests) > _MANY_TESTS:
        selections.append(Selection(tests=_a_few(failures), by_name=True))
    if 0 < len(tests) <= _MAX_NAMED:
        selections.append(Selection(tests=tests, by_name=True))
    if tests:
        selections.append(Selection(tests=tests, by_name=False))
    return selections


def fail_alike(narrowing: Narrowing, runs: list[Run]) -> bool:
    """Whether these runs of the first selection, between them, show each of its tests failing as in the whole."""
    shown = [failure for run in runs for failure in named_failures(run).items()]
    # A test that fails only without its neighbours has a culprit of its own, which nobody asked for.
    if not narrowing.may_be_more and any(test not in narrowing.failures for test, _ in shown):
        return False
    alike = {test for test, kind in shown if _is_alike(kind, narrowing.failures.get(test, ""))}
    return bool(alike) and alike >= narrowing.failures.keys() & set(narrowing.selections[0].tests)


def _is_alike(kind: str, other: str) -> bool:
    """The agent's output may lack the kind, or have its message cut to the width of a terminal."""
    return not kind or not other or error_class(kind) == error_class(other)


def _are_junit_ids(run: Run) -> bool:
    """A class and a name, or the name of a module that did not load."""
    return all(re.fullmatch(r"[\w.]+|.*::.*", test) and ".py::" not in test for test in run.failed_tests)


def _a_few(failures: dict[str, str]) -> list[str]:
    """One of each kind, since each may have its own cause, and then others from all over the list."""
    tests = sorted(failures)
    one_of_each_kind = {failures[test]: test for test in tests}.values()
    spread = tests[:: len(tests) // _FEW_TESTS]
    return sorted(list(dict.fromkeys([*one_of_each_kind, *spread]))[:_FEW_TESTS])
