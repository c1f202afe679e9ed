"""The options that every kind of check takes."""

from typing import Annotated, Literal

from pydantic import Field

from culprit_mcp.options import SHARE, TIME, Duration, Option, Options, Paths, Share
from culprit_mcp.results import Aim


class RangeOptions(Options):
    """Which edits or commits are searched."""

    session: Annotated[
        str | None,
        Option(
            "Search from this session's start. By default, the latest's.",
            "ID",
            hint="Search from this earlier session's start",
            is_repeated=True,
        ),
    ] = None
    start: Annotated[
        str | None,
        Option("Search from turn:N or edit:N.", "PLACE", hint="Search from turn:N or edit:N", is_repeated=True),
    ] = Field(None, alias="from")
    good: Annotated[
        str | None,
        Option(
            "Search commits, from this one at which the check passed.",
            "REV",
            hint="Search git commits instead, from this one at which it passed",
            is_repeated=True,
        ),
    ] = None
    bad: Annotated[
        str | None,
        Option(
            "The commit at which it fails. By default, HEAD.",
            "REV",
            hint="The failing commit; by default HEAD",
            is_repeated=True,
        ),
    ] = None
    file: Annotated[
        str | None,
        Option(
            "Suspect only changes to this path; the prompt of an eval set.",
            "PATH",
            hint="Suspect only changes to this path; the prompt of eval_set",
            is_a_path=True,
            is_repeated=True,
        ),
    ] = None


class StoppingOptions(Options):
    """When a run, a step and the whole search end."""

    confidence: Annotated[Share, Option("When to stop. By default 0.99.", SHARE)] = Field(0.99, gt=0.5, le=0.99999)
    runs: Annotated[
        int, Option("At least this many runs at each step.", hint="At least this many runs at each step")
    ] = Field(1, ge=1, le=1000)
    deterministic: Annotated[
        bool, Option("Trust every single run.", hint="Trust every single run", is_repeated=True)
    ] = False
    timeout: Annotated[
        Duration,
        Option(
            "The limit on one run. By default 5m.", TIME, hint="The limit on one run; by default 5m", is_repeated=True
        ),
    ] = 300.0
    max_runs: Annotated[int | None, Option("Stop, resumably, after this many runs.")] = Field(None, ge=1)
    time_budget: Annotated[Duration | None, Option("Stop, resumably, after this long, such as 20m.", TIME)] = None
    budget_usd: Annotated[float | None, Option("Stop, resumably, when the reported costs reach this.")] = Field(
        None, gt=0
    )


class RunOptions(Options):
    """What a run gets, and where it is made."""

    pin: Annotated[
        Paths,
        Option(
            "Use today's version of this path in every state.",
            "PATH",
            hint="Paths that every state gets today's version of",
            is_a_path=True,
            is_repeated=True,
        ),
    ] = Field([])
    setup: Annotated[
        str | None,
        Option(
            "Prepares each state. One where it fails is skipped.",
            "CMD",
            hint="A command that prepares each state, such as a build",
            may_hold_secrets=True,
            is_repeated=True,
        ),
    ] = None
    link: Annotated[
        Paths,
        Option(
            "Share this ignored path rather than copy it.",
            "PATH",
            hint="Ignored paths to share rather than copy",
            is_a_path=True,
            is_repeated=True,
        ),
    ] = Field([])
    workers: Annotated[int | None, Option("Runs at once. By default 1 for a command and 4 for evals.")] = Field(
        None, ge=1, le=256
    )
    scheduler: Annotated[
        str | None, Option("Run on this Dask cluster.", "ADDRESS", is_an_address=True, may_hold_secrets=True)
    ] = None
    reuse: Annotated[bool, Option("Ignore earlier searches' runs.")] = True
    # The tool by whose rules tasks and cases are read. Its settings file sets this.
    conventions: Annotated[Literal["culprit-cli", "culprit-ai", "culprit-mcp"], Option()] = "culprit-mcp"


class RepairOptions(Options):
    """How a repair is judged."""

    metric: Annotated[
        Literal["latency_ms", "tokens", "cost"] | None,
        Option("The gain to keep. By default, told from the change.", is_for_repairs=True),
    ] = None
    tolerance: Annotated[
        Share, Option("How much of the gain may be lost. By default 0.10.", SHARE, is_for_repairs=True)
    ] = Field(0.10, ge=0)
    attempts: Annotated[
        int, Option("Failed attempts before a revert is verified instead. By default 2.", is_for_repairs=True)
    ] = Field(2, ge=1)


class AimOptions(Options):
    """What to look for, in place of the change that broke the check."""

    measure: Annotated[
        str | None,
        Option(
            "Find what worsened a number: time, memory, output (the last number printed) or a key of the JSON result.",
            "WHAT",
            hint="Find what worsened time, memory, output (last number) or a JSON key",
            is_repeated=True,
        ),
    ] = Field(None, min_length=1, max_length=200)
    higher_is_better: Annotated[bool, Option("The measured number got worse by falling.", is_repeated=True)] = False
    find_fix: Annotated[
        bool,
        Option(
            "Find where it began to pass. --good is then the older end.",
            hint="Find where it began to pass",
            is_repeated=True,
        ),
    ] = False

    @property
    def aim(self) -> Aim:
        if self.measure:
            return "shift"
        return "fix" if self.find_fix else "failure"
