"""What the commands give that record, read or trim the timeline."""

from pydantic import BaseModel

from culprit_mcp.results.changes import Change, Text


class Recorded(BaseModel):
    """What a snapshot that was taken by hand found."""

    status: str
    edit: int | None
    snapshot: int
    files: list[Text]
    left_out: dict[Text, str]
    message: Text


class SeenCheck(BaseModel):
    """A check that the agent ran by itself."""

    command: Text
    passed: bool
    after_edit: int  # 0 if it ran before the first.
    session: Text
    turn: int | None = None
    prompt: Text | None = None


class BlamedLine(BaseModel):
    """With neither an edit nor a commit, it was uncommitted when recording began, or gc has dropped its edit."""

    line: int  # From 1.
    edit: int | None = None
    commit: str | None = None  # The user's, for a line that is older than the recorded edits.
    text: Text = ""


class Blame(BaseModel):
    """Who last wrote some lines of a file."""

    path: Text
    lines: list[BlamedLine]
    edits: list[Change]  # That the lines name, oldest first.
    commits: list[Change] = []
    notes: list[Text] = []


class Log(BaseModel):
    """The recorded edits, oldest first, and the files that are not recorded, each with the reason."""

    edits: list[Change]
    left_out: dict[Text, str]
    notes: list[Text]
    checks: list[SeenCheck] = []  # Oldest first.


class Collected(BaseModel):
    """What `gc` dropped."""

    dropped_sessions: list[Text]
    bytes_before: int
    bytes_after: int
    copies_bytes_before: int = 0  # Of the dependencies that are kept between searches.
    copies_bytes_after: int = 0
    message: str


class Forgotten(BaseModel):
    """What `forget` removed from the store."""

    status: str = "forgotten"
    path: Text
    files: list[Text] = []  # That the snapshots held, with their earlier names.
    versions: int = 0
    dropped_searches: list[str] = []
    copies: list[Text] = []  # Other files with the same content, which stay recorded.
    message: Text = ""
