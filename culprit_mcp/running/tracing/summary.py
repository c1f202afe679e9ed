"""Reduces a failing run's trace to one word for each line, on how it ran."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

from culprit_mcp.histories.executed import Ran, packed
from culprit_mcp.running.tracing.trace import Activity, Line, Trace

# A line is peculiar to the failing tests if at most one in this many of the passing ones ran it.
_PASSES_FOR_EACH_THAT_RAN_IT = 10
_UNITTEST_ID = re.compile(r"(\w+) \(([\w.<>]+)\)")


def executed_lines(trace: Trace, failed_tests: Collection[str]) -> dict[str, dict[str, str]]:
    """As `Run.executed` holds them. Empty if the failure may lie in tests that were not traced."""
    failed = set(map(_comparable, failed_tests))
    failing = [activity for test, activity in trace.tests.items() if _comparable(test) in failed]
    passing = [activity for test, activity in trace.tests.items() if _comparable(test) not in failed]
    if failing:
        ways = _by_tests(trace, failing, passing)
    elif trace.misses_tests and trace.tests:
        return {}
    else:
        ways = _as_a_whole(trace)

    numbers: defaultdict[str, defaultdict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for (path, number), way in sorted(ways.items()):
        numbers[path][way.value].append(number)
    return {path: {way: packed(lines) for way, lines in by_way.items()} for path, by_way in numbers.items()}


def _by_tests(trace: Trace, failing: list[Activity], passing: list[Activity]) -> dict[Line, Ran]:
    """Each step overrules those before it."""
    passes = Counter(line for activity in passing for line in activity.ran)
    failures = Counter(line for activity in failing for line in activity.ran)
    # A line may be missing from a test that hides repeats, so that its absence there says nothing.
    needed = sum(not activity.hides_repeats for activity in failing)
    passing = [activity for activity in passing if not activity.hides_repeats]
    ways = dict.fromkeys(passes, Ran.IN_PASSES)
    ways |= dict.fromkeys(trace.loaded | trace.between_tests.ran | trace.between_tests.maybe, Ran.WHILE_LOADING)
    ways |= dict.fromkeys(_unseen(trace, _together([*failing, trace.other_processes])), Ran.MAYBE)
    ways |= dict.fromkeys(trace.other_processes.ran, Ran.IN_SOME_FAILURES)
    for line, count in failures.items():
        if count < needed:
            ways[line] = Ran.IN_SOME_FAILURES
        elif max(passes[line], 1) * _PASSES_FOR_EACH_THAT_RAN_IT <= len(passing):
            ways[line] = Ran.IN_FAILURES_MOSTLY
        else:
            ways[line] = Ran.IN_EVERY_FAILURE
    return ways


def _as_a_whole(trace: Trace) -> dict[Line, Ran]:
    whole = _together([*trace.tests.values(), trace.between_tests, trace.other_processes])
    ways = dict.fromkeys(trace.loaded, Ran.WHILE_LOADING)
    ways |= dict.fromkeys(_unseen(trace, whole), Ran.MAYBE)
    return ways | dict.fromkeys(whole.ran, Ran.IN_EVERY_FAILURE)


def _together(activities: list[Activity]) -> Activity:
    whole = Activity()
    for activity in activities:
        whole.add(activity)
    return whole


def _unseen(trace: Trace, activity: Activity) -> set[Line]:
    """The lines that may have run although they were not seen to."""
    if activity.is_cut:
        return {(path, number) for path, length in trace.lengths.items() for number in range(1, length + 1)}
    if activity.hides_repeats:
        return activity.maybe.union(*(test.ran | test.maybe for test in trace.tests.values()))
    return activity.maybe


def _comparable(test: str) -> str:
    """The same for a test's id in the output and in the trace, which may begin their paths in different folders."""
    if unittest := _UNITTEST_ID.match(test):
        method, place = unittest.groups()
        return f"{place.removesuffix(f'.{method}')}.{method}"
    file, separator, name = test.partition("::")
    return file.rpartition("/")[2] + separator + name
