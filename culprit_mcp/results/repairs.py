"""What a revert and a verification give."""

from typing import Any, Literal

from pydantic import BaseModel

from culprit_mcp.results.changes import Change, Text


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
