"""A search as it is stored."""

import secrets
import time

from pydantic import BaseModel

from culprit_mcp.request import Request


class Selection(BaseModel):
    """Some of a command's tests. The command that runs them is made anew for each state, and never stored."""

    tests: list[str]
    by_name: bool  # Just these, rather than all the tests in their files.


class Narrowing(BaseModel):
    """How far a command is narrowed to its failing tests."""

    failures: dict[str, str]  # Each test that the whole command fails in today, with its kind of failure.
    selections: list[Selection]  # Narrowest first. The first is run; with none, the whole command is.
    may_be_more: bool  # Other failures may have been cut off, or never reached.
    is_from_the_agent: bool = False  # Only the agent's run has shown these failures so far.
    additions: int = 0  # How often the whole command has shown further ones.
    whole_seconds: float = 0
    whole_failures: int = 0  # How many of the search's own runs of the whole showed them.
    has_flaked: bool = False  # One command both passed and failed on today's state.


class SearchPlan(BaseModel):
    """All that is needed to take a search up again. The fields are stored, so their names must stay."""

    id: str
    time: float
    request: Request
    folder: str  # Where the command runs, from the root.
    edits: tuple[int, int] | None = None  # The first and last snapshot,
    commits: tuple[str, str] | None = None  # or the good and bad commit.
    scope: str | None = None  # Of its latest runs. See `Check.scope`.
    head: str | None = None  # The user's, when the search began.
    branch: str | None = None
    notes: list[str] = []  # For the result.
    from_settings: list[str] | None = None  # The options that a file gave. Format 1 did not keep that.
    borrowed_from: dict[str, str] = {}  # For some of those the file, if it is not culprit-mcp.toml.
    lacking: list[str] = []  # The variables in which to give again the secrets that were typed into it.
    is_a_gate: bool = False  # `ci` made it, so its check mostly passes.

    # Of a suite.
    suite_tree: str | None = None  # What --suite-ref named.

    # Of a prompt.
    keys_in_env_file: list[str] = []  # The variables that it may take from .env.

    # Of a command.
    # What the typed command may mean, likeliest first. The first is run; with none, the command is run as typed.
    readings: list[str] = []
    shell: str | None = None
    widens: bool = False  # The user left the range open.
    base: str | None = None  # A commit before the first snapshot, back to which the range was widened.
    reached: str | None = None  # The oldest state that was tried, when widening met no pass.
    followed: list[int] = []  # Edits in which git restored content that was failing already.
    missed: list[str] = []  # Absolute paths that a run turned out to need.
    is_opened: bool = True  # The command, the range and the supplies are settled.
    is_held: bool = False  # Stop if the copy does not behave as the project did.
    narrowing: Narrowing | None = None

    @property
    def has_an_open_range(self) -> bool:
        return not (self.request.good or self.request.session or self.request.start)

    @property
    def selection(self) -> Selection | None:
        """The tests that are run in place of the whole command."""
        return self.narrowing.selections[0] if self.narrowing and self.narrowing.selections else None

    def unnarrowed(self) -> "SearchPlan":
        """For judging a repair or a revert, which may break any test."""
        return self.model_copy(update={"narrowing": None})

    def may_be_from_settings(self, option: str) -> bool:
        return self.from_settings is None or option in self.from_settings


def new_plan(request: Request, folder: str) -> SearchPlan:
    return SearchPlan(id=secrets.token_hex(4), time=time.time(), request=request, folder=folder)
