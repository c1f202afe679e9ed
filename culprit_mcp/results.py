"""What the operations return. These fields are the JSON that users' programs read: add to them, never take away."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel

from shadow.redact import storable

# File names need not be UTF-8, but JSON must be.
Text = Annotated[str, AfterValidator(storable)]
MAX_DIFF = 200_000  # Characters.
MAX_LISTED = 200  # Suspects, or failing tests.
UNCOMMITTED = "the uncommitted work"
Status = Literal["found", "ambiguous", "inconclusive", "no_regression", "never_passed", "error"]
Kind = Literal["command", "suite", "prompt"]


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


class Rate(BaseModel):
    """How often a check or a task passed, with the 95% interval of that share."""

    passed: int
    runs: int
    interval: tuple[float, float] | None = None

    def __str__(self) -> str:
        return f"{self.passed}/{self.runs}"


class State(BaseModel):
    """One place on the timeline, and what its runs showed."""

    name: str
    edit: int | None = None
    commit: str
    turn: int | None = None
    probability: float = 0
    passed: int = 0
    failed: int = 0
    other: int = 0  # Runs that failed in another way, or could not be tested.
    verdict: Literal["good", "bad", "untestable"] | None = None  # None when it was not run.
    interval: tuple[float, float] | None = None
    low_confidence: bool = False


class FlippedTask(BaseModel):
    """A task that passed before the culprit and fails after it, with a sample of each output."""

    id: Text
    before: Rate
    after: Rate
    output_before: Text = ""
    output_after: Text = ""
    score_before: float | None = None
    score_after: float | None = None


class Retest(BaseModel):
    """New runs of the tasks that fell far, made when the totals could not tell the ends apart."""

    tasks: list[Text]
    good: Rate
    bad: Rate
    p_value: float


class Evaluation(BaseModel):
    """The two ends of a suite or an eval set."""

    good: Rate
    bad: Rate
    p_value: float | None  # Of `good` against `bad`.
    retest: Retest | None = None
    telling: list[Text]
    flipped: list[FlippedTask]
    never_passed: list[Text] = []  # Tasks that failed every time at both ends.
    no_result: list[Text] = []  # Tasks whose result at an end was cut off or could not be read.
    metrics_good: dict[str, float] = {}  # Means for one run.
    metrics_bad: dict[str, float] = {}


class Gain(BaseModel):
    """What the culprit was meant to improve, as a mean for one run."""

    metric: str
    before: float | None
    after: float

    def __str__(self) -> str:
        if self.before is None:
            return f"{self.metric} {self.after:.4g}"
        return f"{self.metric} {self.before:.4g} → {self.after:.4g}"


class Question(BaseModel):
    """Something that the search needs from whoever started it."""

    kind: Literal["cost", "verdict"]
    text: Text
    estimated_calls: int | None = None


class SearchResult(BaseModel):
    """The answer of a search. `status` says which kind of answer it is, and `message` says it in a sentence."""

    status: Status
    search: str
    check: Text = ""
    kind: Kind = "command"
    ran: Text | None = None  # The command that was really run, when it differs from `check`.
    narrowed: Text | None = None  # What was run in its place, for only the tests that fail.
    confidence: float = 0  # The chance that the culprit, or else the leading suspect, is the one. With neither, 0.
    steps: int = 0
    runs: int = 0
    runs_to_answer: int | None = None  # How many of them it took to name the culprit.
    reused: int = 0
    cost_usd: float = 0
    seconds: float = 0
    culprit: ChangeWithDiff | None = None
    others: list[Change] = []
    suspects: list[Change] = []
    message: Text = ""
    cause: Text | None = None  # Without a culprit: the likeliest reason, which `message` gives too,
    retry: dict[str, Any] | None = None  # and the options of the search that would mend it.
    withheld_variables: list[Text] = []  # The check may need these, and only the agent's own shell has them.
    proof: Text | None = None
    proven: bool = False  # The check was seen to pass today without the culprit's hunks and the others.
    only_hunks_undo: bool = False  # Later work needs the rest of the culprit, so revert just its hunks.
    revert_conflicts: bool = False  # Later changes touch its lines, so it must be repaired by hand.
    exposed_by: Change | None = None
    later_edits: list[Change] = []  # To the culprit's lines.
    failing_tests: list[Text] = []
    output: Text = ""
    failure_rate: float | None = None
    set_aside: int = 0
    evaluation: Evaluation | None = None
    gain: Gain | None = None
    culprit_is_a_test: bool = False
    timeline: list[State] = []
    trace: list[Text] = []
    question: Question | None = None
    resumable: bool = False
    notes: list[Text] = []

    @property
    def is_flaky(self) -> bool:
        """Whether some state both passed and failed."""
        return any(state.passed and state.failed for state in self.timeline)


class ConflictText(BaseModel):
    """A file that stands in a revert's way, and why."""

    path: Text
    reason: str
    text: Text = ""


class RevertResult(BaseModel):
    """What a revert did. Unless `status` is `reverted`, no file was changed."""

    status: Literal["reverted", "conflict", "nothing_to_revert"]
    reverted: Change
    dry_run: bool = False
    files: list[Text] = []
    conflicts: list[Text] = []
    conflict_details: list[ConflictText] = []
    kept: list[Text] = []  # Files that the edit only brought into view.
    diff: Text = ""
    edit: int | None = None
    passes: bool | None = None  # Whether the latest search's check passes now, when this was its culprit.
    remaining: list[Change] = []
    merged_finely: list[Text] = []  # Files for which a merge of whole lines was not enough.
    hunks_would_revert: bool = False  # After a conflict: the hunks that a search blamed would come out by themselves.
    edits: list[Change] = []  # Those of a range that are undone.
    spared: list[Change] = []  # Those that stay, as outside edits or another session's.
    message: Text = ""


class Gate(BaseModel):
    """One of the three tests that a repair must pass."""

    name: Literal["quality", "gain_kept", "no_new_failures"]
    passed: bool
    detail: Text
    numbers: dict[str, Any] = {}


class Verification(BaseModel):
    """The verdict on a repair."""

    status: Literal["verified_fix", "verified_revert", "unverified"]
    search: str
    attempt: int = 0
    attempts: int = 0
    gates: list[Gate] = []
    files: list[Text] = []  # Changed since the search.
    outside_files: list[Text] = []
    changed_tests: list[Text] = []
    ran: list[Text] = []  # What the verdict rests on,
    not_run: list[Text] = []  # and what it says nothing about, each with the reason.
    next_check: Text | None = None  # A wider command of the agent's own, which is still to be run.
    feedback: Text = ""
    rejected: list[Text] = []  # Why each earlier attempt was refused.
    patch: Text = ""
    patch_file: Text | None = None
    runs: int = 0
    cost_usd: float = 0
    message: Text = ""
    notes: list[Text] = []


class Progress(BaseModel):
    """How far a running operation has come."""

    message: Text
    steps_left: int
    range: str
    elapsed: float
    runs: int
    step: Text | None = None  # What the latest step showed, when this update reports one.
    leader: str | None = None  # The likeliest change so far, such as "edit 13".
    culprit: str | None = None  # Once it is known, its `reference`. The search may go on for hunks, or for others.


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
