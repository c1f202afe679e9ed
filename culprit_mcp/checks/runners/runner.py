"""What a test runner's module provides, and what it makes of the runner's output."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from culprit_mcp.checks.runners.narrowing import Narrower


@dataclass(frozen=True)
class Mistake:
    """The runner rejected its arguments, or had no test to run."""

    clause: str  # What went wrong, as part of a sentence: "it found no tests".
    exit_codes: tuple[int, ...]  # A command that ended in another way has a failure of its own to report.


@dataclass
class RunnerReport:
    """What one runner said in a command's output. It is empty if the runner did not run."""

    failed: dict[str, str] = field(default_factory=dict)  # Test id to kind of failure.
    finished: int = 0  # How many times the runner reported its end.
    cut_short: bool = False  # A test that is not in `failed` may not have passed.
    may_have_bailed: bool = False  # Nothing follows its one failure, which is all that shows of stopping there.
    counted: int | None = None  # How many failures it summed up, if it did. A filter may have cut their list.
    ran: bool = False  # At least one test ran.
    mistake: Mistake | None = None  # It is ignored if any test ran or failed.


@dataclass(frozen=True)
class Runner:
    """All that is known about one test runner. Each runner's module has one, named `RUNNER`."""

    # It gets the lines of every command's output, so it must report nothing for another program's.
    read: Callable[[list[str]], RunnerReport]
    # A regular expression without capturing groups for the words that start the runner, as in `go test`.
    invocation: str
    # For a runner that starts test programs and quotes their output: the first and last line of its own report.
    # The other runners are not shown what lies between.
    quotes_between: tuple[re.Pattern[str], re.Pattern[str]] | None = None
    narrower: Narrower | None = None


def no_tests(*exit_codes: int) -> Mistake:
    """`exit_codes` are the runner's own for this case. 0 always counts too, since a pipe hides the runner's code."""
    return Mistake("it found no tests", (0, *exit_codes))


def rejected(runner: str, complaint: str, *exit_codes: int) -> Mistake:
    """The runner complained of its arguments. `exit_codes` are as for `no_tests`."""
    return Mistake(f"{runner} does not understand its arguments ({complaint.strip()})", (0, *exit_codes))


def combined(parts: Iterable[RunnerReport]) -> RunnerReport:
    whole = RunnerReport()
    for part in parts:
        whole.failed.update(part.failed)
        whole.finished += part.finished
        whole.cut_short |= part.cut_short
        whole.may_have_bailed |= part.may_have_bailed
        if part.counted is not None:
            whole.counted = (whole.counted or 0) + part.counted
        whole.ran |= part.ran
        if not whole.mistake:
            whole.mistake = part.mistake
    return whole
