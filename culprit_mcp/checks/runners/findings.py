"""What a reader makes of its runner's output."""

from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Mistake:
    """The runner rejected its arguments, or had no test to run."""

    clause: str
    exit_codes: tuple[int, ...]  # A command that ended in another way has a failure of its own to report.


@dataclass
class Findings:
    failed: dict[str, str] = field(default_factory=dict)  # Test id to kind of failure.
    finished: int = 0  # How many times the runner reported its end.
    cut_short: bool = False  # A test that is not in `failed` may not have passed.
    ran: bool = False  # At least one test ran.
    mistake: Mistake | None = None


def no_tests(*exit_codes: int) -> Mistake:
    # 0 is always believed, since a pipe hides the runner's own code.
    return Mistake("it found no tests", (0, *exit_codes))


def rejected(runner: str, complaint: str, *exit_codes: int) -> Mistake:
    return Mistake(f"{runner} does not understand its arguments ({complaint.strip()})", (0, *exit_codes))


def combined(parts: Iterable[Findings]) -> Findings:
    whole = Findings()
    for part in parts:
        whole.failed.update(part.failed)
        whole.finished += part.finished
        whole.cut_short = whole.cut_short or part.cut_short
        whole.ran = whole.ran or part.ran
        whole.mistake = whole.mistake or part.mistake
    return whole
