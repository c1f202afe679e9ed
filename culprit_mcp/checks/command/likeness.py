"""Tells whether a run in the copy failed as the agent's own run did."""

import re

from culprit_mcp.checks.causes.complaints import misses_something
from culprit_mcp.checks.failures import interpret
from culprit_mcp.checks.normalise import ERROR_LINE, normalised
from culprit_mcp.running.process import Exit
from culprit_mcp.running.worker import Execution
from culprit_mcp.search.evidence import Run
from culprit_mcp.search.judges.target import error_class
from culprit_mcp.text import kept_output, printable


def as_a_run(seen_output: str) -> Run:
    """A failure of the agent's. Its exit code is not kept."""
    return interpret(Execution(Exit(1, seen_output, "", 0)), timeout=0)


def fails_otherwise(run: Run, seen_output: str) -> bool:
    """Only on clear signs, since the agent's filter may have let through little of the output."""
    if run.kind == "timeout" or _lines_of(seen_output) <= _lines_of(run.output):
        return False
    seen = as_a_run(seen_output)
    if seen.failed_tests and run.failed_tests:
        return _tests_fail_otherwise(run, seen, seen_output)
    if seen.failed_tests or run.finished:
        return not run.failed_tests
    return _error_is_another(run.output, seen_output)


def _tests_fail_otherwise(run: Run, seen: Run, seen_output: str) -> bool:
    if not _share_a_test(run, seen, seen_output):
        return True
    # The same test may have failed for want of a file.
    return misses_something(run.output) and not misses_something(seen_output) and _kinds_differ(seen, run)


def _error_is_another(output: str, seen_output: str) -> bool:
    errors = _errors_in(output)
    seen_errors = _errors_in(seen_output)
    if errors and seen_errors:
        return errors.isdisjoint(seen_errors)
    if misses_something(seen_output):
        return False
    # Only as far back as the agent saw. Further up, "not found" may be a harmless probe of a configure step.
    lines_seen = len(seen_output.strip().split("\n"))
    ending = "\n".join(output.strip().split("\n")[-lines_seen:])
    return any(map(misses_something, [*errors, ending]))


def _share_a_test(run: Run, seen: Run, seen_output: str) -> bool:
    """A filter may have cut off the heading that gives an id its package or its file."""
    ids = "\n".join(run.failed_tests)
    if any(_is_named(test, ids) for test in seen.failed_tests):
        return True
    return any(_is_named(test, seen_output) for test in run.failed_tests)


def _is_named(test: str, text: str) -> bool:
    last_name = re.split(r"::| [>›] ", test)[-1]
    return bool(re.search(rf"(?<!\w){re.escape(last_name)}(?!\w)", text))


def _lines_of(output: str) -> set[str]:
    return {normalised(line) for line in kept_output(output).split("\n")} - {""}


def _errors_in(output: str) -> set[str]:
    return {normalised(line) for line in printable(output).split("\n") if ERROR_LINE.match(line)}


def _kinds_differ(one: Run, other: Run) -> bool:
    """Only if the kind of every failure is known."""
    ones, others = _kinds_in(one), _kinds_in(other)
    return "" not in ones | others and ones.isdisjoint(others)


def _kinds_in(run: Run) -> set[str]:
    return {error_class(kind) for kind in run.failed_tests.values()}
