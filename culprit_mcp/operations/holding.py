"""Holds the copy against the project. A search in a copy that behaves otherwise is long, and can blame wrongly."""

import re

from culprit_mcp.checks.failures import interpret, kept
from culprit_mcp.checks.normalise import ERROR_LINE, normalised
from culprit_mcp.operations.attempts import Attempt
from culprit_mcp.operations.causes import Causes
from culprit_mcp.operations.workbench import Workbench
from culprit_mcp.running.process import Exit
from culprit_mcp.running.stops import Mismatch
from culprit_mcp.running.worker import Execution
from culprit_mcp.search.evidence import Run
from culprit_mcp.text import printable

_RUNS_BEFORE_STOPPING = 3


async def hold_today(workbench: Workbench, attempt: Attempt) -> None:
    """Stop if today's state fails for a reason that the project does not have."""
    judge, seen = attempt.command_judge, workbench.seen.failure_today
    first = next(run for run in judge.evidence.of(judge.today) if run.outcome != "pass")
    seen_output = seen.output if seen else ""
    may_be_hidden = not (seen_output and (first.failed_tests or _misses_something(seen_output)))
    if workbench.request.pin or not fails_otherwise(first, seen_output):
        # The agent's own run tells nothing, or its filter let too little through.
        if may_be_hidden and Causes(workbench, first).missing_path():
            raise Mismatch("The check misses something in the copy that the project has.", first)
        return
    if len(judge.evidence.of(judge.today)) == 1 and not workbench.request.deterministic:
        await attempt.run_state(judge.today, workbench.space.graph.today)
    # A check whose failures vary by themselves cannot be compared.
    if {run.signature for run in judge.evidence.of(judge.today)} == {first.signature}:
        raise Mismatch("Today's state fails in another way in the copy than it did for you.", first)


async def hold_past(workbench: Workbench, attempt: Attempt) -> bool:
    """For when the old end does no better than today. Returns whether a state that was seen to pass does."""
    judge, node = attempt.command_judge, workbench.space.shape.seen_passing
    tree = None if node is None or workbench.request.pin else workbench.space.tree(node)
    is_held = workbench.plan.is_held
    if tree and node is not None:
        if not judge.has_seen(tree):
            await attempt.run_state(tree, node)
        if any(run.outcome == "pass" and run.mistake for run in judge.evidence.of(tree)):
            return False  # What the agent took for a pass ran no test.
        has_a_run_left = attempt.driver.runs < _RUNS_BEFORE_STOPPING or len(judge.evidence) < _RUNS_BEFORE_STOPPING
        if not judge.is_better(tree) and has_a_run_left and not workbench.request.deterministic:
            await attempt.run_state(tree, node)
        if judge.is_better(tree):
            return True
        if is_held and not workbench.seen.has_flaked:
            sentence = f"The check passed for you at {workbench.history.label(node)}, but does not in the copy."
            raise Mismatch(sentence, judge.evidence.of(tree)[-1])
    today = judge.failures()[0]
    causes = Causes(workbench, today)
    if is_held and (causes.named_variable() or causes.stale_code()):
        raise Mismatch("The check fails at both ends of the range, and the copy may be why.", today)
    return False


def hold_answer(workbench: Workbench, attempt: Attempt) -> None:
    """A new test that never passed is no answer while today's generated code was in every state."""
    today = attempt.command_judge.failures()
    if attempt.search.findings.test_never_passed and today and Causes(workbench, today[0]).stale_code():
        attempt.search.findings.culprit = None
        raise Mismatch("A new test fails on every earlier state too, and the copy may be why.", today[0])


def fails_otherwise(run: Run, seen_output: str) -> bool:
    """Only on clear signs, since the agent's filter may have let through little of the output."""
    seen = interpret(Execution(Exit(1, seen_output, "", 0)), 0)
    if run.kind == "timeout" or _lines_of(seen_output) <= _lines_of(run.output):
        return False
    if seen.failed_tests and run.failed_tests:
        if not _share_a_test(run, seen, seen_output):
            return True
        # The same test may have failed for want of a file.
        return _misses_something(run.output) and not _misses_something(seen_output) and _kinds_differ(seen, run)
    if seen.failed_tests or run.finished:
        return not run.failed_tests
    errors, seen_errors = _errors_in(run.output), _errors_in(seen_output)
    if errors and seen_errors:
        return errors.isdisjoint(seen_errors)
    # Only as far back as the agent saw. Further up, "not found" may be a harmless probe of a configure step.
    ending = run.output.strip().split("\n")[-len(seen_output.strip().split("\n")) :]
    is_a_crash = any(map(_misses_something, errors))
    return (is_a_crash or _misses_something("\n".join(ending))) and not _misses_something(seen_output)


def _share_a_test(run: Run, seen: Run, seen_output: str) -> bool:
    """A filter may have cut off the heading that gives an id its package or its file."""

    def is_named(test: str, text: str) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(_last_name(test))}(?!\w)", text))

    ids = "\n".join(run.failed_tests)
    return any(is_named(test, ids) for test in seen.failed_tests) or any(
        is_named(test, seen_output) for test in run.failed_tests
    )


def _lines_of(output: str) -> set[str]:
    return {normalised(line) for line in kept(output).split("\n")} - {""}


def _errors_in(output: str) -> set[str]:
    return {normalised(line) for line in printable(output).split("\n") if ERROR_LINE.match(line)}


def _kinds_differ(seen: Run, run: Run) -> bool:
    kinds = [{kind.partition(":")[0] for kind in side.failed_tests.values()} for side in (seen, run)]
    return all(map(all, kinds)) and kinds[0].isdisjoint(kinds[1])


def _last_name(test: str) -> str:
    return re.split(r"::| [>›] ", test)[-1]


def _misses_something(output: str) -> bool:
    return bool(Causes.MISSING.search(output))
