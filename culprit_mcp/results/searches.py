"""What a search gives, and says while it runs."""

from typing import Any, Literal

from pydantic import BaseModel

from culprit_mcp.results.changes import Change, ChangeWithDiff, Shift, Text

Status = Literal["found", "ambiguous", "inconclusive", "no_regression", "never_passed", "error"]
Kind = Literal["command", "suite", "prompt"]
# What a search looks for: the change that broke its check, the one that fixed it, or one that worsened a number.
Aim = Literal["failure", "fix", "shift"]
CiVerdict = Literal["no_regression", "regression", "cannot_tell"]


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
    value: float | None = None  # Of a measured number.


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
    """New runs of the tasks that fell, made when the totals could not tell the ends apart."""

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


class Measured(BaseModel):
    """The number that a search measured."""

    name: Text  # What --measure said.
    unit: Text = ""
    higher_is_better: bool = False
    overall: Shift | None = None  # From the start to today.
    undone: float | None = None  # Today's number without the culprit's hunks.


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
    aim: Aim = "failure"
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
    measured: Measured | None = None
    shift: Shift | None = None  # The culprit's.
    has_regressed: bool = False  # The runs show that today is worse than an earlier state, whoever is to blame.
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


class CiResult(SearchResult):
    """A search, as a gate."""

    verdict: CiVerdict
    report: str  # Markdown.
