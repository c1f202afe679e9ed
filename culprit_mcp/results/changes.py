"""An edit or a commit, as every result names it."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel

from shadow.redact import storable

# File names need not be UTF-8, but JSON must be.
Text = Annotated[str, AfterValidator(storable)]
MAX_DIFF = 200_000  # Characters.
MAX_LISTED = 200  # Suspects, or failing tests.
UNCOMMITTED = "the uncommitted work"


class Shift(BaseModel):
    """How far a measured number moved."""

    before: float
    after: float
    interval: tuple[float, float]  # It holds `after - before` with a chance of 95%.


class Change(BaseModel):
    """A recorded edit, a range of them, a commit, or the work that was uncommitted when recording began."""

    edit: int | None = None
    commit: str
    by: Literal["agent", "outside"] | None = None
    session: Text | None = None
    turn: int | None = None
    tool: Text | None = None
    command: Text | None = None  # Of a shell call, redacted.
    calls: list[Text] = []
    model: Text | None = None
    prompt: Text | None = None
    time: str | None = None
    transcript: Text | None = None
    position: Text | None = None
    during: str | None = None
    edits_ago: int | None = None
    files: list[Text] = []
    revealed: list[Text] = []
    hidden: list[Text] = []
    author: Text | None = None
    date: str | None = None
    message: Text | None = None
    came_with: int | None = None  # The edit in which a pull, merge, rebase or checkout brought this commit.
    uncommitted: bool = False
    probability: float | None = None  # Of a suspect.
    shift: Shift | None = None  # Of one among the `others` that worsened a number.
    range: str | None = None  # Such as "3-7". Then `edit` is None, and `commit` is the last edit's.
    # In lines. `log`, `blame` and ranges give them for their edits.
    added: int | None = None
    removed: int | None = None

    @property
    def name(self) -> str:
        if self.uncommitted:
            return UNCOMMITTED
        if self.range:
            first, last = self.range.split("-")
            return f"edit {first}" if first == last else f"edits {self.range}"
        return f"commit {self.commit[:8]}" if self.edit is None else f"edit {self.edit}"

    @property
    def reference(self) -> str:
        """What `revert` and `show` take."""
        if self.range:
            return self.range
        return self.commit[:12] if self.edit is None else str(self.edit)

    @property
    def purpose(self) -> str | None:
        return self.prompt or self.message


class HunkText(BaseModel):
    """One passage of a change's diff."""

    path: Text
    diff: Text
    index: int  # Among the change's hunks, from 0. Pieces of hunks are numbered after the last hunk.


def hunk_text(path: str, diff: str, index: int) -> HunkText:
    return HunkText(path=path, diff=diff[:MAX_DIFF], index=index)


def diff_text(diff: bytes) -> str:
    return diff[:MAX_DIFF].decode(errors="replace")


class ChangeWithDiff(Change):
    """A change and its diff. Of a culprit, `hunks` are those that must be undone for the check to pass."""

    diff: Text = ""
    hunks: list[HunkText] = []


class Shown(ChangeWithDiff):
    """What `show` gives. Of a range, the diff is the net one."""

    edits: list[Change] = []  # That a range holds.
    spared: list[Change] = []  # Others' edits amid a turn, which are no part of the diff.
